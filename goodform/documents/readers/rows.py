"""What all files of rows share: finding the columns, and making a row into a document."""

import base64
import datetime
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import Decimal
from shlex import quote
from typing import Any

from goodform import jsontext
from goodform.documents.document import Document, Failure
from goodform.documents.readers import decoding, limits
from goodform.documents.readers.options import Columns
from goodform.errors import ColumnError

PendingDocument = Callable[[], Document]
"""A document that has been found but not parsed, which is all that counting needs."""

_DEFAULT_ID_COLUMN = "id"


def required(columns: Columns) -> list[str]:
    """The id column must exist only if the user named it."""
    return [columns.text] if columns.id == _DEFAULT_ID_COLUMN else [columns.text, columns.id]


def alike(names: Iterable[str], name: str) -> list[str]:
    """Those that are `name`, apart from case and padding."""
    wanted = name.strip().casefold()
    return [key for key in names if key.strip().casefold() == wanted]


def column_in(row: Mapping[str, Any], name: str) -> str | None:
    """The row's key for a column, whose case and padding may differ if only one key fits."""
    if name in row:
        return name
    keys = alike(row, name)
    return keys[0] if len(keys) == 1 else None


def missing_column(
    label: str, name: str, columns: Columns, example: Mapping[str, Any]
) -> ColumnError:
    flag = "--text-column" if name == columns.text else "--id-column"
    keys = alike(example, name)
    if len(keys) > 1:
        both = " and ".join(map(repr, keys))
        return ColumnError(f"{label} has both {both}; choose one with {flag} {quote(keys[0])}")
    texts = [key for key, value in example.items() if isinstance(value, str)]
    longest = max(texts, key=lambda key: (key != columns.id, len(example[key])), default=None)
    guess = quote(longest) if name == columns.text and longest else "NAME"
    names = ", ".join(repr(key[:60]) for key in list(example)[:12]) or "none"
    advice = f"try {flag} {guess[:80]}"
    if name == columns.text:
        advice += ", or --whole-files if the file is itself the document"
    return ColumnError(f"{label} has no '{name}' column (it has {names}); {advice}")


def check_columns(label: str, columns: Columns, example: Mapping[str, Any]) -> None:
    for name in required(columns):
        if column_in(example, name) is None:
            raise missing_column(label, name, columns, example)


def unique_names(header: Sequence[Any]) -> list[str]:
    """A blank or repeated name gets its position, as in `column_3` and `a_3`."""
    given = [as_text(cell).replace("\ufeff", "").strip() for cell in header]
    taken = set(given)
    names: dict[str, None] = {}
    for position, name in enumerate(given, 1):
        if not name or name in names:
            name = f"{name or 'column'}_{position}"
            while name in taken:
                name += "_"
            taken.add(name)
        names[name] = None
    return list(names)


def plain(value: Any) -> Any:
    """The value as JSON can hold it."""
    match value:
        case str():
            return decoding.replace_surrogates(value)
        case None | int():
            return value
        case float():
            return value if math.isfinite(value) else None
        case Decimal():
            return format(value, "f")
        case bytes():
            return base64.b64encode(value).decode()
        case datetime.date() | datetime.time():
            return value.isoformat()
        case dict():
            return {as_text(key): plain(item) for key, item in value.items()}
        case list() | tuple():
            return [plain(item) for item in value]
    return str(value)


def as_text(cell: Any) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    value = plain(cell)
    if value is None:
        return ""
    return value if isinstance(value, str) else jsontext.dumps(value)


def failed_row(source: str, text: str, code: str, reason: str) -> Document:
    return Document(source, source, decoding.show_bad_bytes(text), failure=Failure(code, reason))


def long_row(source: str, start: str) -> Document:
    reason = f"the row is over the limit of {limits.ROW_CHARACTERS:,} characters"
    return failed_row(source, start[:1000], "too_large", reason)


def to_document(row: dict[str, Any], source: str, columns: Columns) -> Document:
    """What is left of `row` becomes the metadata, so its values must be `plain`."""
    id_key = column_in(row, columns.id)
    text_key = column_in(row, columns.text)
    given_id = None if id_key is None else row[id_key]
    identifier = given_id if given_id is None or type(given_id) is str else jsontext.dumps(given_id)
    text = None if text_key is None else row[text_key]
    failure = _text_failure(text, columns.text, present=text_key is not None)
    if id_key is not None:
        del row[id_key]
    if text_key is not None and (text is None or isinstance(text, str)):
        row.pop(text_key, None)
    if not identifier or identifier.isspace():
        identifier = source
    return Document(identifier, source, text if isinstance(text, str) else "", row, failure)


def _text_failure(text: Any, column: str, *, present: bool) -> Failure | None:
    if not present:
        return Failure("missing_text", f"the row has no '{column}' column")
    if text is not None and not isinstance(text, str):
        return Failure("missing_text", f"'{column}' is {jsontext.TYPE_NAMES[type(text)]}, not text")
    if not text or text.isspace():
        return Failure("empty_text", f"'{column}' is empty")
    return None
