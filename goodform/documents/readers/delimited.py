"""Reads CSV and TSV. The separator is the one under which the header has the text column."""

import itertools
import re
from collections.abc import Iterator
from functools import partial

from goodform.documents.readers import limits, rows, table
from goodform.documents.readers.content import FileContent
from goodform.documents.readers.csv_records import LongRow, parse_records
from goodform.documents.readers.decoding import SURROGATE, TextDecoder
from goodform.documents.readers.limits import UnreadableError
from goodform.documents.readers.lines import LongLine, split_lines
from goodform.documents.readers.options import Columns
from goodform.documents.readers.rows import PendingDocument

_SEPARATORS = ",;\t|\x01\x1f^~"
# The first wins a tie, and a file with semicolons often has a decimal comma in every row.
_WHOLE_FILE_SEPARATORS = "\t\x01\x1f;|,^~"
_EXCEL_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t ]*', re.IGNORECASE)
_TOP_LINES = 1000
_TOP_CHARACTERS = 1 << 20


def _top_lines(content: FileContent) -> list[str]:
    top: list[str] = []
    size = 0
    try:
        for line in _lines(content):
            top.append(line)
            size += len(line)
            mostly_blank = size <= 2 * len(top)
            most_lines = 100 * _TOP_LINES if mostly_blank else _TOP_LINES
            if len(top) >= most_lines or size > _TOP_CHARACTERS:
                break
    except UnreadableError:
        if not top:
            raise
    return top


def _lines(content: FileContent) -> Iterator[str]:
    return split_lines(content.text_blocks(), any_ending=True)


def _declared_separator(lines: list[str]) -> str | None:
    declared = _EXCEL_SEP_LINE.fullmatch(lines[0]) if lines else None
    return declared[1] if declared and declared[1] != '"' else None


def _choose_separator(lines: list[str], columns: Columns) -> tuple[str, list[table.Row]]:
    """Also returns the top rows. `csv.Sniffer` would cut a lone column of prose at its commas."""
    separators = _SEPARATORS
    if declared := _declared_separator(lines):
        separators = declared
        lines = ["", *lines[1:]]
    tops = {separator: _top_rows(lines, separator) for separator in separators}
    best = max(tops, key=lambda separator: _fit(tops[separator], columns))
    return best, tops[best]


def _top_rows(lines: list[str], separator: str) -> list[table.Row]:
    records = parse_records(lambda: lines, separator, spaced=True)
    top = itertools.islice(records, table.HEADER_SEARCH_ROWS)
    return [(number, cells) for number, cells in top if isinstance(cells, list)]


def _fit(top: list[table.Row], columns: Columns) -> tuple[int, int]:
    """The width of the header, if there is one, and then how many rows share a width."""
    header = table.find_header(top, columns)
    widths = [len(cells) for _, cells in top if len(cells) > 1]
    return len(header[1]) if header else 0, max(map(widths.count, widths), default=0)


def has_header(content: FileContent, columns: Columns) -> bool:
    """Whether a file that has no telling name is a table rather than prose."""
    _, top = _choose_separator(_top_lines(content), columns)
    if header := table.find_header(top, columns):
        header_number, names = header
        below = [len(cells) for number, cells in top if number > header_number]
        return len(names) > 1 and 2 * below.count(len(names)) >= len(below)
    widths = {len(cells) for _, cells in top}
    if len(top) < 2 or len(widths) > 1 or widths == {1}:
        return False
    return all(re.fullmatch(r"\w+", cell) for cell in top[0][1])


def read(content: FileContent, label: str, columns: Columns) -> Iterator[PendingDocument]:
    lines = _top_lines(content)
    separator, top = _choose_separator(lines, columns)
    if not top:
        if any(line.count('"') % 2 or type(line) is LongLine for line in lines):
            raise UnreadableError("corrupt_file", "its header has an unclosed quote or is too long")
        return
    row = table.find_header(top, columns)
    if row is None:
        raise table.no_header(top, label, columns)
    header = table.to_header(row, label, columns)
    width = len(header.names)
    if width == 1:
        # Writers don't quote the commas in a lone column if their separator is another.
        separator = "\x1f"
    lines_above = header.row_number - 1
    sample = [line for line in lines[lines_above:] if line][:2]
    spaced = width > 1 and all(line.count(f"{separator} ") >= width - 1 for line in sample)

    def from_header() -> Iterator[str]:
        return itertools.islice(_lines(content), lines_above, None)

    records = parse_records(from_header, separator, width, spaced=spaced)
    for number, cells in itertools.islice(records, 1, None):
        source = f"{label}:{number + lines_above}"
        if isinstance(cells, LongRow) and cells.line_count > 1:
            last = number + lines_above + cells.line_count - 1
            limit = f"{limits.ROW_CHARACTERS:,} characters"
            reason = f"the row, whose quotes end on line {last}, is over the limit of {limit}"
            yield partial(rows.failed_row, source, str(cells), "too_large", reason)
        elif isinstance(cells, LongLine):
            yield partial(rows.long_row, source, cells)
        elif isinstance(cells, str):
            reason = "the row has a quote that is not closed, or not doubled"
            yield partial(rows.failed_row, source, cells, "malformed_row", reason)
        elif problem := _problem(cells, separator, width, content.decoder):
            yield partial(rows.failed_row, source, separator.join(cells), "malformed_row", problem)
        elif not header.is_repeated_by(cells):
            yield partial(header.to_document, cells, source)


def to_lines(text: str) -> Iterator[str]:
    """A file that is one document, as a line for each row. It need not have a header."""
    given = list(split_lines([text], any_ending=True))
    separators = _WHOLE_FILE_SEPARATORS
    if declared := _declared_separator(given):
        separators = declared
        del given[0]

    def rows_split(separator: str) -> int:
        return sum(len(cells) > 1 for _, cells in _top_rows(given[:_TOP_LINES], separator))

    for number, cells in parse_records(lambda: given, max(separators, key=rows_split), spaced=True):
        if isinstance(cells, LongLine):
            reason = f"line {number} is over the limit of {limits.ROW_CHARACTERS:,} characters"
            raise UnreadableError("too_large", reason)
        yield cells if isinstance(cells, str) else table.to_line(cells)


def _problem(cells: list[str], separator: str, width: int, decoder: TextDecoder) -> str | None:
    text = "".join(cells)
    if not text.isascii() and SURROGATE.search(text):
        return f"the row {decoder.mismatch}"
    if len(cells) > width and "".join(cells[width:]).strip():
        return f"the row has more cells than the header; quote text that holds {separator!r}"
    return None
