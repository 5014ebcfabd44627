"""Reads documents from JSON Lines. A line that can't be read becomes a failed document."""

import codecs
import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

from goodform import jsontext
from goodform.errors import one_line
from goodform.extraction.records import Document, Failure

_SNIFFED_BYTES = 1 << 16
_SURROGATE = re.compile("[\ud800-\udfff]")
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")


@dataclass(frozen=True)
class Columns:
    text: str
    id: str


def open_text(path: Path) -> TextIO:
    with path.open("rb") as file:
        start = file.read(_SNIFFED_BYTES)
    # Where lines end in a line feed, a lone carriage return is part of some text.
    newline = "\n" if b"\n" in start else None
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return path.open(encoding="utf-16", errors="replace", newline=newline)
    return path.open(encoding="utf-8", errors="surrogateescape", newline=newline)


def lines(file: TextIO, first_number: int = 1) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, by number. `file.tell()` works between them."""
    for number, line in enumerate(iter(file.readline, ""), first_number):
        # Files that were joined together can have a byte-order mark on any line.
        if line := line.lstrip("\ufeff").strip():
            yield number, line


def parse_row(line: str) -> dict[str, Any]:
    """Raises ValueError. Takes what common writers emit, such as NaN, which becomes null."""
    if _SURROGATE.search(line):
        raise ValueError("it is not UTF-8; save the file as UTF-8")
    try:
        row = json.loads(
            line,
            strict=False,
            object_pairs_hook=jsontext.unique_keys,
            parse_constant=lambda _: None,
            parse_float=lambda digits: number if math.isfinite(number := float(digits)) else digits,
        )
        if _SURROGATE_ESCAPE.search(line):
            # Half of an emoji, left by a program that cut the text short.
            row = json.loads(_SURROGATE.sub("\ufffd", jsontext.dumps(row)))
    except json.JSONDecodeError as cause:
        raise ValueError(f"it is not JSON ({cause.msg}, column {cause.colno})") from None
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    if not isinstance(row, dict):
        raise ValueError(f"it is {jsontext.TYPE_NAMES[type(row)]}, not an object")
    return row


def column_in(row: dict[str, Any], name: str) -> str | None:
    """The row's key for a column, whose case and padding may differ if only one key fits."""
    if name in row:
        return name
    alike = [key for key in row if key.strip().casefold() == name.strip().casefold()]
    return alike[0] if len(alike) == 1 else None


def to_document(line: str, source: str, columns: Columns) -> Document:
    try:
        row = parse_row(line)
    except ValueError as cause:
        kept = line.encode(errors="surrogateescape").decode(errors="backslashreplace")
        reason = f"the line can't be read: {one_line(cause)}"
        return Document(source, source, kept, failure=Failure("malformed_row", reason))
    id_key, text_key = column_in(row, columns.id), column_in(row, columns.text)
    given_id = None if id_key is None else row[id_key]
    identifier = given_id if isinstance(given_id, str | None) else jsontext.dumps(given_id)
    text = None if text_key is None else row[text_key]
    used = {id_key, text_key} if isinstance(text, str | None) else {id_key}
    metadata = {key: value for key, value in row.items() if key not in used}
    failure = _text_failure(text, columns.text, present=text_key is not None)
    return Document(
        identifier or source, source, text if isinstance(text, str) else "", metadata, failure
    )


def _text_failure(text: Any, column: str, *, present: bool) -> Failure | None:
    if not present:
        return Failure("missing_text", f"the row has no '{column}' column")
    if not isinstance(text, str | None):
        return Failure("missing_text", f"'{column}' is {jsontext.TYPE_NAMES[type(text)]}, not text")
    if not text or text.isspace():
        return Failure("empty_text", f"'{column}' is empty")
    return None
