"""Grids of cells, from CSV or a sheet: finds the header, and names the cells below it."""

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from goodform.documents.document import Document
from goodform.documents.layout import CELL_SEPARATOR
from goodform.documents.readers import rows
from goodform.documents.readers.options import Columns
from goodform.errors import ColumnError

HEADER_SEARCH_ROWS = 100

Row = tuple[int, Sequence[Any]]
"""Its number in the file, and its cells."""


@dataclass(frozen=True)
class TableHeader:
    row_number: int
    names: list[str]
    columns: Columns
    """Spelled as in `names`."""

    def is_repeated_by(self, cells: Sequence[Any]) -> bool:
        """Files that were joined together repeat their header."""
        first = cells[0]
        if not isinstance(first, str) or first.strip("\ufeff ") != self.names[0]:
            return False
        return len(self.names) > 1 and rows.unique_names(cells) == self.names

    def to_document(self, cells: Sequence[Any], source: str) -> Document:
        names = self.names
        if len(cells) > len(names):
            names = rows.unique_names([*names, *[""] * (len(cells) - len(names))])
        row = {}
        for index, name in enumerate(names):
            cell = cells[index] if index < len(cells) else ""
            if name == self.columns.text:
                row[name] = rows.as_text(cell)
            elif name == self.columns.id:
                row[name] = rows.as_text(cell).strip()
            elif cell != "" or not name.startswith(f"column_{index + 1}"):
                row[name] = rows.plain(cell)
        return rows.to_document(row, source, self.columns)


def filled(cells: Sequence[Any]) -> int:
    """How many cells are not blank."""
    return sum(1 for cell in cells if not isinstance(cell, str) or cell.strip())


def find_header(top: Sequence[Row], columns: Columns) -> Row | None:
    """Among the first rows that are not empty, the one that names the text column."""
    found: Row | None = None
    last_number = 0
    # Of the widest among the rows since the last empty one.
    width_above = 0
    for row in top:
        number, cells = row
        if number != last_number + 1:
            width_above = 0
        names = [cell.lstrip("\ufeff") for cell in cells if isinstance(cell, str)]
        if rows.alike(names, columns.text):
            if rows.alike(names, columns.id) and columns.id != columns.text:
                return found if found and filled(found[1]) > 1 else row
            # Below a row as wide as itself, this is data that happens to say "text".
            is_data = width_above >= max(filled(cells), 2)
            if found is None and not is_data:
                found = row
        last_number = number
        width_above = max(width_above, filled(cells))
    return found


def to_header(row: Row, label: str, columns: Columns) -> TableHeader:
    number, cells = row
    names = rows.unique_names(cells)
    example = dict.fromkeys(names, "")
    rows.check_columns(label, columns, example)
    text_column = rows.column_in(example, columns.text) or columns.text
    id_column = rows.column_in(example, columns.id) or columns.id
    return TableHeader(number, names, Columns(text_column, id_column))


def no_header(top: Sequence[Row], label: str, columns: Columns) -> ColumnError:
    """To suggest a column, takes the first row of at least the median width for the header."""
    widths = [filled(cells) for _, cells in top]
    median = statistics.median_high(widths)
    start = next(index for index, width in enumerate(widths) if width >= median)
    example = dict.fromkeys(rows.unique_names(top[start][1]), "")
    for _, cells in top[start + 1 :]:
        for name, cell in zip(example, cells, strict=False):
            if isinstance(cell, str):
                example[name] += cell[:1000]
    return rows.missing_column(label, columns.text, columns, example)


def to_line(cells: Iterable[Any]) -> str:
    """A row on one line. Empty cells keep their place, so that columns can be told apart."""
    texts = [rows.as_text(cell).strip() for cell in cells]
    while texts and not texts[-1]:
        texts.pop()
    return " ".join(CELL_SEPARATOR.join(texts).split())
