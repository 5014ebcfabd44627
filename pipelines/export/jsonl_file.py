"""JSON Lines, in which every value stays as it is."""

from collections.abc import Iterable
from typing import BinaryIO

from goodform import jsontext
from goodform.pipelines.export.table import ColumnTypes, Notes, TableRow


def write(file: BinaryIO, columns: ColumnTypes, rows: Iterable[TableRow], notes: Notes) -> None:
    for row in rows:
        file.write(f"{jsontext.dumps_line(row.values)}\n".encode())
