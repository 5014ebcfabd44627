"""The columns of a table, as the stretches of the page's width that its cells cover."""

import bisect
from collections.abc import Sequence
from typing import NamedTuple

from goodform.documents.layout.cells import Cell
from goodform.documents.layout.lines import Line

# Neighbours from OCR may overlap a little.
_SLACK = 0.2


class Fit(NamedTuple):
    """How many of a line's cells stand in one column, in none, or at odds with the columns."""

    aligned: int
    new: int
    clashing: int


class Columns:
    def __init__(self, cells: Sequence[Cell]) -> None:
        self._lefts: list[float] = []
        self._rights: list[float] = []
        self.add(cells)

    def __len__(self) -> int:
        return len(self._lefts)

    def left_of(self, index: int) -> float:
        return self._lefts[index]

    def border_before(self, index: int) -> float:
        return (self._rights[index - 1] + self._lefts[index]) / 2

    def under(self, cell: Cell) -> range:
        """The columns that the cell overlaps. If none, it starts where the cell's would be."""
        slack = min(_SLACK * cell.height, (cell.right - cell.left) / 4)
        start = bisect.bisect_right(self._rights, cell.left + slack)
        return range(start, bisect.bisect_left(self._lefts, cell.right - slack, start))

    def fit(self, line: Line) -> Fit:
        aligned = new = clashing = used = 0
        for span in map(self.under, line.cells):
            if not span:
                new += 1
            elif len(span) == 1 and span.start >= used:
                aligned += 1
            else:
                clashing += 1
            used = max(used, span.stop)
        return Fit(aligned, new, clashing)

    def add(self, cells: Sequence[Cell]) -> None:
        """Widens the columns to hold a line's cells, and opens new ones where it must."""
        previous: Cell | None = None
        for cell in cells:
            span = self.under(cell)
            index = span.start
            if not span:
                self._insert(index, cell.left, cell.right)
            elif len(span) == 1 and previous and self._lefts[index] < previous.right < cell.left:
                # What stood above these two cells was a heading over both.
                self._insert(index + 1, cell.left, max(self._rights[index], cell.right))
                self._rights[index] = previous.right
            elif len(span) == 1:
                self._lefts[index] = min(self._lefts[index], cell.left)
                self._rights[index] = max(self._rights[index], cell.right)
            previous = cell

    def place(self, line: Line) -> dict[int, Cell]:
        """The line's cells by column. Empty if they don't keep to the columns."""
        placed: dict[int, Cell] = {}
        free = spanning = 0
        for cell in line.cells:
            span = self.under(cell)
            # Numbers are set against the right edge of their column, and words against the left.
            column = max(span.stop - 1 if cell.is_number else span.start, free)
            if column not in span:
                return {}
            placed[column] = cell
            free = column + 1
            spanning += len(span) > 1
        return placed if 2 * spanning <= len(placed) else {}

    def join_headers_to_values(self, header: Sequence[Line], body: Sequence[Line]) -> None:
        """A header may be set to the left of a wide column and its values to the right."""
        headed, filled = self._used_by(header), self._used_by(body)
        only_header, only_body = headed - filled, filled - headed
        joints = set()
        for index in sorted(only_body):
            neighbour = index - 1 if index - 1 in only_header else index + 1
            if neighbour in only_header:
                only_header.remove(neighbour)
                joints.add(max(index, neighbour))
        # Where the two nearly touch, inexact edges make some cells overlap both.
        rows = [self.place(line).keys() for line in body]
        headings = {column for line in header for column in self.place(line)}
        apart = {column for row in (headings, *rows) for column in row if column - 1 in row}
        for index in set(range(1, len(self))) - apart:
            if self._lefts[index] - self._rights[index - 1] < _SLACK * header[0].height:
                joints.add(index)
        for index in sorted(joints, reverse=True):
            del self._lefts[index], self._rights[index - 1]

    def _insert(self, index: int, left: float, right: float) -> None:
        self._lefts.insert(index, left)
        self._rights.insert(index, right)

    def _used_by(self, lines: Sequence[Line]) -> set[int]:
        return {index for line in lines for cell in line.cells for index in self.under(cell)}
