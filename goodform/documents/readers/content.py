"""A file's bytes, without their gzip layer, in bounded memory."""

import gzip
import io
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import IO, Any, BinaryIO

from goodform.documents.readers import limits
from goodform.documents.readers.limits import UnreadableError, too_large
from goodform.errors import one_line

WINDOW_BYTES = 2 << 20
_BLOCK_BYTES = 1 << 18


class Source(io.RawIOBase):
    """Reads storage in big pieces, and remembers its errors, which parsers wrap or swallow."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self._window = b""
        self._start = self._position = 0
        self._fault: Exception | None = None

    def check(self) -> None:
        if self._fault:
            raise self._fault

    @contextmanager
    def _watched(self) -> Iterator[None]:
        self.check()
        try:
            yield
        except Exception as fault:
            self._fault = fault
            raise

    @cached_property
    def size(self) -> int:
        with self._watched():
            return self._stream.seek(0, io.SEEK_END)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def close(self) -> None:
        """The stream is the caller's to close."""

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self.size)[whence]
        if position < 0:
            raise OSError("it is cut short")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        done = 0
        while done < len(buffer) and self._position < self.size:
            offset = self._position - self._start
            if not 0 <= offset < len(self._window):
                with self._watched():
                    self._stream.seek(self._position)
                    self._window = self._stream.read(max(WINDOW_BYTES, len(buffer) - done))
                self._start, offset = self._position, 0
                if not self._window:
                    break
            piece = self._window[offset : offset + len(buffer) - done]
            buffer[done : done + len(piece)] = piece
            done += len(piece)
            self._position += len(piece)
        return done


class Content:
    def __init__(self, stream: BinaryIO) -> None:
        self.source = Source(stream)

    @cached_property
    def gzipped(self) -> bool:
        self.source.seek(0)
        return self.source.read(3) == b"\x1f\x8b\x08"

    @cached_property
    def head(self) -> bytes:
        return next(self.blocks(), b"")

    def blocks(self) -> Iterator[bytes]:
        """From the start. Calling it again spoils an earlier iterator."""
        gzipped = self.gzipped
        self.source.seek(0)
        if gzipped:
            return self._unpacked()
        return iter(lambda: self.source.read(_BLOCK_BYTES), b"")

    def _unpacked(self) -> Iterator[bytes]:
        block, total, damage = bytearray(), 0, None
        most = max(limits.GZIP_FREE_BYTES, limits.GZIP_RATIO * self.source.size)
        try:
            with gzip.GzipFile(fileobj=self.source, mode="rb") as file:
                # Unlike read, read1 gives up all that precedes any damage.
                while piece := file.read1(_BLOCK_BYTES):
                    if (total := total + len(piece)) > most:
                        raise too_large("its decompressed size", most)
                    block += piece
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
        if self.source.size > limit:
            raise too_large("its size", limit)
        total = 0
        for block in self.blocks():
            if (total := total + len(block)) > limit:
                raise too_large("its decompressed size", limit)
            yield block

    def read(self, limit: int) -> bytes:
        return b"".join(self._at_most(limit))

    @contextmanager
    def on_disk(self, limit: int) -> Iterator[IO[bytes]]:
        with tempfile.NamedTemporaryFile(prefix="goodform-") as file:
            file.writelines(self._at_most(limit))
            file.seek(0)
            yield file

    @contextmanager
    def seekable(self) -> Iterator[Any]:
        if self.gzipped:
            with self.on_disk(limits.UNZIPPED_BYTES) as file:
                yield file
        else:
            yield self.source
