"""Lays records out as rows: one for each record, or one for each item of a list."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO

from goodform.errors import InputError
from goodform.pipelines.export.column_types import ColumnKind, ColumnType
from goodform.records.record import Record, ReviewResult
from goodform.records.run_folder import Json
from goodform.schema import json_pointer
from goodform.wording import short_json

PREFIX = "goodform_"

_Path = tuple[str | None, ...]
"""Keys to follow, in which None stands for each item of a list."""

_TEXT, _JSON = ColumnType(ColumnKind.TEXT), ColumnType(ColumnKind.JSON)
_UNREVIEWED = ReviewResult()
_TEXTS = ColumnType(ColumnKind.LIST, members={"*": _TEXT})
_RULE_COLUMNS = {state: f"rules_{state}" for state in ("passed", "failed", "skipped")}


@dataclass(frozen=True)
class TableRow:
    source: str
    values: Json
    """Plain JSON values, by column."""


ColumnTypes = dict[str, ColumnType]
Notes = Counter[str]
"""What a format had to write in another way, and for how many values."""
Writer = Callable[[BinaryIO, ColumnTypes, Iterable[TableRow], Notes], None]


@dataclass(frozen=True)
class TableLayout:
    columns: ColumnTypes
    prefix: str
    """Of the columns that goodform adds."""
    subject: ColumnType
    """What one row holds."""
    path: _Path
    """From a record's data to the subject."""

    def rows(self, record: Record) -> Iterator[TableRow]:
        status, flagged, error = record.status, record.flagged, record.error
        review = record.review or _UNREVIEWED
        rules = {
            column: [name for name, outcome in record.rules.items() if outcome == state]
            for state, column in _RULE_COLUMNS.items()
        }
        for pointer, indexes, value in _descend(record.data, self.path, "", ()):
            added = {
                "id": record.id,
                "source": record.source,
                "status": status,
                **dict(zip(_index_names(len(indexes)), indexes, strict=True)),
                "flagged": _overlapping(flagged, pointer),
                "confirmed": _overlapping(review.confirmed, pointer),
                "changed": _overlapping(review.changed, pointer),
                **rules,
                "error_code": error.code if error else None,
                "error_message": error.message if error else None,
                "metadata": record.document.metadata,
                "extra": dict(_undeclared(self.subject, value, pointer, record.source)) or None,
            }
            fields = {"value": value}
            if self.subject.kind is ColumnKind.OBJECT:
                fields = value or {}
            values = {self.prefix + name: item for name, item in added.items()}
            values |= {name: fields.get(name) for name in _fields_of(self.subject)}
            yield TableRow(record.source, {name: values[name] for name in self.columns})


def plan_table(root: ColumnType, explode: str | None, *, with_rules: bool = False) -> TableLayout:
    subject, path = (root, ()) if explode is None else _items_at(root, explode)
    fields = _fields_of(subject)
    first = {"id": _TEXT, "source": _TEXT, "status": _TEXT}
    first |= dict.fromkeys(_index_names(path.count(None)), ColumnType(ColumnKind.INTEGER))
    last = dict.fromkeys(("flagged", "confirmed", "changed"), _TEXTS)
    if with_rules:
        last |= dict.fromkeys(_RULE_COLUMNS.values(), _TEXTS)
    if explode is None:
        last |= {"error_code": _TEXT, "error_message": _TEXT, "metadata": _JSON}
    last["extra"] = _JSON

    # The user's names stay as they are. Many databases ignore the case of a column's name.
    taken = {name.casefold() for name in fields}
    prefix = PREFIX
    while any(prefix + name in taken for name in first | last):
        prefix = f"_{prefix}"
    columns = _prefixed(first, prefix) | fields | _prefixed(last, prefix)
    return TableLayout(columns, prefix, subject, path)


def does_not_fit(source: str, column_type: ColumnType, value: Any, wanted: str) -> InputError:
    shown = short_json(value, 60)
    return InputError(
        f"{source}: {column_type.pointer or 'the data'} is {shown}, which can't be written "
        f"exactly as {wanted}; add --as-text '{column_type.pointer}'"
    )


def _prefixed(columns: ColumnTypes, prefix: str) -> ColumnTypes:
    return {prefix + name: column_type for name, column_type in columns.items()}


def _overlapping(pointers: Iterable[str], row_pointer: str) -> list[str]:
    return [pointer for pointer in pointers if json_pointer.overlap(pointer, row_pointer)]


def _fields_of(subject: ColumnType) -> ColumnTypes:
    return subject.members if subject.kind is ColumnKind.OBJECT else {"value": subject}


def _items_at(root: ColumnType, pointer: str) -> tuple[ColumnType, _Path]:
    lists = dict(_lists(root, ()))
    for spelling in (pointer, pointer.removesuffix("/*"), pointer.removesuffix("/")):
        if spelling in lists:
            return lists[spelling]
    choices = ", ".join(f"'{known}'" for known in list(lists)[:20]) or "none"
    raise InputError(f"--explode: '{pointer}' is not a list; the schema's lists are: {choices}")


def _lists(column_type: ColumnType, path: _Path) -> Iterator[tuple[str, tuple[ColumnType, _Path]]]:
    """Each list's pointer, with the type of its items and the path to them."""
    if column_type.kind is ColumnKind.LIST:
        item_path = (*path, None)
        yield column_type.pointer, (column_type.item, item_path)
        yield from _lists(column_type.item, item_path)
    else:
        for name, member in column_type.members.items():
            yield from _lists(member, (*path, name))


def _index_names(depth: int) -> list[str]:
    return ["index" if level == depth else f"index_{level}" for level in range(1, depth + 1)]


def _descend(
    value: Any, path: _Path, pointer: str, indexes: tuple[int, ...]
) -> Iterator[tuple[str, tuple[int, ...], Any]]:
    """Each value at the end of the path, with its pointer and its index in each list on the way."""
    if not path:
        yield pointer, indexes, value
        return
    key, rest = path[0], path[1:]
    if key is None and isinstance(value, list):
        for index, item in enumerate(value):
            yield from _descend(item, rest, f"{pointer}/{index}", (*indexes, index))
    elif key is not None and isinstance(value, dict):
        yield from _descend(value.get(key), rest, json_pointer.join([key], pointer), indexes)


def _undeclared(
    column_type: ColumnType, value: Any, pointer: str, source: str
) -> Iterator[tuple[str, Any]]:
    """Keys that have no column. Also checks the nesting, on which the writers rely."""
    if value is None or not column_type.members:
        return
    if column_type.kind is ColumnKind.LIST:
        if not isinstance(value, list):
            raise does_not_fit(source, column_type, value, "a list")
        if column_type.item.members:
            for index, item in enumerate(value):
                yield from _undeclared(column_type.item, item, f"{pointer}/{index}", source)
        return
    if not isinstance(value, dict):
        raise does_not_fit(source, column_type, value, "an object")
    for name, item in value.items():
        if (member := column_type.members.get(name)) is None:
            yield json_pointer.join([name], pointer), item
        elif member.members:
            yield from _undeclared(member, item, json_pointer.join([name], pointer), source)
