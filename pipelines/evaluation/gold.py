"""Labelled documents, and which of them a record is to be compared with."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, Self

from goodform import jsontext
from goodform.contracts.schema_paths import options_at
from goodform.documents.document import Document
from goodform.errors import ColumnError, InputError, one_line
from goodform.records.record import Record
from goodform.records.run_folder import Json
from goodform.schema.document import SchemaDocument
from goodform.storage import storage_path

_SHAPE = 'each line must be like {"id": "a", "gold": {"total": 12.5}}'
_ROW_NUMBER = re.compile(r":\d+$")
_WHOLE_FRACTION = re.compile(r"(-?\d+)\.0")


class Gold:
    def __init__(self, rows: Iterable[tuple[str, Any]]) -> None:
        """Each row comes with a name for its place, for messages."""
        self.rows: list[Json] = []
        self.unlabelled = 0
        """Rows that were left out, since their `gold` is null or empty."""
        self._by_source: dict[str, Json] = {}
        self._by_id: dict[str, list[Json]] = defaultdict(list)
        self._pinned: set[str] = set()
        self._first_text: str | None = None
        for place, given in rows:
            if (row := _checked(given, place))["gold"] is None:
                self.unlabelled += 1
                continue
            if isinstance(row["gold"], str):
                self._first_text = self._first_text or place
            self.rows.append(row)
            self._by_id[row["id"]].append(row)
            if row.get("source"):
                self._by_source[row["source"]] = row

    @classmethod
    def of(cls, rows: Iterable[Json]) -> Self:
        return cls((f"gold row {number}", row) for number, row in enumerate(rows, 1))

    @classmethod
    def read(cls, path: str) -> Self:
        gold = cls(_read(path))
        if not gold.rows:
            raise InputError(f"the gold file {path} has no labels: {_SHAPE}")
        return gold

    def refuse_stray_text(self, schema: Any) -> None:
        """A note such as `n/a` in place of the labels would count every field as wrong."""
        if self._first_text and not any(
            "string" in option.types() for option in options_at(SchemaDocument(schema), "")
        ):
            raise InputError(
                f"{self._first_text}: 'gold' is plain text, which the run's schema does not allow; "
                "give JSON, or leave it empty"
            )

    def pin(self, records: Iterable[Record]) -> None:
        """A row whose `source` is among these records' is no longer matched by its id."""
        if self._by_source:
            self._pinned.update(r.source for r in records if r.source in self._by_source)

    def row_for(self, record: Record) -> Json | None:
        """By `source`, or else by id. Of several, the one with the same text, or else the last."""
        source, name = record.source, record.id
        if source in self._by_source:
            return self._by_source[source]
        rows = self._by_id.get(name) or self._by_id.get(_respelt(name), [])
        rows = [row for row in rows if not self._is_for_another(row, source)]
        same_text = [row for row in rows if "text" in row and row["text"] == record.document.text]
        return (same_text or rows)[-1] if rows else None

    def repeated_ids(self) -> list[str]:
        """Those whose rows have no `source` to tell them apart."""
        return [
            name
            for name, rows in self._by_id.items()
            if len({row.get("source") for row in rows}) < len(rows)
        ]

    def _is_for_another(self, row: Json, source: str) -> bool:
        own = row.get("source")
        return bool(own) and (
            own in self._pinned or _ROW_NUMBER.sub("", row["source"]) == _ROW_NUMBER.sub("", source)
        )


def _respelt(name: str) -> str:
    """A data frame with a gap among its ids writes 17 as 17.0."""
    return whole[1] if (whole := _WHOLE_FRACTION.fullmatch(name)) else f"{name}.0"


def _checked(row: Any, place: str) -> Json:
    if not isinstance(row, dict) or "gold" not in row:
        raise InputError(f"{place} has no 'gold': {_SHAPE}")
    name, source, labelled = row.get("id"), row.get("source"), row.get("labelled")
    source = source if isinstance(source, str) and source else None
    if isinstance(name, dict | list) or (name is None and not source):
        raise InputError(f"{place} needs an 'id' that is a string or a number")
    if labelled is not None and not (
        isinstance(labelled, list)
        and all(isinstance(at, str) and at[:1] in ("", "/") for at in labelled)
    ):
        raise InputError(f"{place}: 'labelled' must be a list of JSON Pointers, such as /total")
    name = source if name is None else name if isinstance(name, str) else jsontext.dumps(name)
    return {**row, "id": name, **({"source": source} if "source" in row else {})}


def _read(path: str) -> Iterator[tuple[str, Json]]:
    """With the readers of documents, to which `gold` is the text column."""
    from goodform.documents.readers import Columns, ReadOptions, formats, read_documents

    place = storage_path(path)
    if not place.entry():
        raise InputError(f"the gold file {path} does not exist, or is a folder")
    # Under a name such as gold.txt, the whole file would be one document.
    label = f"{path}.jsonl" if formats.by_name(path) in (*formats.WHOLE, "mail") else path
    with place.open() as stream:
        try:
            for document in read_documents(stream, label, ReadOptions(Columns("gold", "id"))):
                at = path + document.source.removeprefix(label)
                yield at, _row(document, at)
        except ColumnError:
            raise InputError(f"the gold file {path} has no 'gold' column: {_SHAPE}") from None


def _row(document: Document, at: str) -> Json:
    failure = document.failure
    if failure and failure.code not in ("missing_text", "empty_text"):
        raise InputError(f"{at}: {failure.message}")
    own = {"gold", "source", "labelled", "text"}
    row = {k.strip().lower(): v for k, v in document.metadata.items() if k.strip().lower() in own}
    if not failure:
        row["gold"] = _cell(document.text, "gold", at)
    elif failure.code == "empty_text":
        row["gold"] = None
    if isinstance(labelled := row.get("labelled"), str):
        row["labelled"] = _cell(labelled, "labelled", at) if labelled.strip() else None
    return {**row, "id": document.id}


def _cell(text: str, column: str, at: str) -> Any:
    """A spreadsheet holds JSON as text."""
    if not text.lstrip().startswith(("{", "[")):
        return text
    try:
        return jsontext.loads(text)
    except ValueError as cause:
        raise InputError(f"{at}: '{column}' is not JSON: {one_line(cause)}") from None
