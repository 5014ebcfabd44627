"""Reads spreadsheets. A child process unpacks the sheets to disk, from where they are streamed."""

import contextlib
import itertools
import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any

from goodform.documents.document import Document
from goodform.documents.readers import formats, html, isolation, limits, rows, table
from goodform.documents.readers.content import FileContent
from goodform.documents.readers.decoding import TextDecoder
from goodform.documents.readers.file_text import FileText
from goodform.documents.readers.limits import UnreadableError
from goodform.documents.readers.office import sheet_document, sheet_values
from goodform.documents.readers.options import Columns
from goodform.documents.readers.rows import PendingDocument
from goodform.temporary_space import temporary_space

_BATCH_ROWS = 1000

_Grids = Iterator[tuple[str, Iterable[table.Row]]]
"""Each sheet's name and rows."""


@dataclass(frozen=True)
class _UnpackedSheet:
    """A sheet whose rows lie pickled, in batches, in a temporary file."""

    name: str
    top: list[table.Row]
    batch_offsets: list[int]

    def rows(self, file: IO[bytes]) -> Iterator[table.Row]:
        for offset in self.batch_offsets:
            file.seek(offset)
            yield from pickle.load(file)


def read(content: FileContent, label: str, columns: Columns) -> Iterator[PendingDocument]:
    with _open(content) as (sheets, file):
        headers = []
        for sheet in sheets:
            if row := table.find_header(sheet.top, columns):
                sheet_label = f"{label}:{sheet.name}" if len(sheets) > 1 else label
                headers.append((sheet, sheet_label, table.to_header(row, sheet_label, columns)))
        if sheets and not headers:
            raise table.no_header(max((sheet.top for sheet in sheets), key=len), label, columns)
        for sheet, sheet_label, header in headers:
            for number, cells in sheet.rows(file):
                if number > header.row_number and not header.is_repeated_by(cells):
                    yield partial(_to_document, header, cells, f"{sheet_label}:{number}")


def _to_document(header: table.TableHeader, cells: Sequence[Any], source: str) -> Document:
    texts = [cell for cell in cells if isinstance(cell, str)]
    if sum(map(len, texts)) > limits.ROW_CHARACTERS:
        return rows.long_row(source, max(texts, key=len))
    return header.to_document(cells, source)


def read_whole(content: FileContent) -> FileText:
    """A spreadsheet that is itself the document, such as an invoice."""
    is_html = formats.is_html(content)
    with content.on_disk(limits.WORKBOOK_BYTES) as book:
        if is_html:
            return isolation.call(_whole_web_page, Path(book.name), content.decoder)
        return isolation.call(_whole_book, Path(book.name))


@contextlib.contextmanager
def _open(content: FileContent) -> Iterator[tuple[list[_UnpackedSheet], IO[bytes]]]:
    # Many systems export an HTML table under the name of a spreadsheet.
    parser = partial(_web_grids, decoder=content.decoder) if formats.is_html(content) else _grids
    with temporary_space(), tempfile.NamedTemporaryFile(prefix="goodform-") as unpacked:
        with content.on_disk(limits.WORKBOOK_BYTES) as book:
            sheets = isolation.call(_unpack, parser, Path(book.name), Path(unpacked.name))
        file = Path(unpacked.name).open("rb")  # noqa: SIM115
    # It has no name by now, so a killed job leaves nothing behind.
    with file:
        yield sheets, file


def _unpack(parser: Callable[[Path], _Grids], book: Path, target: Path) -> list[_UnpackedSheet]:
    sheets = []
    with target.open("wb") as file:
        for name, grid in parser(book):
            found = (row for row in grid if table.filled(row[1]))
            top: list[table.Row] = []
            offsets = []
            while batch := list(itertools.islice(found, _BATCH_ROWS)):
                if not top:
                    top.extend(batch[: table.HEADER_SEARCH_ROWS])
                offsets.append(file.tell())
                pickle.dump(batch, file)
            if top:
                sheets.append(_UnpackedSheet(name, top, offsets))
    return sheets


def _grids(book: Path) -> _Grids:
    with book.open("rb") as file:
        for sheet in sheet_values.read(file):
            yield sheet.name, sheet.rows()


def _web_grids(page: Path, decoder: TextDecoder) -> _Grids:
    tables = html.tables(page.read_bytes(), decoder)
    if not tables:
        raise UnreadableError("unsupported_format", "it is a web page that has no table")
    return ((f"Table {number}", enumerate(grid, 1)) for number, grid in enumerate(tables, 1))


def _whole_web_page(page: Path, decoder: TextDecoder) -> FileText:
    # An invoice's number and address stand outside its table.
    return html.read(page.read_bytes(), decoder)


def _whole_book(book: Path) -> FileText:
    with book.open("rb") as file:
        return sheet_document.read(file)
