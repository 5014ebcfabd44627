"""Builds Outlook .msg files, as [MS-OXMSG] and [MS-CFB] describe them."""

import datetime
import struct

from oxmsg.domain import constants as tags

_SECTOR = 512
_MINI_SECTOR = 64
_MINI_LIMIT = 4096
_FREE, _END, _TABLE = -1, -2, -3


class Narrow(bytes):
    """A string in a code page, as Outlook wrote before Unicode."""


def message(attachments=(), recipients=(), header_bytes=32, **properties):
    """A storage. Properties go by their names, such as `subject` for PID_SUBJECT."""
    storage = _storage(header_bytes, properties)
    for kind, items in (("attach", attachments), ("recip", recipients)):
        storage |= {f"__{kind}_version1.0_#{n:08X}": item for n, item in enumerate(items)}
    return storage


def msg(*arguments, **properties):
    return compound_file(message(*arguments, **properties))


def part(**properties):
    return _storage(8, properties)


def attachment(name, data, **properties):
    return part(attach_method=1, attach_long_filename=name, attach_data_binary=data, **properties)


def attached_message(*arguments, **properties):
    inner = message(*arguments, header_bytes=24, **properties)
    return part(attach_method=5) | {"__substg1.0_3701000D": inner}


def _storage(header_bytes, properties):
    storage = {}
    listed = bytes(header_bytes)
    for name, value in properties.items():
        tag = getattr(tags, f"PID_{name.upper()}")
        if isinstance(value, datetime.datetime):
            start = datetime.datetime(1601, 1, 1, tzinfo=datetime.UTC)
            kind, number = 0x40, int((value - start).total_seconds()) * 10**7
        elif isinstance(value, int):
            kind, number = 0x03, value
        else:
            kind = {str: 0x1F, Narrow: 0x1E, bytes: 0x102}[type(value)]
            data = value.encode("utf-16-le") if isinstance(value, str) else bytes(value)
            storage[f"__substg1.0_{tag:04X}{kind:04X}"] = data
            number = len(data)
        listed += struct.pack("<HHIQ", kind, tag, 6, number)
    return storage | {"__properties_version1.0": listed}


class _Sectors:
    def __init__(self, size):
        self.size, self.data, self.chain = size, b"", []

    def add(self, data):
        """Returns its first sector."""
        if not data:
            return _END
        start, count = len(self.chain), -(-len(data) // self.size)
        self.chain += [*range(start + 1, start + count), _END]
        self.data += data.ljust(count * self.size, b"\0")
        return start

    def table(self):
        padded = self.chain + [_FREE] * (-len(self.chain) % (_SECTOR // 4))
        return struct.pack(f"<{len(padded)}i", *padded)


def compound_file(root):
    """Of a tree of dictionaries, whose leaves are bytes."""
    large, small = _Sectors(_SECTOR), _Sectors(_MINI_SECTOR)
    entries = [None]

    def entry(name, kind, sibling, child, start, size):
        label = f"{name}\0".encode("utf-16-le")
        fields = label, len(label), kind, 1, _FREE, sibling, child, start, size
        return struct.pack("<64sHBB3i36xiQ", *fields)

    def add_children(storage):
        sibling = _FREE
        for name in sorted(storage, key=lambda name: (len(name), name.upper()), reverse=True):
            value = storage[name]
            if isinstance(value, dict):
                child = add_children(value)
                entries.append(entry(name, 1, sibling, child, 0, 0))
            else:
                start = (small if len(value) < _MINI_LIMIT else large).add(value)
                entries.append(entry(name, 2, sibling, _FREE, start, len(value)))
            sibling = len(entries) - 1
        return sibling

    child = add_children(root)
    entries[0] = entry("Root Entry", 5, _FREE, child, large.add(small.data), len(small.data))
    mini_table = small.table()
    mini_table_start = large.add(mini_table)
    directory_start = large.add(b"".join(entries))
    first = len(large.chain)
    count = -(-first // (_SECTOR // 4 - 1))
    large.chain += [_TABLE] * count
    numbers = count, directory_start, 0, _MINI_LIMIT, mini_table_start, len(mini_table) // _SECTOR
    header = bytes.fromhex("d0cf11e0a1b11ae1") + struct.pack(
        f"<16x5H10x8i{count}i",
        *(0x3E, 3, 0xFFFE, 9, 6, *numbers, _END, 0, *range(first, first + count)),
    )
    return header.ljust(_SECTOR, b"\xff") + large.data + large.table()
