"""Moves the cells of an .ods sheet together if a stray one lies far from the rest.

An .ods gives no addresses. It has runs of empty rows and cells, which are shortened here.
"""

import bisect
import html
import re
from collections.abc import Iterator

from goodform.documents.readers.limits import UnreadableError
from goodform.documents.readers.office.compaction import FREE_AREA, Compaction, UsedLines
from goodform.documents.readers.office.package import Package

_MOST_REPEATS = 20_000_000
# With the prefixes that calamine itself relies on.
_SHEET = re.compile(
    rb'<table:table\s[^>]*?table:name="([^"]*)"[^>]*(?<!/)>.*?</table:table>', re.DOTALL
)
_TAG = re.compile(rb"<table:(table-row|table-cell|covered-table-cell)(\s[^>]*?)?(/?)>")
_REPEATS = re.compile(rb'(number-(?:rows|columns)-repeated=")(\d+)')
_LONG_RUN_OF_ROWS = re.compile(rb'number-rows-repeated="\d{4}')
_LONG_RUN_BEFORE_A_CELL = re.compile(
    rb'columns-repeated="\d{3,}"[^>]*/><table:table-cell[^>]*value'
)


def compact(package: Package) -> Compaction:
    compaction = Compaction()
    content = package.part("content.xml")

    def compacted(sheet: re.Match[bytes]) -> bytes:
        used = _used_lines(sheet[0]) if _has_gap(sheet[0]) else None
        if used is None or used.area <= FREE_AREA:
            return sheet[0]
        compaction.sheets[html.unescape(sheet[1].decode())] = used
        return b"".join(_shortened(sheet[0], used))

    data = _SHEET.sub(compacted, package.archive.read(content.name))
    if compaction.sheets:
        compaction.members[content.name] = [data]
    return compaction


def _has_gap(sheet: bytes) -> bool:
    """A quick look. Long runs after the last value are usual, and cost nothing."""
    last_value = sheet.rfind(b"office:value-type")
    runs = (_LONG_RUN_OF_ROWS.search(sheet, 0, last_value), _LONG_RUN_BEFORE_A_CELL.search(sheet))
    return any(runs)


def _tags(sheet: bytes) -> Iterator[tuple[re.Match[bytes], range, range | None]]:
    """The opening tag of each row and cell, with the rows and a cell's columns that it covers."""
    rows = columns = range(0)
    for tag in _TAG.finditer(sheet):
        found = _REPEATS.search(tag[0])
        repeats = int(found[2]) if found else 1
        if tag[1] == b"table-row":
            rows, columns = range(rows.stop, rows.stop + repeats), range(0)
            yield tag, rows, None
        else:
            columns = range(columns.stop, columns.stop + repeats)
            yield tag, rows, columns


def _used_lines(sheet: bytes) -> UsedLines:
    used_rows: set[int] = set()
    used_columns: set[int] = set()
    for tag, rows, columns in _tags(sheet):
        if columns and (not tag[3] or b"value-type" in tag[0]):
            if len(rows) * len(columns) > _MOST_REPEATS:
                raise UnreadableError("too_large", "it repeats a cell too often")
            used_rows.update(rows)
            used_columns.update(columns)
    return UsedLines(sorted(used_rows), sorted(used_columns))


def _shortened(sheet: bytes, used: UsedLines) -> Iterator[bytes]:
    position = 0
    for tag, rows, columns in _tags(sheet):
        if tag.start() < position:
            continue
        yield sheet[position : tag.start()]
        position = tag.end()
        run, lines = (rows, used.rows) if columns is None else (columns, used.columns)
        if kept := bisect.bisect_left(lines, run.stop) - bisect.bisect_left(lines, run.start):
            yield _REPEATS.sub(rb"\g<1>%d" % kept, tag[0])
        elif not tag[3]:
            # An empty row goes with all its cells.
            end = b"</table:%b>" % tag[1]
            position = sheet.index(end, position) + len(end)
    yield sheet[position:]
