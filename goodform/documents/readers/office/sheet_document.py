"""A spreadsheet that is itself the document: its sheets as shown, and then its pictures."""

import re
from collections import defaultdict
from typing import IO, Any

from goodform.documents.readers import limits, rows
from goodform.documents.readers.file_text import FileText
from goodform.documents.readers.office import (
    markup,
    number_formats,
    ods_text,
    sheet_text,
    sheet_values,
    xlsx_compaction,
    xlsx_display,
)
from goodform.documents.readers.office.markup import Pictures
from goodform.documents.readers.office.sheet_values import Sheet
from goodform.documents.readers.office.xlsx_display import SheetDisplay

_IMAGE_START = re.compile(rb"\x89PNG\r\n\x1a\n|\xff\xd8\xff[\xe0\xe1]..(?:JFIF|Exif)", re.DOTALL)


def read(file: IO[bytes]) -> FileText:
    package = sheet_values.open_package(file)
    if package and sheet_values.is_ods(package):
        return ods_text.read(package)
    parts = xlsx_compaction.worksheets(package) if package else {}
    codes = xlsx_display.format_codes(package) if package else {}
    sheets = {}
    margins = []
    for sheet in sheet_values.read(file):
        part = parts.get(sheet.name)
        display = xlsx_display.read_sheet(part, codes) if part else SheetDisplay()
        sheets[sheet.name] = _shown_rows(sheet, display)
        margins += display.margins
    blocks = [*sheet_text.to_blocks(sheets), *markup.without_repeats(margins)]
    pictures = Pictures()
    if package:
        blocks.append("\n".join(xlsx_display.comments(package)))
        blocks += xlsx_display.drawings(package, pictures)
    else:
        # An .xls file cuts its pictures into records, so they are only counted.
        file.seek(0)
        blocks += [pictures.unread() for _ in _IMAGE_START.finditer(file.read())]
    return pictures.to_file_text(blocks)


def _shown_rows(sheet: Sheet, display: SheetDisplay) -> list[dict[int, str]]:
    shown: defaultdict[int, dict[int, str]] = defaultdict(dict)
    for (row, column), text in display.without_value.items():
        shown[row][column] = text
    length = 0
    for row, column, value in sheet.cells():
        shown[row][column] = _shown(value, display.formats.get((row, column), ""))
        length += len(shown[row][column])
        limits.check_text_length(length)
    return [shown[row] for row in sorted(shown)]


def _shown(value: Any, code: str) -> str:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return number_formats.shown(value, code)
    return markup.without_controls(rows.as_text(value))
