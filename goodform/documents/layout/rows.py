"""Gathers a table's printed lines into rows, so that a wrapped cell stays in its row."""

import itertools
import statistics
from collections.abc import Iterator
from typing import TypeAlias

from goodform.documents.layout.cells import Cell
from goodform.documents.layout.lines import INTERLEAVED, LEADING, Line, pitch
from goodform.documents.layout.tables import Table

Row: TypeAlias = dict[int, list[Cell]]
"""By column, the printed lines of each cell that is not empty."""

# Lines this much closer than the rows are belong to one row.
_CLOSER = 0.82
_WIDEST_INDENT = 1


def rows_of(table: Table) -> Iterator[Row | Line]:
    """The rows, and the lines between them that don't keep to the columns."""
    lines = table.lines
    placed = [table.columns.place(line) for line in lines]
    gaps = [above.baseline - below.baseline for above, below in itertools.pairwise(lines)]
    row_gap = _row_gap(gaps, placed)
    row: Row = {}
    for index, (line, cells) in enumerate(zip(lines, placed, strict=True)):
        if row and cells:
            distance = pitch(lines[index - 1], line)
            is_close = gaps[index - 1] < _CLOSER * row_gap or distance < INTERLEAVED
            # The first line of a cell that is set against the bottom or the middle of its row.
            leans_down = index < len(gaps) and gaps[index] < _CLOSER * gaps[index - 1]
            may_continue = distance <= LEADING and (is_close or not leans_down)
            if index < table.header_length:
                is_wrapped = all(_line_up(above, cell) for above, cell in _stacked(row, cells))
            else:
                is_wrapped = may_continue and _continues(row, cells, is_close, table)
            if is_wrapped:
                for column, cell in cells.items():
                    row.setdefault(column, []).append(cell)
                continue
        if row:
            yield row
        row = {column: [cell] for column, cell in cells.items()}
        if not row:
            yield line
    if row:
        yield row


def _row_gap(gaps: list[float], placed: list[dict[int, Cell]]) -> float:
    """The usual distance from the last baseline of one row to the first of the next."""
    # Each of these lines is in a row of its own, and the widest gap between two parts their rows.
    anchors = [index for index, cells in enumerate(placed) if _is_own_row(cells)]
    widest = [max(gaps[start:stop]) for start, stop in itertools.pairwise(anchors)]
    # Where two lines with amounts follow one another, the gap is known for certain.
    has_amount = [any(cell.is_amount for cell in cells.values()) for cells in placed]
    certain = [gap for index, gap in enumerate(gaps) if all(has_amount[index : index + 2])]
    usual = statistics.median_low(widest) if widest else 0
    return min(usual, sorted(certain)[(len(certain) - 1) // 4]) if certain else usual


def _is_own_row(cells: dict[int, Cell]) -> bool:
    if len(cells) < 2:
        return False
    if any(cell.is_value for cell in cells.values()):
        return True
    is_wide = 0 in cells or len(cells) > 2
    return is_wide and not any(cell.starts_in_lower_case for cell in cells.values())


def _continues(row: Row, cells: dict[int, Cell], is_close: bool, table: Table) -> bool:
    """Whether a line's cells go on with the row. `is_close` is what the spacing says."""
    stacked = _stacked(row, cells)
    if any(_are_apart(above, cell) for above, cell in stacked):
        return False
    runs_on = any(_runs_on(above, cell) for above, cell in stacked)
    if not table.is_grid:
        # In a form, the next line is as likely to be another field.
        is_pair = len(table.columns) == 2 and len(stacked) == len(cells) == 1
        return is_pair and (runs_on or (is_close and 1 in cells and len(row) == 2))
    if not stacked:
        is_heading = len(row) == 1 and row[min(row)][-1].is_label
        return is_close or (len(cells) > 1 and not is_heading and not _has_amount(row))
    has_value = any(cell.is_value for _, cell in stacked)
    if len(stacked) == len(row) >= 2:
        # A line that fills every cell again is a row, unless its wording says otherwise.
        return is_close and not has_value and (runs_on or len(cells) > len(row))
    if is_close:
        return True
    if len(row) < 2:
        return False
    if len(stacked) < len(cells):
        # A cell may begin a line lower than the others, but a figure would begin a row.
        has_figure = has_value or any(cell.is_amount or cell.is_number for cell in cells.values())
        return not has_figure and min(cells) > min(row) and len(cells) < len(row) - 1
    # Without help from the spacing, only a cell of several words is taken to have wrapped.
    above, cell = stacked[0]
    runs_on = _runs_on(above, cell) and (" " in above.text or above.text.endswith("-"))
    if min(cells) > min(row):
        # A row whose first cell is empty looks the same, but it would fill the others.
        return len(cells) == 1 or (not has_value and (runs_on or len(cells) < len(row) - 1))
    next_column = table.columns.left_of(min(cells) + 1)
    return not has_value and (runs_on or _was_full(above, cell, next_column))


def _stacked(row: Row, cells: dict[int, Cell]) -> list[tuple[Cell, Cell]]:
    """Each of the cells that has one of the row above it, after that one."""
    return [(row[column][-1], cell) for column, cell in cells.items() if column in row]


def _line_up(above: Cell, cell: Cell) -> bool:
    """The lines of a cell share their left edge, their right edge or their centre."""
    left, right = cell.left - above.left, cell.right - above.right
    return min(abs(left), abs(right), abs(left + right) / 2) <= _WIDEST_INDENT * cell.height


def _has_amount(row: Row) -> bool:
    return any(cell.is_amount for cells in row.values() for cell in cells)


def _are_apart(above: Cell, cell: Cell) -> bool:
    """Whether they can't be two lines of one cell. A date above a time can."""
    if above.is_label or cell.is_label or pitch(above, cell) > LEADING * 1.25:
        return True
    if not _line_up(above, cell) or (above.is_amount and " " in cell.text):
        return True
    if above.is_value and cell.is_value:
        are_alike = (above.is_number and cell.is_number) or above.shape == cell.shape
        return are_alike or cell.is_amount
    # A long number below words is a reference, and a short one is a quantity.
    return cell.is_amount or (cell.is_number and len(cell.text) < 4)


def _runs_on(above: Cell, cell: Cell) -> bool:
    if above.is_value:
        return False
    return cell.starts_in_lower_case or above.text.endswith((",", "-", "/", "&"))


def _was_full(above: Cell, cell: Cell, next_column: float) -> bool:
    """Whether the cell's first word would hardly have fitted on the line above."""
    word = cell.width * (len(cell.text.split()[0]) + 1) / len(cell.text)
    return above.is_prose and above.width + word >= 0.75 * (next_column - above.left)
