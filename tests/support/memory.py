"""Searches the memory of the test's own process for a word."""

import gc


def holders_of(word):
    """The kinds of object in this process that hold a longer text with this word in it."""
    gc.collect()
    holders, waiting, seen = [], gc.get_objects(), set()
    for holder in waiting:
        # The collector lists neither a dictionary's string keys, nor containers of plain values.
        for held in [*gc.get_referents(holder), *(holder if type(holder) is dict else ())]:
            if type(held) is str and len(held) > len(word) and word in held.lower():
                holders.append(type(holder).__name__)
            elif type(held) in (tuple, dict) and not gc.is_tracked(held) and id(held) not in seen:
                seen.add(id(held))
                waiting.append(held)
    return holders
