"""Reads documents from JSON Lines. A line that can't be read becomes a failed document."""

import json
import math
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from goodform import jsontext
from goodform.documents.document import Document
from goodform.documents.readers import decoding, limits, rows
from goodform.documents.readers.content import Content
from goodform.documents.readers.decoding import SURROGATE, LongLine
from goodform.documents.readers.options import Columns
from goodform.documents.readers.rows import Pending
from goodform.errors import FileError, one_line

Numbered = Iterator[tuple[int, str]]

_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
_DECODER = json.JSONDecoder(
    strict=False,
    object_pairs_hook=jsontext.unique_keys,
    parse_constant=lambda _: None,
    parse_float=lambda digits: number if math.isfinite(number := float(digits)) else digits,
)


def lines(content: Content) -> Numbered:
    """The lines that are not blank, by number."""
    found = decoding.lines(decoding.decode(content.blocks()), any_ending=False)
    for number, line in enumerate(found, 1):
        # Files that were joined together can have a byte-order mark on any line.
        if type(line) is LongLine or (line := line.lstrip("\ufeff").strip()):
            yield number, line


def read(content: Content, label: str, columns: Columns) -> Iterator[Pending]:
    return read_objects(partial(lines, content), label, columns, "JSON Lines", "line")


def read_objects(
    find: Callable[[], Numbered], label: str, columns: Columns, kind: str, unit: str
) -> Iterator[Pending]:
    _check(find(), label, columns, kind, unit)
    for number, line in find():
        yield partial(_to_document, line, f"{label}:{number}", columns, unit)


def parse_row(line: str) -> dict[str, Any]:
    """Raises ValueError. Takes what common writers emit, such as NaN, which becomes null."""
    if type(line) is LongLine:
        raise ValueError(f"it is over the limit of {limits.ROW_CHARACTERS:,} characters")
    if not line.isascii() and SURROGATE.search(line):
        raise ValueError("it is not UTF-8; save the file as UTF-8")
    try:
        # Lines cut from an array keep their commas.
        row = _DECODER.decode(line.removesuffix(","))
        if _SURROGATE_ESCAPE.search(line):
            # Half of an emoji, left by a program that cut the text short.
            row = json.loads(decoding.mend(jsontext.dumps(row)))
    except json.JSONDecodeError as cause:
        raise ValueError(f"it is not JSON ({cause.msg}, column {cause.colno})") from None
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    if not isinstance(row, dict):
        raise ValueError(f"it is {jsontext.TYPE_NAMES[type(row)]}, not an object")
    return row


def _to_document(line: str, source: str, columns: Columns, unit: str) -> Document:
    if type(line) is LongLine:
        return rows.long_row(source, line)
    try:
        row = parse_row(line)
    except ValueError as cause:
        reason = f"the {unit} can't be read: {one_line(cause)}"
        return rows.failed_row(source, line, "malformed_row", reason)
    return rows.to_document(row, source, columns)


def _check(found: Numbered, label: str, columns: Columns, kind: str, unit: str) -> None:
    """Reads until the columns have been seen, which is nearly always the first line."""
    wanted = rows.required(columns)
    example, fault = None, None
    for number, line in found:
        try:
            row = parse_row(line)
        except ValueError as cause:
            fault = fault or f"{unit} {number} can't be read: {one_line(cause)}"
            continue
        example = example or row
        if not (wanted := [name for name in wanted if rows.column_in(row, name) is None]):
            return
    if example is not None:
        raise rows.missing_column(label, wanted[0], columns, example)
    if fault:
        raise FileError(f"{label} is not {kind}: {fault}")
