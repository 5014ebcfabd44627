"""Reads a stream from storage in a few large requests, however small its parser's reads are."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, BinaryIO

WINDOW_BYTES = 2 << 20


class BufferedStream(io.RawIOBase):
    """Also remembers an error from storage, which a parser may wrap or swallow."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self._window = b""
        self._window_start = self._position = 0
        self._error: Exception | None = None

    def raise_storage_error(self) -> None:
        if self._error:
            raise self._error

    @contextmanager
    def _remembering_errors(self) -> Iterator[None]:
        self.raise_storage_error()
        try:
            yield
        except Exception as error:
            self._error = error
            raise

    @cached_property
    def size(self) -> int:
        with self._remembering_errors():
            return self._stream.seek(0, io.SEEK_END)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def close(self) -> None:
        """The stream is the caller's to close."""

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origins = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self.size}
        position = origins[whence] + offset
        if position < 0:
            raise OSError("it is cut short")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        done = 0
        while done < len(buffer) and self._position < self.size:
            offset = self._position - self._window_start
            if not 0 <= offset < len(self._window):
                with self._remembering_errors():
                    self._stream.seek(self._position)
                    self._window = self._stream.read(max(WINDOW_BYTES, len(buffer) - done))
                self._window_start = self._position
                offset = 0
                if not self._window:
                    break
            data = self._window[offset : offset + len(buffer) - done]
            buffer[done : done + len(data)] = data
            done += len(data)
            self._position += len(data)
        return done
