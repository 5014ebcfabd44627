"""Finds the header above a cell, in a table whose cells are parted by ` | `."""

import bisect
import functools

import regex

from goodform.documents.document import Span

_LINE = regex.compile(r"[^\n]*\|[^\n]*")
_BAR = regex.compile(r"(?<![^ ])\|(?![^ \r])")
_LETTERS = regex.compile(r"\p{L}")
_DIGITS = regex.compile(r"\d")
_RATE = regex.compile(r"[\d.,]+ ?%|\(.*?\)")


def column_header(text: str, span: Span) -> str:
    """The header cell above the span's cell, or an empty string.

    In a form, that is the cell in the row of labels above a row of values.
    """
    starts, cells = _headed_cells(text)
    index = bisect.bisect(starts, span[0]) - 1
    if index < 0:
        return ""
    end, header = cells[index]
    return header if span[0] < end else ""


@functools.lru_cache(16)
def _headed_cells(text: str) -> tuple[list[int], list[tuple[int, str]]]:
    """Where each cell under a header starts, and then where it ends and what heads it."""
    starts, headed = [], []
    header: list[str] = []
    row_end = -1
    has_values = False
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
        if _is_labels(cells) and (not is_headed or (has_values and is_full)):
            header, has_values = [cell.strip() for cell in cells], False
        elif is_headed:
            has_values = True
            start = line.start()
            for cell, name in zip(cells, header, strict=True):
                starts.append(start)
                headed.append((start + len(cell), name))
                start += len(cell) + 1
    return starts, headed


def _is_labels(cells: list[str]) -> bool:
    """A label may hold a rate or a note, as `VAT 20%` does, but is mostly letters."""
    filled = [_RATE.sub("", cell).strip() for cell in cells]
    filled = [cell for cell in filled if cell]
    with_digits = [cell for cell in filled if _DIGITS.search(cell)]
    if len(filled) < 2 or 3 * len(with_digits) > len(filled):
        return False
    return all(len(_LETTERS.findall(cell)) > 3 * len(_DIGITS.findall(cell)) for cell in with_digits)
