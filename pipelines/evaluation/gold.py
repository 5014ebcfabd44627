"""Labelled documents, and which of them a record is to be compared with."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, Self

from goodform import jsontext
from goodform.errors import InputError
from goodform.pipelines.evaluation.gold_file import FORMAT_HINT, read_gold_file
from goodform.records.record import Record
from goodform.records.run_folder import Json
from goodform.schema.document import SchemaDocument
from goodform.schema.walker import SchemaNode

_ROW_NUMBER = re.compile(r":\d+$")
_FILE_NAME = re.compile(r"[^/]+\.[A-Za-z]\w{1,4}")
_WHOLE_FRACTION = re.compile(r"(-?\d+)\.0")


class Gold:
    """Rows of labels, to be matched with records."""

    def __init__(self, rows: Iterable[tuple[str, Any]]) -> None:
        """Each row comes after its location, which is for messages."""
        self.rows: list[Json] = []
        self.unlabelled = 0
        """Rows that were left out, since their `gold` is null or empty."""
        self._by_source: dict[str, Json] = {}
        self._by_id: dict[str, list[Json]] = defaultdict(list)
        self._pinned: set[str] = set()
        self._files_by_name: dict[str, set[str]] = defaultdict(set)
        self._first_text: str | None = None
        """The location of the first row whose `gold` is plain text."""
        for location, given in rows:
            row = _checked(given, location)
            if row["gold"] is None:
                self.unlabelled += 1
                continue
            if isinstance(row["gold"], str) and not self._first_text:
                self._first_text = location
            self.rows.append(row)
            self._by_id[row["id"]].append(row)
            if row.get("source"):
                self._by_source[row["source"]] = row

    @classmethod
    def of(cls, rows: Iterable[Json]) -> Self:
        return cls((f"gold row {number}", row) for number, row in enumerate(rows, 1))

    @classmethod
    def read(cls, path: str) -> Self:
        gold = cls(read_gold_file(path))
        if not gold.rows:
            raise InputError(f"the gold file {path} has no labels: {FORMAT_HINT}")
        return gold

    def refuse_stray_text(self, schema: Any) -> None:
        """A note such as `n/a` in place of the labels would count every field as wrong."""
        if self._first_text and "string" not in SchemaNode.root(SchemaDocument(schema)).types():
            raise InputError(
                f"{self._first_text}: 'gold' is plain text, which the run's schema does not allow; "
                "give JSON, or leave it empty"
            )

    def pin(self, records: Iterable[Record]) -> None:
        """Tells it all the records that it is to be matched with.

        A row whose `source` is among theirs is no longer matched by its id. A row may name a file
        without its folder, if no other file has that name.
        """
        if not self._by_source and not any(map(_FILE_NAME.fullmatch, self._by_id)):
            return
        for record in records:
            if record.source in self._by_source:
                self._pinned.add(record.source)
            if record.id == record.source and _file_name(record) in self._by_id:
                self._files_by_name[_file_name(record)].add(record.source)

    def row_for(self, record: Record) -> Json | None:
        """By `source`, or else by id. Of several, the one with the same text, or else the last."""
        source, name = record.source, record.id
        if source in self._by_source:
            return self._by_source[source]
        if name not in self._by_id and self._files_by_name.get(_file_name(record)) == {source}:
            name = _file_name(record)
        rows = self._by_id.get(name) or self._by_id.get(_respelt(name), [])
        rows = [row for row in rows if not self._is_for_another(row, source)]
        same_text = [row for row in rows if "text" in row and row["text"] == record.document.text]
        if same_text:
            return same_text[-1]
        return rows[-1] if rows else None

    def repeated_ids(self) -> list[str]:
        """Those whose rows have no `source` to tell them apart."""
        return [
            name
            for name, rows in self._by_id.items()
            if len({row.get("source") for row in rows}) < len(rows)
        ]

    def _is_for_another(self, row: Json, source: str) -> bool:
        """Whether the row names another record of this run, or another row of the same file."""
        named = row.get("source")
        if not named:
            return False
        return named in self._pinned or _ROW_NUMBER.sub("", named) == _ROW_NUMBER.sub("", source)


def _file_name(record: Record) -> str:
    return record.source.rpartition("/")[2]


def _respelt(name: str) -> str:
    """A data frame with a gap among its ids writes 17 as 17.0."""
    return whole[1] if (whole := _WHOLE_FRACTION.fullmatch(name)) else f"{name}.0"


def _checked(row: Any, location: str) -> Json:
    if not isinstance(row, dict) or "gold" not in row:
        raise InputError(f"{location} has no 'gold': {FORMAT_HINT}")
    name, source, labelled = row.get("id"), row.get("source"), row.get("labelled")
    if not isinstance(source, str) or not source:
        source = None
    if isinstance(name, dict | list) or (name is None and not source):
        raise InputError(f"{location} needs an 'id' that is a string or a number")
    if labelled is not None and not _is_pointer_list(labelled):
        raise InputError(f"{location}: 'labelled' must be a list of JSON Pointers, such as /total")
    if name is None:
        name = source
    elif not isinstance(name, str):
        name = jsontext.dumps(name)
    checked = row | {"id": name}
    if "source" in row:
        checked["source"] = source
    return checked


def _is_pointer_list(value: Any) -> bool:
    return isinstance(value, list) and all(
        isinstance(pointer, str) and pointer[:1] in ("", "/") for pointer in value
    )
