"""When two values are the same, and which items of two lists belong together."""

import unicodedata
from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterator
from typing import Any

_COMMON = 200
"""A value that more items than this share says too little to pair them by."""


def normalised(value: Any) -> Hashable:
    """A key that ignores case, spacing, 1 versus 1.0, the order of lists and left-out nulls."""
    if isinstance(value, str):
        return "".join(unicodedata.normalize("NFD", value).casefold().split())
    if isinstance(value, dict):
        members = ((key, normalised(item)) for key, item in value.items())
        present = frozenset((key, item) for key, item in members if item is not None)
        return present if present else None
    if isinstance(value, list):
        return (list, frozenset(Counter(map(normalised, value)).items())) if value else None
    # Python takes True for 1.
    return (bool, value) if isinstance(value, bool) else value


def pair_items(items: list[Any], wanted: list[Any]) -> dict[int, int]:
    """Indexes of `wanted` by those of `items`: equal items, then those that share the most."""
    pairs = _pair_equal(items, wanted)
    taken = set(pairs.values())
    for *_, index, match in sorted(_similar_pairs(items, wanted, pairs)):
        if index not in pairs and match not in taken:
            pairs[index] = match
            taken.add(match)
    return pairs


def _pair_equal(items: list[Any], wanted: list[Any]) -> dict[int, int]:
    """Equal items at the same index pair up first."""
    item_keys, wanted_keys = list(map(normalised, items)), list(map(normalised, wanted))
    common_length = min(len(items), len(wanted))
    pairs = {
        index: index for index in range(common_length) if item_keys[index] == wanted_keys[index]
    }
    waiting: dict[Hashable, deque[int]] = defaultdict(deque)
    for match, key in enumerate(wanted_keys):
        if match not in pairs:
            waiting[key].append(match)
    for index, key in enumerate(item_keys):
        if index not in pairs and waiting.get(key):
            pairs[index] = waiting[key].popleft()
    return pairs


def _similar_pairs(
    items: list[Any], wanted: list[Any], pairs: dict[int, int]
) -> list[tuple[int, ...]]:
    """Unpaired items that share a value. Each tuple ends in their indexes. The best sort first."""
    taken = set(pairs.values())
    holders: dict[Hashable, list[int]] = defaultdict(list)
    for match, item in enumerate(wanted):
        if match not in taken:
            for leaf in set(_leaves(item, ())):
                holders[leaf].append(match)
    candidates: list[tuple[int, ...]] = []
    for index, item in enumerate(items):
        if index in pairs:
            continue
        # By wanted item, how common each value is that it shares with this item.
        shared: dict[int, list[int]] = defaultdict(list)
        for leaf in set(_leaves(item, ())):
            if len(holders[leaf]) <= _COMMON:
                for match in holders[leaf]:
                    shared[match].append(len(holders[leaf]))
        # Where as many values are shared, a rare one such as a name outweighs a quantity of 1.
        candidates += [
            (-len(counts), min(counts), abs(index - match), index, match)
            for match, counts in shared.items()
        ]
    return candidates


def _leaves(value: Any, keys: tuple[str, ...]) -> Iterator[Hashable]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(item, (*keys, key))
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(item, keys)
    elif value is not None:
        yield keys, normalised(value)
