"""Lists the files in a zip archive, and unpacks one at a time, never under its own name."""

import contextlib
import lzma
import re
import stat
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO, cast

from goodform.documents.readers import limits
from goodform.documents.readers.content import FileContent
from goodform.documents.readers.decoding import TextDecoder
from goodform.documents.readers.limits import UnreadableError, too_large
from goodform.errors import one_line
from goodform.temporary_space import temporary_space

CLUTTER = re.compile(
    r"(^|/)(\.|~\$|__MACOSX/|_temporary/|(_SUCCESS|_(common_)?metadata|Thumbs\.db|desktop\.ini)$)"
)
"""What Spark, Office and file managers leave beside data, in a folder or in an archive."""

_ENCRYPTED_FLAG = 0x1
_UTF8_FLAG = 0x800
_BLOCK_BYTES = 1 << 18
_IN_MEMORY_BYTES = 8 << 20
_DAMAGE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, ValueError)


@dataclass(frozen=True)
class Member:
    """A file in an archive that is open."""

    archive: zipfile.ZipFile
    entry: zipfile.ZipInfo
    name: str
    is_over_limit: bool
    """Whether it would take the archive past its limit on unpacked size."""
    unpacked_limit: int
    """Its share of that limit, for what is packed within it in turn."""

    @contextlib.contextmanager
    def unpacked(self, decoder: TextDecoder, limit: int) -> Iterator[FileContent]:
        """Raises UnreadableError, also if the member is larger than `limit`."""
        self._check(limit)
        with (
            temporary_space(),
            tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES, prefix="goodform-") as file,
        ):
            # Not `writelines`, which would move to disk only after the last block.
            for block in self._blocks():
                file.write(block)
            # A parser would take a full disk for damage.
            file.flush()
            yield FileContent(cast(BinaryIO, file), decoder, self.unpacked_limit)

    def _check(self, limit: int) -> None:
        if self.entry.flag_bits & _ENCRYPTED_FLAG:
            raise UnreadableError("encrypted", "it is protected by a password")
        if stat.S_ISLNK(self.entry.external_attr >> 16):
            raise UnreadableError("unsupported_format", "it is only a link to another file")
        if self.entry.file_size > limit:
            raise too_large("its unpacked size", limit)
        if self.is_over_limit:
            reason = "its archive unpacks to more than the limit; unpack it yourself"
            raise UnreadableError("too_large", reason)

    def _blocks(self) -> Iterator[bytes]:
        """`zipfile` stops at the size that the directory states, so that size can be trusted."""
        size = _BLOCK_BYTES
        try:
            with self.archive.open(self.entry) as opened:
                file = cast(zipfile.ZipExtFile, opened)
                if self.entry.compress_type in (zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA):
                    # For these, `zipfile` unpacks all that it reads, at up to a million to one.
                    size = file.MIN_READ_SIZE = 128
                while block := file.read1(size):
                    yield block
        except NotImplementedError:
            reason = "it is compressed by a method that is not supported; unpack it yourself"
            raise UnreadableError("unsupported_format", reason) from None
        except _DAMAGE as cause:
            reason = f"its zip data is damaged ({one_line(cause)[:200]})"
            raise UnreadableError("corrupt_file", reason) from None


def members(archive: zipfile.ZipFile, unpacked_limit: int) -> Iterator[Member]:
    """In the archive's order. Limits go by its directory, so no member depends on unpacking."""
    packed = sum(entry.compress_size for entry in archive.infolist())
    room = unpacked_limit
    for entry in archive.infolist():
        name = _name(entry)
        if name.endswith("/") or CLUTTER.search(name):
            continue
        is_over_limit = entry.file_size > room
        if not is_over_limit:
            room -= entry.file_size
        share = unpacked_limit * entry.compress_size // max(packed, 1)
        yield Member(archive, entry, name[-limits.NAME_CHARACTERS :], is_over_limit, share)


def _name(entry: zipfile.ZipInfo) -> str:
    name = entry.filename
    if not (name.isascii() or entry.flag_bits & _UTF8_FLAG):
        # macOS and Linux write UTF-8 without saying so, and `zipfile` has taken it for DOS text.
        name = TextDecoder(declared="cp437").to_text(name.encode("cp437"))
    # Steps such as "./" must go, or the file would count as hidden.
    return re.sub(r"^(\.{0,2}/)+|(?<=/)(\.{0,2}/)+", "", " ".join(name.split()).replace("\\", "/"))
