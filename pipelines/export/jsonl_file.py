"""JSON Lines, in which every value stays as it is."""

from collections.abc import Iterable
from typing import BinaryIO

from goodform import jsontext
from goodform.pipelines.export.table import Columns, Notes, Row


def write(file: BinaryIO, columns: Columns, rows: Iterable[Row], notes: Notes) -> None:
    for row in rows:
        file.write(f"{jsontext.dumps_line(row.values)}\n".encode())
