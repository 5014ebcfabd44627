"""Reads documents from JSON Lines. A line that can't be read becomes a failed document."""

import json
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from goodform import jsontext
from goodform.documents.document import Document
from goodform.documents.readers import decoding, limits, rows
from goodform.documents.readers.content import FileContent
from goodform.documents.readers.decoding import SURROGATE, TextDecoder
from goodform.documents.readers.lines import LongLine, split_lines
from goodform.documents.readers.options import Columns
from goodform.documents.readers.rows import PendingDocument
from goodform.errors import FileError, one_line

NumberedTexts = Iterator[tuple[int, str]]
"""The JSON text of each row, with its number in the file."""

_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")


def _finite_or_text(digits: str) -> float | str:
    number = float(digits)
    return number if math.isfinite(number) else digits


_DECODER = json.JSONDecoder(
    strict=False,
    object_pairs_hook=jsontext.unique_keys,
    parse_constant=lambda _: None,
    parse_float=_finite_or_text,
)


def lines(content: FileContent) -> NumberedTexts:
    """The lines that are not blank."""
    for number, line in enumerate(split_lines(content.text_blocks(), any_ending=False), 1):
        if type(line) is not LongLine:
            # Files that were joined together can have a byte-order mark on any line.
            line = line.lstrip("\ufeff").strip()
        if line:
            yield number, line


def read(content: FileContent, label: str, columns: Columns) -> Iterator[PendingDocument]:
    parser = JsonRowParser(label, columns, content.decoder, "JSON Lines", "line")
    return parser.read(partial(lines, content))


@dataclass(frozen=True)
class JsonRowParser:
    """Makes documents of the JSON objects in one file, however the file lays them out."""

    label: str
    columns: Columns
    decoder: TextDecoder
    layout: str
    """What messages call the file, such as "JSON Lines"."""
    unit: str
    """What they call a row, such as "line"."""

    def read(self, find_rows: Callable[[], NumberedTexts]) -> Iterator[PendingDocument]:
        self._check_columns(find_rows())
        for number, text in find_rows():
            yield partial(self._to_document, text, f"{self.label}:{number}")

    def _parse(self, text: str) -> dict[str, Any]:
        """Raises ValueError. Takes what common writers emit, such as NaN, which becomes null."""
        if type(text) is LongLine:
            raise ValueError(f"it is over the limit of {limits.ROW_CHARACTERS:,} characters")
        if not text.isascii() and SURROGATE.search(text):
            raise ValueError(f"it {self.decoder.mismatch}")
        try:
            # Lines cut from an array keep their commas.
            row = _DECODER.decode(text.removesuffix(","))
            if _SURROGATE_ESCAPE.search(text):
                # Half of an emoji, left by a program that cut the text short.
                row = json.loads(decoding.replace_surrogates(jsontext.dumps(row)))
        except json.JSONDecodeError as cause:
            raise ValueError(f"it is not JSON ({cause.msg}, column {cause.colno})") from None
        except RecursionError:
            raise ValueError("it is nested too deeply") from None
        if not isinstance(row, dict):
            raise ValueError(f"it is {jsontext.TYPE_NAMES[type(row)]}, not an object")
        return row

    def _to_document(self, text: str, source: str) -> Document:
        if type(text) is LongLine:
            return rows.long_row(source, text)
        try:
            row = self._parse(text)
        except ValueError as cause:
            reason = f"the {self.unit} can't be read: {one_line(cause)}"
            return rows.failed_row(source, text, "malformed_row", reason)
        return rows.to_document(row, source, self.columns)

    def _check_columns(self, texts: NumberedTexts) -> None:
        """Reads until the columns have been seen, which is nearly always in the first row."""
        unseen = rows.required(self.columns)
        example = None
        first_problem = None
        for number, text in texts:
            try:
                row = self._parse(text)
            except ValueError as cause:
                if first_problem is None:
                    first_problem = f"{self.unit} {number} can't be read: {one_line(cause)}"
                continue
            if not example:
                example = row
            unseen = [name for name in unseen if rows.column_in(row, name) is None]
            if not unseen:
                return
        if example is not None:
            raise rows.missing_column(self.label, unseen[0], self.columns, example)
        if first_problem:
            raise FileError(f"{self.label} is not {self.layout}: {first_problem}")
