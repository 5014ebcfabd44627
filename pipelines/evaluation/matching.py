"""When two values are the same, and which items of two lists belong together."""

import unicodedata
from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterator
from typing import Any

_COMMON = 200
"""A value that more items than this share says too little to pair them by."""


def normalised(value: Any) -> Hashable:
    """Equal apart from case, spacing, 1 versus 1.0, the order of lists and left-out nulls."""
    if isinstance(value, str):
        return "".join(unicodedata.normalize("NFD", value).casefold().split())
    if isinstance(value, dict):
        members = ((key, normalised(item)) for key, item in value.items())
        return frozenset(pair for pair in members if pair[1] is not None) or None
    if isinstance(value, list):
        return (list, frozenset(Counter(map(normalised, value)).items())) if value else None
    return (bool, value) if isinstance(value, bool) else value


def pair_items(items: list[Any], wanted: list[Any]) -> dict[int, int]:
    """Indexes of `wanted` by those of `items`: equal items, then those that share the most."""
    own, theirs = list(map(normalised, items)), list(map(normalised, wanted))
    pairs = {n: n for n, (a, b) in enumerate(zip(own, theirs, strict=False)) if a == b}
    waiting: dict[Hashable, deque[int]] = defaultdict(deque)
    for match, key in enumerate(theirs):
        if match not in pairs:
            waiting[key].append(match)
    for index, key in enumerate(own):
        if index not in pairs and waiting.get(key):
            pairs[index] = waiting[key].popleft()

    holders: dict[Hashable, list[int]] = defaultdict(list)
    for match in (match for queue in waiting.values() for match in queue):
        for leaf in set(_leaves(wanted[match], ())):
            holders[leaf].append(match)
    candidates = []
    for index in (index for index in range(len(items)) if index not in pairs):
        shared: dict[int, list[int]] = defaultdict(list)
        for leaf in set(_leaves(items[index], ())):
            for match in holders[leaf] if len(holders[leaf]) <= _COMMON else ():
                shared[match].append(len(holders[leaf]))
        # Where as many values are shared, a rare one such as a name outweighs a quantity of 1.
        candidates += [
            (-len(counts), min(counts), abs(index - match), index, match)
            for match, counts in shared.items()
        ]
    taken = set(pairs.values())
    for *_, index, match in sorted(candidates):
        if index not in pairs and match not in taken:
            pairs[index] = match
            taken.add(match)
    return pairs


def _leaves(value: Any, keys: tuple[str, ...]) -> Iterator[Hashable]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(item, (*keys, key))
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(item, keys)
    elif value is not None:
        yield keys, normalised(value)
