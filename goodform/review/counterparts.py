"""Says which part of an old value each part of a new one is, when a list is replaced as a whole.

A list's items have no keys, so they are told by what they hold and not by their position.
"""

import bisect
import enum
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable
from typing import Any, NamedTuple

from goodform.jsontext import identity
from goodform.schema import json_pointer

# A value such as a quantity of 1 may be in every item, so only the nearest few are compared.
_NEIGHBOURS = 3


class Likeness(enum.IntEnum):
    SIMILAR_ITEM = 0
    SAME_ITEM = 1
    SAME_LIST = 2
    """Also for what is in no list."""


class Counterpart(NamedTuple):
    pointer: str
    """Into the old data."""
    likeness: Likeness


_Pairs = dict[int, tuple[int, Likeness]]
"""By the index of a new item, that of the old one."""


class Counterparts:
    """For two versions of a record's data, in which `root` is the same value.

    Where some of several equal items are gone, those whose pointers are `preferred` remain.
    """

    def __init__(self, old: Any, new: Any, root: str, preferred: Collection[str] = ()) -> None:
        self._old = old
        self._new = new
        self._preferred = preferred
        self._found: dict[str, Counterpart | None] = {root: Counterpart(root, Likeness.SAME_LIST)}
        self._pairs: dict[str, _Pairs] = {}

    def of(self, pointer: str) -> Counterpart | None:
        """`pointer` is into the new data, at or below the root."""
        if pointer not in self._found:
            self._found[pointer] = self._find(pointer)
        return self._found[pointer]

    def keeps_items(self, pointer: str) -> bool:
        """Whether a list of the new data has the items of its counterpart, in their order."""
        counterpart = self.of(pointer)
        old = json_pointer.find(self._old, counterpart.pointer) if counterpart else None
        new = json_pointer.find(self._new, pointer)
        if not counterpart or not isinstance(old, list) or len(old) != len(new):
            return False
        pairs = self._pairs_in(pointer, counterpart.pointer)
        return len(pairs) == len(new) and all(index == pairs[index][0] for index in pairs)

    def _find(self, pointer: str) -> Counterpart | None:
        parent, _, step = pointer.rpartition("/")
        if not (above := self.of(parent)):
            return None
        old = json_pointer.find(self._old, above.pointer)
        new = json_pointer.find(self._new, parent)
        if isinstance(old, dict) and isinstance(new, dict):
            return Counterpart(f"{above.pointer}/{step}", above.likeness)
        if not (isinstance(old, list) and isinstance(new, list)):
            return None
        if not (pair := self._pairs_in(parent, above.pointer).get(int(step))):
            return None
        index, likeness = pair
        return Counterpart(f"{above.pointer}/{index}", min(likeness, above.likeness))

    def _pairs_in(self, new_pointer: str, old_pointer: str) -> _Pairs:
        if new_pointer not in self._pairs:
            old = json_pointer.find(self._old, old_pointer)
            new = json_pointer.find(self._new, new_pointer)
            preferred = {i for i in range(len(old)) if f"{old_pointer}/{i}" in self._preferred}
            self._pairs[new_pointer] = _pair_items(old, new, preferred)
        return self._pairs[new_pointer]


def _pair_items(old: list[Any], new: list[Any], preferred: Collection[int]) -> _Pairs:
    if identity(old) == identity(new):
        return {index: (index, Likeness.SAME_LIST) for index in range(len(new))}
    pairs: _Pairs = {}
    old_by_value = _indexes_by_value(old)
    for value, new_indexes in _indexes_by_value(new).items():
        equal = sorted(old_by_value[value], key=lambda index: index not in preferred)
        remaining = sorted(equal[: len(new_indexes)])
        for new_index, old_index in zip(new_indexes, remaining, strict=False):
            pairs[new_index] = old_index, Likeness.SAME_ITEM
    taken = {old_index for old_index, _ in pairs.values()}
    old_left = {index: item for index, item in enumerate(old) if index not in taken}
    new_left = {index: item for index, item in enumerate(new) if index not in pairs}
    for new_index, old_index in _likeliest_pairs(old_left, new_left):
        if new_index not in pairs and old_index not in taken:
            pairs[new_index] = old_index, Likeness.SIMILAR_ITEM
            taken.add(old_index)
    return pairs


def _indexes_by_value(items: list[Any]) -> defaultdict[Hashable, list[int]]:
    indexes = defaultdict(list)
    for index, item in enumerate(items):
        indexes[identity(item)].append(index)
    return indexes


def _likeliest_pairs(old: dict[int, Any], new: dict[int, Any]) -> list[tuple[int, int]]:
    """The indexes of new and old items that share a value. A rare value counts for more."""
    holders: defaultdict[Hashable, list[int]] = defaultdict(list)
    for old_index, item in old.items():
        for leaf in _leaves(item):
            holders[leaf].append(old_index)
    scores: dict[tuple[int, int], float] = defaultdict(float)
    sharers = Counter(leaf for item in new.values() for leaf in _leaves(item))
    for new_index, item in new.items():
        for leaf in _leaves(item):
            indexes = holders[leaf]
            middle = bisect.bisect(indexes, new_index)
            for old_index in indexes[max(middle - _NEIGHBOURS, 0) : middle + _NEIGHBOURS]:
                scores[new_index, old_index] += 1 / (len(indexes) * sharers[leaf])
    return sorted(scores, key=lambda pair: (-scores[pair], abs(pair[0] - pair[1]), pair))


def _leaves(item: Any) -> list[Hashable]:
    return [
        (pointer, identity(value))
        for pointer, value in json_pointer.walk(item)
        if not isinstance(value, dict | list)
    ]
