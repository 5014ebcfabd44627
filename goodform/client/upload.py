"""A caller's file, as it is sent to an endpoint."""

import os
from pathlib import Path
from typing import BinaryIO, NamedTuple

from goodform.errors import FileError, UsageError, one_line

# No reader takes a larger file, so one is not held in memory only to be refused.
_MOST_BYTES = 128 << 20


class Upload(NamedTuple):
    name: str
    """Its ending helps the endpoint to tell the format. It is without the caller's folders."""
    content: bytes


def upload_of(file: os.PathLike[str] | BinaryIO) -> Upload:
    """An open file is read from where it stands, and left open. Raises FileError."""
    name = _name_of(file)
    try:
        if isinstance(file, os.PathLike):
            with Path(file).open("rb") as opened:
                return Upload(name, _content(opened, name))
        return Upload(name, _content(file, name))
    except (OSError, ValueError) as cause:
        raise FileError(f"{name} can't be read: {one_line(cause)}") from None


def _name_of(file: os.PathLike[str] | BinaryIO) -> str:
    path = file if isinstance(file, os.PathLike) else getattr(file, "name", None)
    # A file in memory has no name, and one that was opened by its descriptor has a number.
    if not isinstance(path, str | bytes | os.PathLike):
        return "upload"
    return Path(os.fsencode(path).decode(errors="replace")).name or "upload"


def _content(file: BinaryIO, name: str) -> bytes:
    if not isinstance(file.read(0), bytes):
        raise UsageError(f"open {name} in binary mode, or pass its text")
    content = bytearray()
    # A pipe or a socket may give less than was asked for.
    while block := file.read(1 << 20):
        content += block
        if len(content) > _MOST_BYTES:
            raise FileError(f"{name} is over {_MOST_BYTES >> 20} MiB")
    return bytes(content)
