"""Builds the spreadsheets that no library of ours writes, with the least that a reader needs.

Each takes sheets by name, as rows of text, numbers and None.
"""

import io
import struct
import zipfile
from xml.sax.saxutils import escape

_SECTOR = 512
_END, _FREE = -2, -1


def zipped(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def ods(**sheets):
    def cell(value):
        if value is None:
            return "<table:table-cell/>"
        if isinstance(value, str):
            lines = "".join(f"<text:p>{escape(line)}</text:p>" for line in value.split("\n"))
            return f'<table:table-cell office:value-type="string">{lines}</table:table-cell>'
        return f'<table:table-cell office:value-type="float" office:value="{value}"/>'

    def table(name, grid):
        rows = (
            f"<table:table-row>{''.join(map(cell, row or [None]))}</table:table-row>"
            for row in grid
        )
        # LibreOffice spells out the empty rest of a sheet that has any formatting.
        rest = (
            '<table:table-row table:number-rows-repeated="1048000">'
            '<table:table-cell table:number-columns-repeated="16384"/></table:table-row>'
        )
        return f'<table:table table:name="{name}">{"".join(rows)}{rest}</table:table>'

    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text", "manifest")
    )
    tables = "".join(table(name, grid) for name, grid in sheets.items())
    body = f"<office:body><office:spreadsheet>{tables}</office:spreadsheet></office:body>"
    return zipped(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": f"<manifest:manifest {spaces}></manifest:manifest>",
            "content.xml": f"<office:document-content {spaces}>{body}</office:document-content>",
        }
    )


def xlsb(**sheets):
    def record(kind, body=b""):
        return _varint(kind) + _varint(len(body)) + body

    def sheet(grid):
        size = record(0x94, struct.pack("<4I", 0, len(grid) - 1, 0, max(map(len, grid)) - 1))
        cells = b""
        for row, column, value in _cells(grid):
            cells += record(0, struct.pack("<I21x", row))
            at = struct.pack("<II", column, 0)
            if isinstance(value, str):
                cells += record(6, at + _text("<I", value))
            else:
                cells += record(5, at + struct.pack("<d", value))
        return record(0x81) + size + record(0x91) + cells + record(0x92) + record(0x82)

    members, listed, links = {}, b"", ""
    for n, (name, grid) in enumerate(sheets.items(), 1):
        members[f"xl/worksheets/sheet{n}.bin"] = sheet(grid)
        listed += record(0x9C, struct.pack("<II", 0, n) + _text("<I", f"r{n}") + _text("<I", name))
        links += f'<Relationship Id="r{n}" Target="worksheets/sheet{n}.bin"/>'
    members["xl/workbook.bin"] = record(0x83) + record(0x8F) + listed + record(0x90) + record(0x84)
    members["xl/_rels/workbook.bin.rels"] = f"<Relationships>{links}</Relationships>"
    return zipped(members)


def xls(theme=b"", **sheets):
    """`theme` is a zip, which Excel keeps in a record, and splits over several if it is long."""

    def record(kind, body=b""):
        return struct.pack("<HH", kind, len(body)) + body

    def section(kind, body):
        return record(0x809, struct.pack("<HH12x", 0x600, kind)) + body + record(0x0A)

    def cell(row, column, value):
        at = struct.pack("<HHH", row, column, 0)
        if isinstance(value, str):
            return record(0x204, at + _text("<H", value, b"\1"))
        return record(0x203, at + struct.pack("<d", value))

    bodies = [section(0x10, b"".join(cell(*c) for c in _cells(grid))) for grid in sheets.values()]
    pieces = [theme[at : at + 8000] for at in range(0, len(theme), 8000)]
    themed = b"".join(record(0x87F if n else 0x896, bytes(12) + p) for n, p in enumerate(pieces))

    def head(start):
        listed = b""
        for name, body in zip(sheets, bodies, strict=True):
            listed += record(0x85, struct.pack("<IH", start, 0) + _text("<B", name, b"\1"))
            start += len(body)
        return section(0x05, record(0x42, struct.pack("<H", 1200)) + listed + themed)

    return _compound_file("Workbook", head(len(head(0))) + b"".join(bodies))


def _compound_file(name, stream):
    """A header, a sector that chains the sectors, one that lists the stream, and the stream."""

    def entry(name, kind, child, start, size):
        label = f"{name}\0".encode("utf-16-le")
        fields = label, len(label), kind, 1, _FREE, _FREE, child, start, size
        return struct.pack("<64sHBB3i36xiQ", *fields)

    # A stream under 4,096 bytes would need small sectors of its own.
    count = max(8, -(-len(stream) // _SECTOR))
    header = bytes.fromhex("d0cf11e0a1b11ae1") + struct.pack(
        "<16x5H10x9i", 0x3E, 3, 0xFFFE, 9, 6, 1, 1, 0, 4096, _END, 0, _END, 0, 0
    )
    chain = struct.pack(f"<{count + 2}i", -3, _END, *range(3, count + 2), _END)
    listing = entry("Root Entry", 5, 1, _END, 0) + entry(name, 2, _FREE, 2, count * _SECTOR)
    start = header.ljust(_SECTOR, b"\xff") + chain.ljust(_SECTOR, b"\xff")
    return start + listing.ljust(_SECTOR, b"\0") + stream.ljust(count * _SECTOR, b"\0")


def _cells(grid):
    found = ((r, c, value) for r, row in enumerate(grid) for c, value in enumerate(row))
    return [cell for cell in found if cell[2] is not None]


def _text(length, text, flags=b""):
    units = text.encode("utf-16-le")
    return struct.pack(length, len(units) // 2) + flags + units


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + _varint(number // 128)
