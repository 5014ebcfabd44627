"""Reads CSV and TSV. The separator is the one under which the header has the text column."""

import contextlib
import csv
import itertools
import re
from collections import deque
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from goodform.documents.readers import decoding, limits, rows, table
from goodform.documents.readers.content import Content
from goodform.documents.readers.decoding import SURROGATE, LongLine
from goodform.documents.readers.limits import UnreadableError
from goodform.documents.readers.options import Columns
from goodform.documents.readers.rows import Pending

_SEPARATORS = ",;\t|"
_RARE_SEPARATORS = "\x01\x1f^~"
_DECLARED = re.compile(r'"?sep=(.)"?[,;\t ]*', re.IGNORECASE)
_DIGITS = re.compile(r"\d+")
_TOP_LINES = 1000
_TOP_CHARACTERS = 1 << 20

_Record = tuple[int, list[str] | str]
"""Its first line's number, and its cells, or else that line if they can't be told apart."""


class _Feed:
    """Gives lines to the parser, and takes back those that an unclosed quote has swallowed."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._lines = iter(lines)
        self._damage: UnreadableError | None = None
        self.returned: deque[str] = deque()
        self.taken: list[str] = []
        self._size = 0

    def __iter__(self) -> "_Feed":
        return self

    def __next__(self) -> str:
        try:
            if self._damage and not self.returned:
                raise self._damage
            line = self.returned.popleft() if self.returned else next(self._lines)
        except UnreadableError as damage:
            self._damage = damage
            raise
        self._size = len(line) + 1 + (self._size if self.taken else 0)
        self.taken.append(line)
        if type(line) is LongLine or self._size > limits.ROW_CHARACTERS + 1:
            raise csv.Error("too long")
        return line.lstrip("\ufeff") + "\n"


def _records(
    lines: Iterable[str], separator: str, width: int = 0, *, spaced: bool = False
) -> Iterator[_Record]:
    """Those that are not empty."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.ROW_CHARACTERS))
    feed = _Feed(lines)
    reader = csv.reader(feed, delimiter=separator, strict=True, skipinitialspace=spaced)
    number = 1
    while True:
        feed.taken = []
        cells: list[str] | None
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            cells = None
        taken = feed.taken
        if cells is None or (len(taken) > 1 and _swallowed(taken, cells, separator, width)):
            feed.returned.extendleft(reversed(taken[1:]))
            taken = taken[:1]
            cells = _loosely(taken[0], separator, width)
        if cells is None:
            yield number, taken[0]
        elif any(map(str.strip, cells)):
            yield number, cells
        number += len(taken)


def _swallowed(lines: list[str], cells: list[str], separator: str, width: int) -> bool:
    """Whether a quote was closed only by a stray one, some rows further on."""
    if not width or any(line.count(separator) < width - 1 for line in lines if line):
        return False
    if any(cells[width:]):
        return True
    shapes = {_DIGITS.sub("0", line.partition(separator)[0]) for line in lines if line}
    return width > 1 and len(shapes) == 1 and "0" in shapes.pop()


def _loosely(line: str, separator: str, width: int) -> list[str] | None:
    """For writers that escape quotes with a backslash, or know nothing of quoting."""
    dialects: list[dict[str, Any]] = []
    if '\\"' in line:
        dialects.append({"escapechar": "\\", "doublequote": False})
    if line.count('"') % 2 == 0 and type(line) is not LongLine:
        dialects.append({"quoting": csv.QUOTE_NONE})
    for dialect in dialects:
        with contextlib.suppress(csv.Error):
            cells = next(csv.reader([line], delimiter=separator, strict=True, **dialect))
            if len(cells) == width:
                return cells
    return None


def _top_lines(content: Content) -> list[str]:
    top: list[str] = []
    size = 0
    try:
        for line in _lines(content):
            top.append(line)
            size += len(line)
            if (len(top) >= _TOP_LINES and size > len(top) * 2) or size > _TOP_CHARACTERS:
                break
            if len(top) >= 100 * _TOP_LINES:
                break
    except UnreadableError:
        if not top:
            raise
    return top


def _lines(content: Content) -> Iterator[str]:
    return decoding.lines(decoding.decode(content.blocks()), any_ending=True)


def _readings(lines: list[str], columns: Columns) -> list[tuple[str, list[table.Row]]]:
    """The top of the file under each possible separator, the likeliest first."""
    separators = _SEPARATORS + _RARE_SEPARATORS
    if lines and (declared := _DECLARED.fullmatch(lines[0])) and declared[1] != '"':
        separators, lines = declared[1], ["", *lines[1:]]
    readings = []
    for separator in separators:
        found = _records(lines, separator, spaced=True)
        top = itertools.islice(found, table.HEADER_SEARCH_ROWS)
        readings.append((separator, [(n, cells) for n, cells in top if isinstance(cells, list)]))

    def fit(reading: tuple[str, Any]) -> tuple[bool, int, int]:
        header = table.find_header(reading[1], columns)
        widths = [len(cells) for _, cells in reading[1] if len(cells) > 1]
        regular = max(map(widths.count, widths), default=0)
        return header is not None, len(header[1]) if header else 0, regular

    return sorted(readings, key=fit, reverse=True)  # type: ignore[arg-type]


def has_header(content: Content, columns: Columns) -> bool:
    """Whether a file that has no telling name is a table rather than prose."""
    top = _readings(_top_lines(content), columns)[0][1]
    if header := table.find_header(top, columns):
        below = [len(cells) for number, cells in top if number > header[0]]
        return len(header[1]) > 1 and 2 * below.count(len(header[1])) >= len(below)
    widths = {len(cells) for _, cells in top}
    if len(top) < 2 or len(widths) > 1 or widths == {1}:
        return False
    return all(re.fullmatch(r"\w+", cell) for cell in top[0][1])


def read(content: Content, label: str, columns: Columns) -> Iterator[Pending]:
    lines = _top_lines(content)
    separator, top = _readings(lines, columns)[0]
    if not top:
        if any(line.count('"') % 2 or type(line) is LongLine for line in lines):
            raise UnreadableError("corrupt_file", "its header has an unclosed quote or is too long")
        return
    if (row := table.find_header(top, columns)) is None:
        raise table.no_header(top, label, columns)
    header = table.to_header(row, label, columns)
    width = len(header.names)
    if width == 1:
        # Writers don't quote the commas in a lone column if their separator is another.
        separator = "\x1f"
    sample = [line for line in lines[header.number - 1 :] if line][:2]
    spaced = width > 1 and all(line.count(f"{separator} ") >= width - 1 for line in sample)
    below = itertools.islice(_lines(content), header.number - 1, None)
    records = _records(below, separator, width, spaced=spaced)
    next(records, None)
    for number, cells in records:
        source = f"{label}:{number + header.number - 1}"
        if type(cells) is LongLine:
            yield partial(rows.long_row, source, cells)
        elif isinstance(cells, str):
            reason = "the row has a quote that is not closed, or not doubled"
            yield partial(rows.failed_row, source, cells, "malformed_row", reason)
        elif not (line := separator.join(cells)).isascii() and SURROGATE.search(line):
            reason = "the row is not in the encoding of the rest; save the file as UTF-8"
            yield partial(rows.failed_row, source, line, "malformed_row", reason)
        elif len(cells) > len(header.names) and "".join(cells[len(header.names) :]).strip():
            reason = f"the row has more cells than the header; quote text that holds {separator!r}"
            yield partial(rows.failed_row, source, line, "malformed_row", reason)
        elif not header.is_repeated_by(cells):
            yield partial(header.to_document, cells, source)
