"""CSV in UTF-8, safe to open in a spreadsheet."""

import codecs
import csv
import re
from collections.abc import Iterable
from decimal import Decimal
from typing import BinaryIO

from goodform.pipelines.export.cells import Cell, flatten
from goodform.pipelines.export.table import ColumnTypes, Notes, TableRow

# Text that already has apostrophes there gets one more, so that the guard can be undone.
_FORMULA = re.compile(r"'*([\t\r\n]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20])")
_GUARDED = "text that a spreadsheet would take for a formula got a leading apostrophe"


def write(file: BinaryIO, columns: ColumnTypes, rows: Iterable[TableRow], notes: Notes) -> None:
    flat = flatten(columns)
    lines = csv.writer(codecs.getwriter("utf-8")(file))
    lines.writerow(_text(column.header, None, notes) for column in flat)
    for row in rows:
        lines.writerow(
            [_text(column.cell(row), column.column_type.decimal_places, notes) for column in flat]
        )


def _text(cell: Cell, decimal_places: int | None, notes: Notes) -> str:
    match cell:
        case None:
            return ""
        case bool():
            return "true" if cell else "false"
        case Decimal():
            if decimal_places:
                padded = f"{cell:.{decimal_places}f}"
                if Decimal(padded) == cell:
                    return padded
            return f"{cell:f}"
        case str() if _FORMULA.match(cell):
            notes[_GUARDED] += 1
            return f"'{cell}"
    return str(cell)
