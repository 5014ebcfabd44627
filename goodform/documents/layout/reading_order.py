"""Writes out a page's blocks, tables and lines as words with separators between them."""

from collections.abc import Iterator, Sequence

from goodform.documents.layout import bidi
from goodform.documents.layout.blocks import blocks_of
from goodform.documents.layout.cells import Cell, cell_of
from goodform.documents.layout.lines import Line, lines_of
from goodform.documents.layout.rows import Row, rows_of
from goodform.documents.layout.runs import DrawnWord, TextRun
from goodform.documents.layout.tables import Table, tables_in

CELL_SEPARATOR = " | "


def in_reading_order(runs: list[TextRun]) -> Iterator[tuple[str, DrawnWord]]:
    """Each word, with the separator that comes before it. `runs` may be in any order."""
    runs = [run for run in runs if run.text.strip()]
    mirrored = bidi.reads_right_to_left("".join(run.text for run in runs))
    for block in blocks_of(lines_of(cell_of(run, mirrored) for run in runs)):
        for part in tables_in(block):
            lines = part.lines if isinstance(part, Table) else [part]
            backwards = _reads_backwards(lines, mirrored)
            for row in _grid(part):
                yield from _separated(row[::-1] if backwards else row)


def _reads_backwards(lines: Sequence[Line], mirrored: bool) -> bool:
    """Whether their script runs against that of the page."""
    text = "".join([cell.text for line in lines for cell in line.cells])
    if bidi.reads_right_to_left(text):
        return not mirrored
    # Hebrew or Arabic labels and headings may have Latin values.
    is_labelled = any(bidi.has_right_to_left(line.cells[0].text) for line in lines)
    return mirrored and not is_labelled and any(map(str.isalpha, text))


def _grid(part: Table | Line) -> Iterator[list[list[Cell]]]:
    """Each line of the text as its cells, and each cell as its printed lines."""
    if isinstance(part, Line):
        yield [[cell] for cell in part.cells]
        return
    for row in rows_of(part):
        if isinstance(row, Line):
            yield from _grid(row)
        elif part.is_grid and not _is_note(row) and not _is_total(row, part):
            yield [row.get(column, []) for column in range(len(part.columns))]
        elif len(row) > 1:
            yield [row[column] for column in sorted(row)]
        else:
            yield from ([[cell]] for cells in row.values() for cell in cells)


def _is_note(row: Row) -> bool:
    """Words alone in a row are a heading or a remark, whichever column they stand in."""
    return len(row) == 1 and not all(cell.is_value for cells in row.values() for cell in cells)


def _is_total(row: Row, table: Table) -> bool:
    """A label, and a value in the last column, are a pair that needs no empty cells."""
    first, last = min(row), max(row)
    if len(row) != 2 or last != len(table.columns) - 1 or not row[last][0].is_value:
        return False
    label = row[first][-1]
    return label.is_label or (first > 0 and first in table.value_columns and not label.is_value)


def _separated(row: Sequence[list[Cell]]) -> Iterator[tuple[str, DrawnWord]]:
    separator = "\n"
    for cells in row:
        if not cells:
            separator += CELL_SEPARATOR.lstrip()
            continue
        for cell in cells:
            for word in cell.words:
                yield separator, word
                separator = " "
        separator = CELL_SEPARATOR
