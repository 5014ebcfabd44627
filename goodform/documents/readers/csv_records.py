"""Parses lines with `csv`, and goes on after a row whose quotes are wrong.

Left to themselves, `csv` and `pyarrow.csv` let one unclosed quote swallow the rows after it.
"""

import contextlib
import csv
import itertools
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from goodform.documents.readers import limits
from goodform.documents.readers.csv_quotes import QuoteScanner
from goodform.documents.readers.limits import UnreadableError
from goodform.documents.readers.lines import LongLine

_DIGITS = re.compile(r"\d+")

CsvRecord = tuple[int, list[str] | str]
"""The number of a row's first line, and its cells, or that line if it can't be parsed."""


class LongRow(LongLine):
    """The start of a row that is over the limit, though its quotes are in order."""

    line_count: int


class _LineFeed:
    """Gives lines to the parser, and takes back those that an unclosed quote has swallowed."""

    def __init__(self, read_lines: Callable[[], Iterable[str]]) -> None:
        self._read_lines = read_lines
        self._lines = iter(read_lines())
        self.returned: deque[str] = deque()
        self.taken: list[str] = []
        self.is_over_limit = False
        self._size = 0

    def __iter__(self) -> "_LineFeed":
        return self

    def start_row(self) -> None:
        self.taken = []
        self.is_over_limit = False
        self._size = 0

    def __next__(self) -> str:
        line = self.returned.popleft() if self.returned else next(self._lines)
        self._size += len(line) + 1
        self.taken.append(line)
        self.is_over_limit = type(line) is LongLine or self._size > limits.ROW_CHARACTERS + 1
        if self.is_over_limit:
            raise csv.Error("too long")
        return line.lstrip("\ufeff") + "\n"

    def rest(self) -> Iterator[str]:
        """The lines after those taken. They are not kept."""
        while self.returned:
            yield self.returned.popleft()
        # Not `yield from`, which would close the file's lines along with this generator.
        for line in self._lines:  # noqa: UP028
            yield line

    def go_back_to(self, number: int) -> None:
        """Makes the line after this one the next, by reading again from the start."""
        self.returned.clear()
        self._lines = itertools.islice(self._read_lines(), number, None)


def parse_records(
    read_lines: Callable[[], Iterable[str]], separator: str, width: int = 0, *, spaced: bool = False
) -> Iterator[CsvRecord]:
    """Skips empty rows. `width` is the header's, and `spaced` says a space follows separators."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.ROW_CHARACTERS))
    feed = _LineFeed(read_lines)
    reader = csv.reader(feed, delimiter=separator, strict=True, skipinitialspace=spaced)
    number = 1
    while True:
        feed.start_row()
        cells: list[str] | None
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            cells = None
        taken = feed.taken
        if feed.is_over_limit:
            if long_row := _skip_long_row(feed, separator, width, spaced=spaced):
                yield number, long_row
                number += long_row.line_count
                continue
            feed.go_back_to(number)
            taken = taken[:1]
        if cells is None or (
            len(taken) > 1 and _swallowed_rows(taken, separator, width, any(cells[width:]))
        ):
            feed.returned.extendleft(reversed(taken[1:]))
            taken = taken[:1]
            cells = _parse_loosely(taken[0], separator, width)
        if cells is None:
            yield number, taken[0]
        elif any(map(str.strip, cells)):
            yield number, cells
        number += len(taken)


def _skip_long_row(feed: _LineFeed, separator: str, width: int, *, spaced: bool) -> LongRow | None:
    """Reads on to the row's end. None if it is only this long because a quote is not closed."""
    scanner = QuoteScanner(separator, spaced=spaced)
    row = LongRow.starting(feed.taken[0])
    row.line_count = 0
    # Damage further on is met again, and reported, once the rows before it have been read.
    with contextlib.suppress(UnreadableError):
        for line in itertools.chain(feed.taken, feed.rest()):
            row.line_count += 1
            for piece in line.pieces if isinstance(line, LongLine) else [line.lstrip("\ufeff")]:
                scanner.take(piece)
            if scanner.is_in_quotes:
                continue
            if row.line_count == 1:
                return row
            if scanner.is_broken:
                return None
            # A long line's start is too little to tell rows by.
            has_rows = len(feed.taken) > 1 and _swallowed_rows(
                feed.taken, separator, width, scanner.cells > width
            )
            return None if has_rows else row
    return None


def _swallowed_rows(lines: list[str], separator: str, width: int, has_surplus_cells: bool) -> bool:
    """Whether a quote was closed only by a stray one, some rows further on."""
    if not width or any(line.count(separator) < width - 1 for line in lines if line):
        return False
    if has_surplus_cells:
        return True
    # Lines that all begin with ids of one pattern, such as INV-7 and INV-8, are rows.
    patterns = {_DIGITS.sub("0", line.partition(separator)[0]) for line in lines if line}
    return width > 1 and len(patterns) == 1 and "0" in patterns.pop()


def _parse_loosely(line: str, separator: str, width: int) -> list[str] | None:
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
