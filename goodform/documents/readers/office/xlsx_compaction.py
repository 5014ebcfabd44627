"""Moves the cells of an .xlsx sheet together if a stray one lies far from the rest."""

import re
from collections.abc import Iterator

from goodform.documents.readers.office.compaction import FREE_AREA, Compaction, UsedLines
from goodform.documents.readers.office.package import Package, Part

# A cell takes some 30 bytes of XML, so this allows two empty cells for each filled one.
_BYTES_PER_PLACE = 10
_BLOCK_BYTES = 1 << 20
_DIMENSION = re.compile(rb"dimension ref=[\"'][A-Z]+\d+:([A-Z]+)(\d+)")
# A cell that closes at once has only a style, and calamine ignores it.
_CELL = re.compile(rb"(<(?:\w+:)?c(?=[\s>])(?:[^>]*?\sr=[\"']([A-Z]+)(\d+))?)([^>]*(?<!/)>)")


def worksheets(package: Package) -> dict[str, Part]:
    """By name. Empty for a zip that is not an .xlsx, such as an .xlsb."""
    book = package.find("xl/workbook.xml")
    if book is None:
        return {}
    entries = book.xml.iterfind("sheets/sheet")
    parts = {entry.get("name", ""): book.target(entry.get("r:id")) for entry in entries}
    return {name: part for name, part in parts.items() if part}


def compact(package: Package) -> Compaction:
    compaction = Compaction()
    for name, sheet in worksheets(package).items():
        if used := _used_lines(sheet):
            compaction.sheets[name] = used
            compaction.members[sheet.name] = _compacted(sheet, used)
    return compaction


def column_index(letters: str) -> int:
    number = 0
    for letter in letters:
        number = number * 26 + ord(letter) - ord("A") + 1
    return number - 1


def _column_letters(index: int) -> str:
    rest, last = divmod(index, 26)
    return (_column_letters(rest - 1) if rest else "") + chr(ord("A") + last)


def _used_lines(sheet: Part) -> UsedLines | None:
    """None if the sheet is dense enough as it is."""
    size = sheet.package.archive.getinfo(sheet.name).file_size
    largest_area = max(FREE_AREA, size // _BYTES_PER_PLACE)
    with sheet.open() as file:
        declared = _DIMENSION.search(file.read(4096))
    # Most sheets say how far they reach, which spares a large one this search.
    if declared and size > _BLOCK_BYTES:
        area = (column_index(declared[1].decode()) + 1) * int(declared[2])
        if area <= largest_area:
            return None
    rows, columns = set(), set()
    for block in _blocks(sheet):
        for _, column, row, _ in _CELL.findall(block):
            if not column:
                # A cell without an address follows the one before it, so none can be moved.
                return None
            rows.add(row)
            columns.add(column)
    used = UsedLines(
        sorted({int(row) - 1 for row in rows}),
        sorted(column_index(column.decode()) for column in columns),
    )
    return used if used.area > largest_area else None


def _compacted(sheet: Part, used: UsedLines) -> Iterator[bytes]:
    rows = {old + 1: b"%d" % new for new, old in enumerate(used.rows, 1)}
    columns = {
        _column_letters(old).encode(): _column_letters(new).encode()
        for new, old in enumerate(used.columns)
    }

    def moved(cell: re.Match[bytes]) -> bytes:
        start = cell[1].removesuffix(cell[2] + cell[3])
        return start + columns[cell[2]] + rows[int(cell[3])] + cell[4]

    return (_CELL.sub(moved, block) for block in _blocks(sheet))


def _blocks(sheet: Part) -> Iterator[bytes]:
    """No tag is split between two of them."""
    rest = b""
    with sheet.open() as file:
        while block := file.read(_BLOCK_BYTES):
            whole, bracket, start = block.rpartition(b">")
            if bracket:
                yield rest + whole + bracket
                rest = b""
            rest += start
    yield rest
