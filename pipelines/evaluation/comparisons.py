"""Compares one answer with its labels, field by field."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from goodform.pipelines.evaluation.matching import normalised, pair_items
from goodform.records.record import Record
from goodform.records.run_folder import Json
from goodform.schema import json_pointer


@dataclass(frozen=True, slots=True)
class FieldComparison:
    """One field of an answer, beside what gold wants there."""

    name: str
    """The field, with `*` for each list index."""
    pointer: str
    """Into the answer. If the field is not in it, this is the null or list that lacks the field."""
    in_answer: bool
    in_gold: str
    """The pointer into gold, whose items may be in another order."""
    value: Any
    wanted: Any
    right: bool
    items_found: int | None = None
    """For a list, how many of the wanted items it has."""


def judge(record: Record, row: Json) -> dict[str, bool]:
    """Whether each of the record's fields is right, for those that the row labels."""
    judged: dict[str, bool] = {}
    for comparison in compare(record.data, row["gold"], row.get("labelled")):
        pointer = comparison.pointer
        if pointer in record.fields:
            judged[pointer] = judged.get(pointer, True) and comparison.right
    return judged


def compare(data: Any, gold: Any, labelled: list[str] | None = None) -> list[FieldComparison]:
    """A key that an object in `gold` leaves out is not labelled."""
    comparisons = _compare(data, gold, _Position())
    if labelled is None:
        return list(comparisons)
    return [
        comparison
        for comparison in comparisons
        if any(json_pointer.is_within(comparison.in_gold, pattern) for pattern in labelled)
    ]


def differences(data: Any, other: Any) -> list[FieldComparison]:
    """Between two answers, where a key that either leaves out is null."""
    return list(_compare(data, other, _Position(every_key=True)))


@dataclass(frozen=True, slots=True)
class _Position:
    """How far the walk through both values has come. The names are those of FieldComparison."""

    name: str = ""
    pointer: str = ""
    in_answer: bool = True
    in_gold: str = ""
    every_key: bool = False
    """Whether to compare also the keys that only the answer has."""

    def key(self, key: str, *, in_answer: bool) -> "_Position":
        step = json_pointer.join([key])
        pointer = self.pointer + step if in_answer else self.pointer
        return _Position(self.name + step, pointer, in_answer, self.in_gold + step, self.every_key)

    def item(self, index: int | None, match: int | None) -> "_Position":
        """`index` is in the answer and `match` in gold. Either is None for an item it lacks."""
        pointer = self.pointer if index is None else f"{self.pointer}/{index}"
        in_gold = f"{self.in_gold}/{'-' if match is None else match}"
        return _Position(f"{self.name}/*", pointer, index is not None, in_gold, self.every_key)

    def comparison(
        self, value: Any, wanted: Any, right: bool, found: int | None = None
    ) -> FieldComparison:
        return FieldComparison(
            self.name, self.pointer, self.in_answer, self.in_gold, value, wanted, right, found
        )


def _compare(value: Any, wanted: Any, position: _Position) -> Iterator[FieldComparison]:
    if isinstance(wanted, dict) and (wanted or value):
        yield from _compare_with_object(value, wanted, position)
    elif isinstance(value, dict) and value:
        if normalised(wanted) is not None:
            yield position.comparison(value, wanted, right=False)
        for key, item in value.items():
            yield from _compare(item, None, position.key(key, in_answer=True))
    elif isinstance(value, list) or isinstance(wanted, list):
        yield from _compare_lists(value, wanted, position)
    else:
        yield position.comparison(value, wanted, right=normalised(value) == normalised(wanted))


def _compare_with_object(
    value: Any, wanted: dict[str, Any], position: _Position
) -> Iterator[FieldComparison]:
    if value is not None and not isinstance(value, dict):
        yield position.comparison(value, wanted, right=False)
        return
    members = value or {}
    keys = wanted | members if position.every_key else wanted
    for key in keys:
        inner = position.key(key, in_answer=value is not None)
        yield from _compare(members.get(key), wanted.get(key), inner)


def _compare_lists(value: Any, wanted: Any, position: _Position) -> Iterator[FieldComparison]:
    items = value if isinstance(value, list) else []
    wanted_items = wanted if isinstance(wanted, list) else []
    pairs = pair_items(items, wanted_items)
    are_lists = isinstance(value, list | None) and isinstance(wanted, list | None)
    right = are_lists and len(items) == len(wanted_items) == len(pairs)
    yield position.comparison(value, wanted, right, len(pairs))

    # An extra item where one is missing is one wrong answer, and not two.
    missing = dict.fromkeys(sorted(set(range(len(wanted_items))) - set(pairs.values())))
    extra = [index for index in range(len(items)) if index not in pairs]
    for index in sorted(extra, key=lambda index: index not in missing):
        if missing:
            pairs[index] = index if index in missing else next(iter(missing))
            del missing[pairs[index]]
    for index, item in enumerate(items):
        match = pairs.get(index)
        wanted_item = None if match is None else wanted_items[match]
        yield from _compare(item, wanted_item, position.item(index, match))
    for match in missing:
        lacking = _compare(None, wanted_items[match], position.item(None, match))
        yield from (comparison for comparison in lacking if not comparison.right)
