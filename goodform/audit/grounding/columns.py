"""Finds the header above a cell, in a table whose cells are parted by ` | `."""

import bisect
from dataclasses import dataclass

import regex

from goodform import text_caches
from goodform.documents.document import Span

_LINE = regex.compile(r"(?m)^[^\n|]*+\|[^\n]*")
_BAR = regex.compile(r"(?<![^ ])\|(?![^ \r])")
_LETTERS = regex.compile(r"\p{L}")
_DIGITS = regex.compile(r"\d")
_RATE = regex.compile(r"[\d.,]{1,6} ?%|\(.{0,40}?\)")


@dataclass(frozen=True)
class _Cell:
    span: Span
    header: str
    header_start: int
    """Where the row of headers starts, which tells one table from the next."""
    row: int


def column_header(text: str, span: Span) -> str:
    """The header cell above the span's cell, or an empty string.

    In a form, that is the cell in the row of labels above a row of values.
    """
    cell = _cell_at(text, span[0])
    return cell.header if cell else ""


def is_in_only_row(text: str, span: Span) -> bool:
    """Whether the span is in a row of values that has its header to itself, as in a form."""
    cell = _cell_at(text, span[0])
    return cell is not None and _row_counts(text)[cell.header_start] == 1


def _cell_at(text: str, offset: int) -> _Cell | None:
    cells = _headed_cells(text)
    index = bisect.bisect(cells, offset, key=lambda cell: cell.span[0])
    return cells[index - 1] if index and offset < cells[index - 1].span[1] else None


@text_caches.cached(16)
def _row_counts(text: str) -> dict[int, int]:
    return {cell.header_start: cell.row for cell in _headed_cells(text)}


@text_caches.cached(16)
def _headed_cells(text: str) -> list[_Cell]:
    headed = []
    header: list[str] = []
    row_end = -1
    header_start = row = 0
    for line in _LINE.finditer(text):
        cells = _BAR.split(line[0])
        if len(cells) < 2:
            continue
        # A description may run over a line or two between the rows of a table.
        between = text[row_end + 1 : line.start()]
        if between.count("\n") > 2 or between.startswith("\n"):
            header = []
        row_end = line.end()
        is_headed = len(cells) == len(header)
        is_full = all(cell.strip() for cell in cells)
        if _is_labels(cells) and (not is_headed or (row and is_full)):
            header = [cell.strip() for cell in cells]
            header_start, row = line.start(), 0
        elif is_headed:
            row += 1
            start = line.start()
            for cell, name in zip(cells, header, strict=True):
                headed.append(_Cell((start, start + len(cell)), name, header_start, row))
                start += len(cell) + 1
    return headed


def _is_labels(cells: list[str]) -> bool:
    """A label may hold a rate or a note, as `VAT 20%` does, but is mostly letters."""
    filled = [_RATE.sub("", cell).strip() for cell in cells]
    filled = [cell for cell in filled if cell]
    with_digits = [cell for cell in filled if _DIGITS.search(cell)]
    if len(filled) < 2 or 3 * len(with_digits) > len(filled):
        return False
    return all(len(_LETTERS.findall(cell)) > 3 * len(_DIGITS.findall(cell)) for cell in with_digits)
