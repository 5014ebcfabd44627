"""Tells a full folder for temporary files from a fault in the file that was being read."""

import contextlib
import errno
import tempfile
from collections.abc import Iterator

from goodform.errors import DiskFullError

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def no_temporary_space(reason: str) -> DiskFullError:
    return DiskFullError(
        f"can't write a temporary file: {reason}; make room, or set TMPDIR to a larger folder"
    )


@contextlib.contextmanager
def temporary_space() -> Iterator[None]:
    """For a block that writes nothing but temporary files."""
    try:
        yield
    except OSError as cause:
        if cause.errno in _NO_ROOM:
            raise no_temporary_space(f"{cause.strerror} in {tempfile.gettempdir()}") from None
        # What `tempfile` says when it could write in none of the folders that it tried.
        if str(cause.strerror).startswith("No usable temporary directory"):
            raise no_temporary_space(str(cause.strerror)) from None
        raise
