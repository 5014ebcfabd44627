"""A temporary database, for what grows with a run and so can't stay in memory."""

import contextlib
import sqlite3
from collections.abc import Iterator

from goodform.temporary_space import no_temporary_space

# SQLite reports a quota as an error in writing.
_NO_ROOM = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE, sqlite3.SQLITE_CANTOPEN)


@contextlib.contextmanager
def scratch_database() -> Iterator[sqlite3.Connection]:
    """It is on disk, and is deleted after the block."""
    with contextlib.closing(sqlite3.connect("")) as database:
        try:
            yield database
        except sqlite3.OperationalError as cause:
            if cause.sqlite_errorcode in _NO_ROOM:
                raise no_temporary_space(str(cause)) from None
            raise


def to_blob(location: str) -> bytes:
    """A file's name need not be UTF-8, which SQLite asks of text."""
    return location.encode(errors="surrogatepass")


def from_blob(blob: bytes) -> str:
    return blob.decode(errors="surrogatepass")
