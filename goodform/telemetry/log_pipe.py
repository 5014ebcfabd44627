"""Brings log lines from a private cluster's processes to the command's standard error.

Ray would keep them in files, or pass them on behind a prefix and among its own.
"""

import contextlib
import fcntl
import logging
import os
import sys
import threading
from collections.abc import Iterator
from pathlib import Path

_VARIABLE = "_GOODFORM_LOG_PIPE"
_DRAIN_SECONDS = 2


@contextlib.contextmanager
def relaying_logs(folder: Path) -> Iterator[None]:
    """Relays the logs of processes that start inside the block. `folder` must be private."""
    pipe = folder / "logs"
    os.mkfifo(pipe, 0o600)
    # While this end is open, the reader sees no end of file between two writers.
    keeper = os.open(pipe, os.O_RDWR)
    reader = threading.Thread(target=_copy, args=[os.open(pipe, os.O_RDONLY)], daemon=True)
    reader.start()
    os.environ[_VARIABLE] = str(pipe)
    try:
        yield
    finally:
        os.environ.pop(_VARIABLE, None)
        os.close(keeper)
        reader.join(_DRAIN_SECONDS)


def log_handler() -> logging.Handler:
    """Writes to the command that started this process, or else to standard error."""
    pipe = os.environ.get(_VARIABLE)
    return _PipeHandler(pipe, "w", "utf-8") if pipe else logging.StreamHandler()


class _PipeHandler(logging.FileHandler):
    def emit(self, record: logging.LogRecord) -> None:
        if not self.stream:
            return
        # Without the lock, long lines from several processes would be interleaved.
        fcntl.flock(self.stream, fcntl.LOCK_EX)
        try:
            super().emit(record)
        finally:
            fcntl.flock(self.stream, fcntl.LOCK_UN)


def _copy(descriptor: int) -> None:
    with os.fdopen(descriptor, encoding="utf-8", errors="replace") as lines:
        for line in lines:
            # If this thread ended, a full pipe would stop every request.
            with contextlib.suppress(OSError, ValueError):
                sys.stderr.write(line)
                sys.stderr.flush()
