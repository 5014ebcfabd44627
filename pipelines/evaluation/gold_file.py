"""Reads the rows of a gold file, in any format that documents can be read from."""

from collections.abc import Iterator
from typing import Any

from goodform import jsontext
from goodform.documents.document import Document
from goodform.errors import ColumnError, InputError, one_line
from goodform.records.run_folder import Json
from goodform.storage import storage_path

FORMAT_HINT = 'each line must be like {"id": "a", "gold": {"total": 12.5}}'

_COLUMNS = {"gold", "source", "labelled", "text"}


def read_gold_file(path: str) -> Iterator[tuple[str, Json]]:
    """Each row's location, for messages, and the row. To the readers, `gold` is the text column."""
    from goodform.documents.readers import Columns, ReadOptions, formats, read_documents

    file = storage_path(path)
    if not file.entry():
        raise InputError(f"the gold file {path} does not exist, or is a folder")
    # Under a name such as gold.txt, the whole file would be one document.
    label = f"{path}.jsonl" if formats.by_name(path) in (*formats.WHOLE, "mail") else path
    with file.open() as stream:
        try:
            for document in read_documents(stream, label, ReadOptions(Columns("gold", "id"))):
                location = path + document.source.removeprefix(label)
                yield location, _row(document, location)
        except ColumnError:
            raise InputError(f"the gold file {path} has no 'gold' column: {FORMAT_HINT}") from None


def _row(document: Document, location: str) -> Json:
    failure = document.failure
    if failure and failure.code not in ("missing_text", "empty_text"):
        raise InputError(f"{location}: {failure.message}")
    cells = {name.strip().lower(): value for name, value in document.metadata.items()}
    row = {name: value for name, value in cells.items() if name in _COLUMNS}
    if not failure:
        row["gold"] = _cell(document.text, "gold", location)
    elif failure.code == "empty_text":
        row["gold"] = None
    if isinstance(labelled := row.get("labelled"), str):
        row["labelled"] = _cell(labelled, "labelled", location) if labelled.strip() else None
    return {**row, "id": document.id}


def _cell(text: str, column: str, location: str) -> Any:
    """A spreadsheet holds JSON as text."""
    if not text.lstrip().startswith(("{", "[")):
        return text
    try:
        return jsontext.loads(text)
    except ValueError as cause:
        raise InputError(f"{location}: '{column}' is not JSON: {one_line(cause)}") from None
