"""A file's bytes and text, without their gzip layer, in bounded memory."""

import gzip
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import IO, Any, BinaryIO

from goodform.documents.readers import limits
from goodform.documents.readers.buffered_stream import BufferedStream
from goodform.documents.readers.decoding import TextDecoder
from goodform.documents.readers.limits import UnreadableError, too_large
from goodform.errors import one_line
from goodform.temporary_space import temporary_space

_BLOCK_BYTES = 1 << 18
_OPENING_BYTES = 8192


class FileContent:
    """Can be read many times over, each time from its start."""

    def __init__(
        self, stream: BinaryIO, decoder: TextDecoder, unpacked_limit: int | None = None
    ) -> None:
        """A file within an archive is given its share of that archive's `unpacked_limit`."""
        self.stream = BufferedStream(stream)
        self.decoder = decoder
        self._unpacked_limit = unpacked_limit

    @property
    def unpacked_limit(self) -> int:
        """How many bytes the file may expand to, if it is gzipped or an archive."""
        if self._unpacked_limit is not None:
            return self._unpacked_limit
        return max(limits.GZIP_FREE_BYTES, limits.GZIP_RATIO * self.stream.size)

    @cached_property
    def gzipped(self) -> bool:
        self.stream.seek(0)
        return self.stream.read(3) == b"\x1f\x8b\x08"

    @cached_property
    def head(self) -> bytes:
        return next(self.blocks(), b"")

    @cached_property
    def opening(self) -> str:
        """The start of the text, to tell its format by."""
        # A separate decoder, because what it makes of so few bytes must not stand for the file.
        text = TextDecoder(self.decoder.chosen).stream([self.head[:_OPENING_BYTES]])
        try:
            return next(text)
        except UnreadableError:
            # The user's encoding does not fit, which matters only if this is a text file.
            return ""

    def text_blocks(self) -> Iterator[str]:
        return self.decoder.stream(self.blocks())

    def blocks(self) -> Iterator[bytes]:
        """Only the iterator from the latest call may be used."""
        gzipped = self.gzipped
        self.stream.seek(0)
        if gzipped:
            return self._unpacked()
        return iter(lambda: self.stream.read(_BLOCK_BYTES), b"")

    def _unpacked(self) -> Iterator[bytes]:
        block = bytearray()
        total = 0
        damage = None
        limit = self.unpacked_limit
        try:
            with gzip.GzipFile(fileobj=self.stream, mode="rb") as file:
                # Unlike read, read1 returns all that precedes any damage.
                while data := file.read1(_BLOCK_BYTES):
                    total += len(data)
                    if total > limit:
                        raise too_large("its decompressed size", limit)
                    block += data
                    if len(block) >= _BLOCK_BYTES:
                        yield bytes(block)
                        block.clear()
        except (EOFError, gzip.BadGzipFile, zlib.error) as cause:
            damage = one_line(cause)
        if block:
            yield bytes(block)
        if damage:
            raise UnreadableError("corrupt_file", f"its gzip data is damaged ({damage})")

    def _at_most(self, limit: int) -> Iterator[bytes]:
        if self.stream.size > limit:
            raise too_large("its size", limit)
        total = 0
        for block in self.blocks():
            total += len(block)
            if total > limit:
                raise too_large("its decompressed size", limit)
            yield block

    def read(self, limit: int) -> bytes:
        return b"".join(self._at_most(limit))

    @contextmanager
    def on_disk(self, limit: int) -> Iterator[IO[bytes]]:
        with temporary_space(), tempfile.NamedTemporaryFile(prefix="goodform-") as file:
            file.writelines(self._at_most(limit))
            file.seek(0)
            yield file

    @contextmanager
    def seekable(self) -> Iterator[Any]:
        if self.gzipped:
            with self.on_disk(limits.UNZIPPED_BYTES) as file:
                yield file
        else:
            yield self.stream

    @contextmanager
    def as_zip(self) -> Iterator[zipfile.ZipFile]:
        if self.gzipped:
            with self.seekable() as file:
                yield _open_zip(file)
        else:
            yield self._zip

    @cached_property
    def _zip(self) -> zipfile.ZipFile:
        """Kept, because parsing a large directory costs more than unpacking a member."""
        return _open_zip(self.stream)


def _open_zip(file: Any) -> zipfile.ZipFile:
    """It needs no closing, since it does not own the file."""
    try:
        # `zipfile` loads the whole directory, and has no public way to ask for its size first.
        end = zipfile._EndRecData(file)  # type: ignore[attr-defined]
        if end and end[zipfile._ECD_ENTRIES_TOTAL] > limits.ARCHIVE_MEMBERS:  # type: ignore[attr-defined]
            reason = f"it has over {limits.ARCHIVE_MEMBERS:,} members; unpack it yourself"
            raise UnreadableError("too_large", reason)
        if end and end[zipfile._ECD_SIZE] > limits.ARCHIVE_DIRECTORY_BYTES:  # type: ignore[attr-defined]
            raise too_large("its list of members", limits.ARCHIVE_DIRECTORY_BYTES)
        return zipfile.ZipFile(file)
    except (zipfile.BadZipFile, OSError, ValueError, NotImplementedError):
        raise UnreadableError("corrupt_file", "its zip data is damaged or cut short") from None
