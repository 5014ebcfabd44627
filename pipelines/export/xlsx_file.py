"""Excel workbooks, written a row at a time."""

import re
import tempfile
from collections.abc import Callable, Iterable
from datetime import date
from decimal import Decimal
from typing import Any, BinaryIO

import xlsxwriter
from xlsxwriter.exceptions import FileCreateError

from goodform.errors import InputError
from goodform.pipelines.export.cells import Cell, FlatColumn, flatten
from goodform.pipelines.export.column_types import ColumnKind, ColumnType
from goodform.pipelines.export.table import ColumnTypes, Notes, TableRow
from goodform.temporary_space import temporary_space

SHEET_ROWS = 1_048_575
"""Below the header."""

_MAX_COLUMNS = 16_384
_MAX_CHARACTERS = 32_767
_MAX_DIGITS = 15
_MAX_EXPONENT = 307
# Excel takes 1900 for a leap year, so programs disagree about the days before this one.
_FIRST_DATE = date(1900, 3, 1)
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]")


def write(file: BinaryIO, columns: ColumnTypes, rows: Iterable[TableRow], notes: Notes) -> None:
    flat = flatten(columns)
    if len(flat) > _MAX_COLUMNS:
        raise InputError(f"xlsx holds {_MAX_COLUMNS:,} columns, and the schema has {len(flat):,}")
    output = _ZipOutput(file)
    try:
        with temporary_space(), tempfile.TemporaryDirectory(prefix="goodform-") as scratch:
            options = {"constant_memory": True, "tmpdir": scratch, "use_zip64": True}
            try:
                with xlsxwriter.Workbook(output, options) as book:
                    _fill(book, flat, rows, notes)
            except FileCreateError as cause:
                raise cause.args[0] from None
    finally:
        output.detach()
    if output.error:
        raise output.error


class _ZipOutput:
    """Keeps the file's first error for later, and drops what is written after it.

    After an error xlsxwriter leaves its zip file open. That writes again when it is collected,
    and Python would print the second error with a traceback.
    """

    def __init__(self, file: BinaryIO) -> None:
        self.error: OSError | None = None
        self._file: BinaryIO | None = file
        self._position = 0

    def detach(self) -> None:
        self._file = None

    def write(self, data: bytes) -> int:
        self._attempt(lambda file: file.write(data))
        self._position += len(data)
        return len(data)

    def seek(self, position: int) -> None:
        self._attempt(lambda file: file.seek(position))
        self._position = position

    def tell(self) -> int:
        return self._position

    def flush(self) -> None:
        self._attempt(lambda file: file.flush())

    def _attempt(self, action: Callable[[BinaryIO], object]) -> None:
        if self._file and not self.error:
            try:
                action(self._file)
            except OSError as cause:
                self.error = cause


def _fill(book: Any, flat: list[FlatColumn], rows: Iterable[TableRow], notes: Notes) -> None:
    styles = [
        book.add_format({"num_format": _number_format(column.column_type)}) for column in flat
    ]
    sheet = _add_sheet(book, flat, notes)
    line = 0
    for row in rows:
        if line == SHEET_ROWS:
            sheet = _add_sheet(book, flat, notes)
            line = 0
            notes[f"a sheet was full at {SHEET_ROWS:,} rows, and the rest went on the next"] += 1
        line += 1
        for index, column in enumerate(flat):
            match cell := _storable(column.cell(row), notes):
                case bool():
                    sheet.write_boolean(line, index, cell)
                case Decimal():
                    sheet.write_number(line, index, cell, styles[index])
                case date():
                    sheet.write_datetime(line, index, cell, styles[index])
                case str():
                    _check_text(cell, row.source, column, notes)
                    # Unlike `write`, this never makes a formula or a link.
                    sheet.write_string(line, index, cell)


def _add_sheet(book: Any, flat: list[FlatColumn], notes: Notes) -> Any:
    number = len(book.worksheets()) + 1
    sheet = book.add_worksheet("records" if number == 1 else f"records {number}")
    sheet.freeze_panes(1, 0)
    bold = book.add_format({"bold": True})
    for index, column in enumerate(flat):
        _check_text(column.header, "the header", column, notes)
        sheet.set_column(index, index, min(max(len(column.header) + 2, 16), 40))
        sheet.write_string(0, index, column.header, bold)
    return sheet


def _number_format(column_type: ColumnType) -> str:
    if column_type.decimal_places:
        return "0." + "0" * column_type.decimal_places
    return {ColumnKind.DATE: "yyyy-mm-dd", ColumnKind.INTEGER: "0"}.get(column_type.kind, "General")


def _storable(cell: Cell, notes: Notes) -> Cell:
    if isinstance(cell, Decimal):
        digits = "".join(map(str, cell.as_tuple().digits)).rstrip("0")
        if len(digits) > _MAX_DIGITS or abs(cell.adjusted()) > _MAX_EXPONENT:
            notes[f"numbers that Excel would round to {_MAX_DIGITS} digits are text"] += 1
            return f"{cell:f}"
    elif isinstance(cell, date) and cell < _FIRST_DATE:
        notes["dates before March 1900, which Excel lacks, are text"] += 1
        return cell.isoformat()
    return cell


def _check_text(text: str, source: str, column: FlatColumn, notes: Notes) -> None:
    # Excel counts in UTF-16, in which an emoji is two characters.
    if (length := len(text.encode("utf-16-le")) // 2) > _MAX_CHARACTERS:
        raise InputError(
            f"{source}: {column.header[:80]} has {length:,} characters, and an xlsx cell holds "
            f"{_MAX_CHARACTERS:,}; export to CSV, Parquet or JSON Lines"
        )
    if _CONTROL.search(text):
        notes["control characters are stored as _xHHHH_, which Excel reads back"] += 1
