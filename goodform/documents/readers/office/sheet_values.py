"""The stored values of a spreadsheet's cells, in any of its formats."""

import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import IO, Any

from goodform.documents.readers import decoding, formats, table
from goodform.documents.readers.limits import UnreadableError
from goodform.documents.readers.office import ods_compaction, xlsx_compaction
from goodform.documents.readers.office.compaction import Compaction, UsedLines
from goodform.documents.readers.office.package import Package


@dataclass(frozen=True)
class Sheet:
    name: str
    grid: list[list[Any]]
    used: UsedLines | None
    """Where the grid's rows and columns lie in the sheet, if it lacks the empty ones."""

    def rows(self) -> Iterator[table.Row]:
        for index, cells in self._filled_rows():
            yield index + 1, self._spread(cells) if self.used else cells

    def cells(self) -> Iterator[tuple[int, int, Any]]:
        """Each filled cell's row and column, counted from 0, and its value."""
        for index, cells in self._filled_rows():
            for column, cell in self._by_column(cells).items():
                yield index, column, cell

    def _filled_rows(self) -> Iterator[tuple[int, list[Any]]]:
        for index, cells in enumerate(self.grid):
            if cells.count("") < len(cells):
                yield self.used.rows[index] if self.used else index, list(map(_value, cells))

    def _by_column(self, cells: Sequence[Any]) -> dict[int, Any]:
        columns = self.used.columns if self.used else range(len(cells))
        placed = zip(columns, cells, strict=False)
        return {at: cell for at, cell in placed if not isinstance(cell, str) or cell.strip()}

    def _spread(self, cells: Sequence[Any]) -> list[Any]:
        by_column = self._by_column(cells)
        return [by_column.get(column, "") for column in range(max(by_column, default=-1) + 1)]


def open_package(file: IO[bytes]) -> Package | None:
    """None for an .xls file, which is no zip, though it may hold one."""
    file.seek(0)
    is_zip = not formats.is_old_office(file.read(8)) and zipfile.is_zipfile(file)
    file.seek(0)
    if is_zip:
        return Package(file)
    formats.check_office_file(file)
    return None


def read(file: IO[bytes]) -> Iterator[Sheet]:
    from python_calamine import CalamineWorkbook, PasswordError, SheetTypeEnum

    package = open_package(file)
    compaction = _compact(package) if package else Compaction()
    with tempfile.TemporaryFile(prefix="goodform-") as compacted:
        if package and compaction.sheets:
            compaction.write(package, compacted)
            file = compacted
        file.seek(0)
        try:
            workbook = CalamineWorkbook.from_filelike(file)
        except PasswordError:
            raise UnreadableError("encrypted", "it is protected by a password") from None
    for sheet in workbook.sheets_metadata:
        if sheet.typ == SheetTypeEnum.WorkSheet:
            grid = workbook.get_sheet_by_name(sheet.name).to_python(skip_empty_area=False)
            yield Sheet(sheet.name, grid, compaction.sheets.get(sheet.name))


def is_ods(package: Package) -> bool:
    return package.find("content.xml") is not None


def _compact(package: Package) -> Compaction:
    return ods_compaction.compact(package) if is_ods(package) else xlsx_compaction.compact(package)


def _value(cell: Any) -> Any:
    if isinstance(cell, str):
        return decoding.normalize(cell)
    # A spreadsheet keeps every number as a float.
    whole = isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**63
    return int(cell) if whole else cell
