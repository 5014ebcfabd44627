"""Failures that are the endpoint's and not the caller's. Each is logged for the operator."""

import logging
import traceback
from pathlib import Path

from goodform.errors import DiskFullError, GoodformError, is_disk_full

logger = logging.getLogger("goodform.faults")


def as_goodform_error(cause: Exception) -> GoodformError:
    """An unforeseen error is logged with its place, but not its message, which may quote a user."""
    if isinstance(cause, GoodformError):
        return cause
    if is_disk_full(cause):
        return DiskFullError("the server's disk is full")
    frames = traceback.extract_tb(cause.__traceback__)[-8:]
    places = " > ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames)
    name = type(cause).__name__
    logger.error("An unforeseen %s at %s", name, places)
    return GoodformError(f"goodform met an unforeseen {name}; the server's log says where")
