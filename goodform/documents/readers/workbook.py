"""Reads spreadsheets. A child process unpacks the sheets to disk, from where they are streamed."""

import contextlib
import itertools
import pickle
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any

from goodform.documents.readers import decoding, formats, html, isolation, limits, table
from goodform.documents.readers.content import Content
from goodform.documents.readers.limits import UnreadableError
from goodform.documents.readers.options import Columns
from goodform.documents.readers.rows import Pending

_BATCH_ROWS = 1000


@dataclass(frozen=True)
class _Sheet:
    name: str
    top: list[table.Row]
    batches: list[int]
    """Where they begin in the unpacked file."""

    def rows(self, file: IO[bytes]) -> Iterator[table.Row]:
        for position in self.batches:
            file.seek(position)
            yield from pickle.load(file)


def read(content: Content, label: str, columns: Columns) -> Iterator[Pending]:
    with _open(content) as (sheets, file):
        headers = []
        for sheet in sheets:
            if row := table.find_header(sheet.top, columns):
                where = f"{label}:{sheet.name}" if len(sheets) > 1 else label
                headers.append((sheet, where, table.to_header(row, where, columns)))
        if sheets and not headers:
            raise table.no_header(max((sheet.top for sheet in sheets), key=len), label, columns)
        for sheet, where, header in headers:
            for number, cells in sheet.rows(file):
                if number > header.number and not header.is_repeated_by(cells):
                    yield partial(header.to_document, cells, f"{where}:{number}")


def lines(content: Content) -> Iterator[str]:
    with _open(content) as (sheets, file):
        for sheet in sheets:
            if len(sheets) > 1:
                yield f"\n{sheet.name}"
            yield from (table.to_line(cells) for _, cells in sheet.rows(file))


@contextlib.contextmanager
def _open(content: Content) -> Iterator[tuple[list[_Sheet], IO[bytes]]]:
    # Many systems export an HTML table under the name of a spreadsheet.
    parser = _web_grids if formats.is_html(content.head) else _grids
    with tempfile.NamedTemporaryFile(prefix="goodform-") as named:
        with content.on_disk(limits.WORKBOOK_BYTES) as book:
            sheets = isolation.call(_unpack, parser, Path(book.name), Path(named.name))
        file = Path(named.name).open("rb")  # noqa: SIM115
    # It has no name by now, so a killed job leaves nothing behind.
    with file:
        yield sheets, file


def _unpack(parser: Any, book: Path, target: Path) -> list[_Sheet]:
    sheets = []
    with target.open("wb") as file:
        for name, grid in parser(book):
            found = ((n, cells) for n, cells in enumerate(grid, 1) if table.filled(cells))
            top: list[table.Row] = []
            batches = []
            while batch := list(itertools.islice(found, _BATCH_ROWS)):
                top = top or batch[: table.HEADER_SEARCH_ROWS]
                batches.append(file.tell())
                pickle.dump(batch, file)
            if top:
                sheets.append(_Sheet(name, top, batches))
    return sheets


def _grids(book: Path) -> Iterator[tuple[str, Iterable[list[Any]]]]:
    from python_calamine import CalamineWorkbook, PasswordError, SheetTypeEnum

    with book.open("rb") as file:
        formats.check_office_file(file)
        try:
            workbook = CalamineWorkbook.from_filelike(file)
        except PasswordError:
            raise UnreadableError("encrypted", "it is protected by a password") from None
    for sheet in workbook.sheets_metadata:
        if sheet.typ == SheetTypeEnum.WorkSheet:
            grid = workbook.get_sheet_by_name(sheet.name).to_python(skip_empty_area=False)
            yield sheet.name, (list(map(_cell, cells)) for cells in grid)


def _cell(cell: Any) -> Any:
    if isinstance(cell, str):
        return decoding.tidy(cell)
    # A spreadsheet keeps every number as a float.
    whole = isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**63
    return int(cell) if whole else cell


def _web_grids(page: Path) -> Iterator[tuple[str, Iterable[list[Any]]]]:
    if not (tables := html.tables(page.read_bytes())):
        raise UnreadableError("unsupported_format", "it is a web page that has no table")
    return ((f"Table {number}", grid) for number, grid in enumerate(tables, 1))
