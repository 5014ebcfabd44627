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
    name: str
    """The field, with `*` for each list index."""
    pointer: str
    """In the answer. For a value that it has no place for, the null or list in its stead."""
    in_answer: bool
    in_gold: str
    value: Any
    wanted: Any
    right: bool
    items_found: int | None = None
    """For a list, how many of the wanted items it has."""


def judge(record: Record, row: Json) -> dict[str, bool]:
    """Whether each of the record's fields is right, for those that the row labels."""
    judged: dict[str, bool] = {}
    for comparison in compare(record.data, row["gold"], row.get("labelled")):
        if (at := comparison.pointer) in record.fields:
            judged[at] = judged.get(at, True) and comparison.right
    return judged


def compare(data: Any, gold: Any, labelled: list[str] | None = None) -> list[FieldComparison]:
    """A key that an object in `gold` leaves out is not labelled."""
    comparisons = _compare(data, gold, _Position("", "", True, ""))
    if labelled is None:
        return list(comparisons)
    return [v for v in comparisons if any(json_pointer.is_within(v.in_gold, at) for at in labelled)]


def differences(data: Any, other: Any) -> list[FieldComparison]:
    """Between two answers, where a key that either leaves out is null."""
    return list(_compare(data, other, _Position("", "", True, "", every_key=True)))


@dataclass(frozen=True, slots=True)
class _Position:
    name: str
    pointer: str
    in_answer: bool
    in_gold: str
    every_key: bool = False

    def key(self, key: str, *, in_answer: bool) -> "_Position":
        step = json_pointer.join([key])
        pointer = self.pointer + step if in_answer else self.pointer
        return _Position(self.name + step, pointer, in_answer, self.in_gold + step, self.every_key)

    def item(self, index: int | None, match: int | None) -> "_Position":
        pointer = self.pointer if index is None else f"{self.pointer}/{index}"
        in_gold = f"{self.in_gold}/{'-' if match is None else match}"
        return _Position(f"{self.name}/*", pointer, index is not None, in_gold, self.every_key)

    def comparison(
        self, value: Any, wanted: Any, right: bool, found: int | None = None
    ) -> FieldComparison:
        return FieldComparison(
            self.name, self.pointer, self.in_answer, self.in_gold, value, wanted, right, found
        )


def _compare(value: Any, wanted: Any, at: _Position) -> Iterator[FieldComparison]:
    if isinstance(wanted, dict) and (wanted or value):
        own = value if isinstance(value, dict) else None
        if own is None and value is not None:
            yield at.comparison(value, wanted, False)
            return
        for key in {**wanted, **(own or {})} if at.every_key else wanted:
            item = wanted.get(key)
            yield from _compare((own or {}).get(key), item, at.key(key, in_answer=own is not None))
    elif isinstance(value, dict) and value:
        if normalised(wanted) is not None:
            yield at.comparison(value, wanted, False)
        for key, item in value.items():
            yield from _compare(item, None, at.key(key, in_answer=True))
    elif isinstance(value, list) or isinstance(wanted, list):
        yield from _compare_lists(value, wanted, at)
    else:
        yield at.comparison(value, wanted, normalised(value) == normalised(wanted))


def _compare_lists(value: Any, wanted: Any, at: _Position) -> Iterator[FieldComparison]:
    items, others = (x if isinstance(x, list) else [] for x in (value, wanted))
    pairs = pair_items(items, others)
    are_lists = isinstance(value, list | None) and isinstance(wanted, list | None)
    right = are_lists and len(items) == len(others) == len(pairs)
    yield at.comparison(value, wanted, right, len(pairs))

    # An extra item where one is missing is one wrong answer, and not two.
    missing = dict.fromkeys(sorted(set(range(len(others))) - set(pairs.values())))
    extra = [index for index in range(len(items)) if index not in pairs]
    for index in sorted(extra, key=lambda index: index not in missing):
        if missing:
            pairs[index] = index if index in missing else next(iter(missing))
            del missing[pairs[index]]
    for index, item in enumerate(items):
        match = pairs.get(index)
        yield from _compare(item, None if match is None else others[match], at.item(index, match))
    for match in missing:
        lacking = _compare(None, others[match], at.item(None, match))
        yield from (comparison for comparison in lacking if not comparison.right)
