"""A temporary database, for what grows with a run and so can't stay in memory."""

import contextlib
import sqlite3


def scratch_database() -> contextlib.closing[sqlite3.Connection]:
    """It is on disk, and is deleted when it is closed."""
    return contextlib.closing(sqlite3.connect(""))


def to_blob(location: str) -> bytes:
    """A file's name need not be UTF-8, which SQLite asks of text."""
    return location.encode(errors="surrogatepass")


def from_blob(blob: bytes) -> str:
    return blob.decode(errors="surrogatepass")
