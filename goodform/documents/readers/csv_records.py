"""Parses lines with `csv`, and goes on after a row whose quotes are wrong.

Left to themselves, `csv` and `pyarrow.csv` let one unclosed quote swallow the rows after it.
"""

import contextlib
import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

from goodform.documents.readers import limits
from goodform.documents.readers.lines import LongLine

_DIGITS = re.compile(r"\d+")

CsvRecord = tuple[int, list[str] | str]
"""The number of a row's first line, and its cells, or that line if it can't be parsed."""


class _LineFeed:
    """Gives lines to the parser, and takes back those that an unclosed quote has swallowed."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._lines = iter(lines)
        self.returned: deque[str] = deque()
        self.taken: list[str] = []
        self._size = 0

    def __iter__(self) -> "_LineFeed":
        return self

    def start_row(self) -> None:
        self.taken = []
        self._size = 0

    def __next__(self) -> str:
        line = self.returned.popleft() if self.returned else next(self._lines)
        self._size += len(line) + 1
        self.taken.append(line)
        if type(line) is LongLine or self._size > limits.ROW_CHARACTERS + 1:
            raise csv.Error("too long")
        return line.lstrip("\ufeff") + "\n"


def parse_records(
    lines: Iterable[str], separator: str, width: int = 0, *, spaced: bool = False
) -> Iterator[CsvRecord]:
    """Skips empty rows. `width` is the header's, and `spaced` says a space follows separators."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.ROW_CHARACTERS))
    feed = _LineFeed(lines)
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
        if cells is None or (len(taken) > 1 and _swallowed_rows(taken, cells, separator, width)):
            feed.returned.extendleft(reversed(taken[1:]))
            taken = taken[:1]
            cells = _parse_loosely(taken[0], separator, width)
        if cells is None:
            yield number, taken[0]
        elif any(map(str.strip, cells)):
            yield number, cells
        number += len(taken)


def _swallowed_rows(lines: list[str], cells: list[str], separator: str, width: int) -> bool:
    """Whether a quote was closed only by a stray one, some rows further on."""
    if not width or any(line.count(separator) < width - 1 for line in lines if line):
        return False
    if any(cells[width:]):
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
