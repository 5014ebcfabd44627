"""Gathers cells into printed lines, and joins those that only a space keeps apart."""

import bisect
import itertools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from goodform.documents.layout.cells import Cell, extent, joined

LEADING = 1.6
"""The greatest distance between the baselines of a paragraph, in heights of its text."""
INTERLEAVED = 0.75
"""Lines closer than this overlap, as do those of a cell and its vertically centred neighbour."""

_LEVEL = 0.45
_BULLETS = {"•", "▪", "●", "◦", "\uf0b7"}
_CURRENCY_SIGNS = {"$", "€", "£", "¥", "₹"}
_CLAUSE_NUMBER = re.compile(r"\(?(?:\d{1,2}|[a-zA-Z]|[ivx]{2,4})[.)]|\d{1,2}(?:\.\d{1,2})+\.?")
_WIDEST_SPACE = 0.5
_WIDEST_OVERLAP = 0.2
_WIDEST_INDENT = 4
_WIDEST_JUSTIFIED_SPACE = 3
_LONGEST_SUPERSCRIPT = 4


@dataclass(frozen=True, slots=True, eq=False)
class Line:
    cells: list[Cell]
    """From left to right, and never empty."""
    baseline: float
    height: float

    @property
    def has_value(self) -> bool:
        return any(cell.is_value for cell in self.cells)

    @property
    def has_values_side_by_side(self) -> bool:
        """They have no labels, and so depend on their row and column."""
        return any(a.is_value and b.is_value for a, b in itertools.pairwise(self.cells))

    @property
    def could_be_header(self) -> bool:
        if len(self.cells) < 3:
            return False
        return not any(cell.is_value or cell.starts_with_label for cell in self.cells)


def pitch(above: Line | Cell, below: Line | Cell) -> float:
    """The distance between their baselines, in heights of their text."""
    return 2 * (above.baseline - below.baseline) / ((above.height + below.height) or 1)


def lines_of(cells: Iterable[Cell]) -> list[Line]:
    """From top to bottom."""
    levels = _levels(cells)
    for above, below in itertools.pairwise(levels):
        _lower_superscripts(above, below)
    lines = [_line(_join_markers(_join_near(level))) for level in levels if level]
    for index, line in enumerate(lines):
        if len(line.cells) > 1 and _is_justified(line, lines[max(index - 1, 0) : index + 2]):
            lines[index] = _line([joined(line.cells)])
    return lines


def _line(cells: list[Cell]) -> Line:
    middle = len(cells) // 2
    baseline = sorted([cell.baseline for cell in cells])[middle]
    return Line(cells, baseline, sorted([cell.height for cell in cells])[middle])


def _levels(cells: Iterable[Cell]) -> list[list[Cell]]:
    levels: list[list[Cell]] = []
    for cell in sorted(cells, key=lambda cell: (-cell.baseline, cell.left, cell.right, cell.text)):
        if levels and _is_level_with(cell, levels[-1]):
            levels[-1].append(cell)
        else:
            levels.append([*_take_nearer(levels[-1], cell), cell] if levels else [cell])
    for level in levels:
        level.sort(key=lambda cell: cell.left)
    return levels


def _is_level_with(cell: Cell, level: list[Cell]) -> bool:
    # The middle cell speaks for the line, since the highest may be a superscript.
    middle = level[len(level) // 2]
    if middle.baseline - cell.baseline > _LEVEL * min(middle.height, cell.height):
        return False
    return level[0].baseline - cell.baseline <= INTERLEAVED * cell.height


def _take_nearer(level: list[Cell], cell: Cell) -> list[Cell]:
    """Removes the level's lowest cells, if they are nearer to the next cell than to the others."""
    steps = [above.baseline - below.baseline for above, below in itertools.pairwise(level)]
    if not steps or max(steps) <= level[-1].baseline - cell.baseline:
        return []
    start = steps.index(max(steps)) + 1
    nearer = level[start:]
    if not _is_level_with(cell, nearer):
        return []
    del level[start:]
    return nearer


def _lower_superscripts(above: list[Cell], below: list[Cell]) -> None:
    """Moves them from `above` to the line of the words that they mark."""
    marks = []
    for cell in above:
        if len(cell.text) <= _LONGEST_SUPERSCRIPT:
            index = bisect.bisect(below, cell.left, key=lambda other: other.left)
            if any(_marks(cell, other) for other in below[max(index - 1, 0) : index + 1]):
                marks.append(cell)
    if marks:
        moved = set(marks)
        above[:] = [cell for cell in above if cell not in moved]
        below[:] = sorted(below + marks, key=lambda cell: cell.left)


def _marks(mark: Cell, cell: Cell) -> bool:
    is_raised = (
        mark.height < 0.9 * cell.height and mark.baseline - cell.baseline < 0.7 * cell.height
    )
    return is_raised and (_are_near(cell, mark) or _are_near(mark, cell))


def _are_near(before: Cell, after: Cell) -> bool:
    lower, higher = sorted((before.height, after.height))
    # Beside a large title, a space is still that of the small text.
    height = min(higher, 1.5 * lower)
    return -_WIDEST_OVERLAP * height <= after.left - before.right < _WIDEST_SPACE * height


def _join_near(cells: list[Cell]) -> list[Cell]:
    groups = [[cells[0]]]
    for before, cell in itertools.pairwise(cells):
        if _are_near(before, cell):
            groups[-1].append(cell)
        else:
            groups.append([cell])
    return [joined(group) for group in groups]


def _join_markers(cells: list[Cell]) -> list[Cell]:
    """A bullet, a currency's sign or a clause's number is no cell, but a row's number is."""
    if len(cells) == 1:
        return cells
    is_text = len(cells) == 2 or all(
        cell.is_prose or _CLAUSE_NUMBER.fullmatch(cell.text) for cell in cells
    )
    has_leading_signs = cells[-1].text not in _CURRENCY_SIGNS
    groups = [[cells[0]]]
    for before, cell in itertools.pairwise(cells):
        is_first_bullet = before is cells[0] and before.text in _BULLETS
        is_marker = before.text in _BULLETS or (is_text and _CLAUSE_NUMBER.fullmatch(before.text))
        is_indent = cell.left - before.right <= _WIDEST_INDENT * cell.height
        # Accounts set the sign of the currency against the left edge of its amount's column.
        is_currency = has_leading_signs and before.text in _CURRENCY_SIGNS and cell.is_number
        if is_first_bullet or is_currency or (is_marker and is_indent and not cell.is_value):
            groups[-1].append(cell)
        else:
            groups.append([cell])
    return [joined(group) for group in groups]


def _is_justified(line: Line, around: Sequence[Line]) -> bool:
    """Whether its gaps are only the stretched spaces of a paragraph."""
    cells = line.cells
    gaps = [after.left - before.right for before, after in itertools.pairwise(cells)]
    if max(gaps) > _WIDEST_JUSTIFIED_SPACE * line.height or min(gaps) < 0:
        return False
    if 3 * sum(cell.is_value for cell in cells) > len(cells):
        return False
    near = [other for other in around if other is not line and abs(pitch(line, other)) <= LEADING]
    if any(_share_a_column(line, other) for other in near):
        return False
    left, right = extent(cells)
    return any(
        cell.is_prose and max(abs(cell.left - left), abs(cell.right - right)) <= line.height / 2
        for other in near
        for cell in other.cells[:1]
    )


def _share_a_column(line: Line, other: Line) -> bool:
    """Whether their second cells begin at the same place."""
    return len(other.cells) > 1 and abs(line.cells[1].left - other.cells[1].left) < line.height / 4
