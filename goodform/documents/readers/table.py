"""Grids of cells, from CSV or a sheet: finds the header, and names the cells below it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from goodform.documents.document import Document
from goodform.documents.readers import rows
from goodform.documents.readers.options import Columns
from goodform.errors import ColumnError

HEADER_SEARCH_ROWS = 100
CELL_SEPARATOR = " | "

Row = tuple[int, Sequence[Any]]
"""Its number in the file, and its cells."""


@dataclass(frozen=True)
class Header:
    number: int
    names: list[str]
    columns: Columns
    """Spelled as in `names`."""

    def is_repeated_by(self, cells: Sequence[Any]) -> bool:
        """As in files that were joined together."""
        first = cells[0]
        if not isinstance(first, str) or first.strip("\ufeff ") != self.names[0]:
            return False
        return len(self.names) > 1 and rows.unique_names(cells) == self.names

    def to_document(self, cells: Sequence[Any], source: str) -> Document:
        names = self.names
        if len(cells) > len(names):
            names = rows.unique_names([*names, *[""] * (len(cells) - len(names))])
        row = {}
        for place, name in enumerate(names):
            cell = cells[place] if place < len(cells) else ""
            if name == self.columns.text:
                row[name] = rows.as_text(cell)
            elif name == self.columns.id:
                row[name] = rows.as_text(cell).strip()
            elif cell != "" or not name.startswith(f"column_{place + 1}"):
                row[name] = rows.plain(cell)
        return rows.to_document(row, source, self.columns)


def filled(cells: Sequence[Any]) -> int:
    return sum(not isinstance(cell, str) or bool(cell.strip()) for cell in cells)


def find_header(top: Sequence[Row], columns: Columns) -> Row | None:
    """Among the first rows that are not empty, the one that names the text column."""
    found: Row | None = None
    above: Row = (0, [])
    for row in top:
        names = [cell.lstrip("\ufeff") for cell in row[1] if isinstance(cell, str)]
        if rows.alike(names, columns.text):
            if rows.alike(names, columns.id) and columns.id != columns.text:
                return found if found and filled(found[1]) > 1 else row
            # Below a row as wide as itself, this is data that happens to say "text".
            is_data = above[0] == row[0] - 1 and filled(above[1]) >= max(filled(row[1]), 2)
            if not is_data:
                found = found or row
        if above[0] != row[0] - 1 or filled(row[1]) >= filled(above[1]):
            above = row
        else:
            above = (row[0], above[1])
    return found


def to_header(row: Row, label: str, columns: Columns) -> Header:
    names = rows.unique_names(row[1])
    example = dict.fromkeys(names, "")
    rows.check_columns(label, columns, example)
    text, identifier = (
        rows.column_in(example, name) or name for name in (columns.text, columns.id)
    )
    return Header(row[0], names, Columns(text, identifier))


def no_header(top: Sequence[Row], label: str, columns: Columns) -> ColumnError:
    """Takes the first row that is as wide as most for the header, to suggest a column."""
    widths = sorted(filled(cells) for _, cells in top)
    start = next(n for n, (_, cells) in enumerate(top) if filled(cells) >= widths[len(top) // 2])
    example = dict.fromkeys(rows.unique_names(top[start][1]), "")
    for _, cells in top[start + 1 :]:
        for name, cell in zip(example, cells, strict=False):
            example[name] += cell[:1000] if isinstance(cell, str) else ""
    return rows.missing_column(label, columns.text, columns, example)


def to_line(cells: Iterable[Any]) -> str:
    """A row on one line. Empty cells keep their place, so that columns can be told apart."""
    texts = [rows.as_text(cell).strip() for cell in cells]
    while texts and not texts[-1]:
        texts.pop()
    return " ".join(CELL_SEPARATOR.join(texts).split())
