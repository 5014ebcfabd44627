"""Tells a table's header from its body, and a grid from a form whose fields merely line up."""

from collections import defaultdict
from collections.abc import Sequence

from goodform.documents.layout.cells import Cell, split_at
from goodform.documents.layout.columns import Columns
from goodform.documents.layout.lines import LEADING, Line, pitch

TALLEST_HEADER = 7
"""In printed lines."""


def first_line_of_values(lines: Sequence[Line]) -> int:
    """Its index, or 0 if words alone go on for longer than any header."""
    return next((n for n, line in enumerate(lines[: TALLEST_HEADER + 1]) if line.has_value), 0)


def value_columns(lines: Sequence[Line], columns: Columns) -> dict[int, int]:
    """How many values stand in each column that holds little else."""
    kinds = defaultdict(list)
    for line in lines[first_line_of_values(lines) :]:
        if len(line.cells) == 1:
            continue
        # The label of a total may stand in any column.
        is_pair = len(line.cells) == 2 and line.cells[1].is_value
        for column, cell in columns.place(line).items():
            if cell.is_value or not is_pair:
                kinds[column].append(cell.is_value)
    return {n: sum(values) for n, values in kinds.items() if 3 * sum(values) > 2 * len(values)}


def header_length(lines: Sequence[Line], columns: Columns, numeric: dict[int, int]) -> int:
    """How many closely set lines at the top have words in columns that otherwise hold values."""
    if len(columns) < 3 or sum(numeric.values()) < 2:
        return 0
    length = 0
    for index, line in enumerate(lines[: first_line_of_values(lines)]):
        if index and pitch(lines[index - 1], line) > LEADING:
            break
        if any(cell.starts_with_label or (index and _has_code(cell)) for cell in line.cells):
            break
        if any(column in numeric for cell in line.cells for column in columns.under(cell)):
            length = index + 1
    return length


def _has_code(cell: Cell) -> bool:
    """A heading may name a rate, but a longer number belongs to an item."""
    return sum(map(str.isdigit, cell.text)) > 2 and not cell.text.endswith(("%", ")"))


def is_grid(lines: Sequence[Line], columns: Columns, numeric: dict[int, int]) -> bool:
    """Whether a cell's meaning depends on its column, and not on a label beside it."""
    rows = [line for line in lines if len(line.cells) > 1]
    labelled = sum(any(cell.is_label for cell in line.cells) for line in rows)
    if len(lines) < 2 or 2 * labelled > len(rows):
        return False
    if header_length(lines, columns, numeric):
        return True
    repeated = sum(count >= 2 for count in numeric.values())
    if len(columns) < 3:
        is_priced = 1 in numeric and not rows[0].has_value and rows[-1].cells[-1].is_amount
        return repeated == 2 or is_priced
    has_header = any(line.could_be_header and len(line.cells) == len(columns) for line in rows[:2])
    with_amounts = sum(
        len(line.cells) >= 3 and any(cell.is_amount for cell in line.cells) for line in rows
    )
    return has_header or repeated >= 2 or (repeated == 1 and with_amounts >= 2)


def with_headings_apart(line: Line, columns: Columns) -> Line:
    """Neighbouring headings may be only a space apart, and so have been taken for one cell."""
    cells: list[Cell] = []
    for cell in line.cells:
        cells += split_at(cell, [columns.border_before(n) for n in columns.under(cell)[1:]])
    return Line(cells, line.baseline, line.height)
