"""Lets long work in a thread stop once nobody waits for it. A thread can't be cancelled."""

import threading
from contextlib import AbstractContextManager
from contextvars import ContextVar

from goodform.context_variables import set_to

_abandoned: ContextVar[threading.Event | None] = ContextVar("abandoned", default=None)


class Abandoned(BaseException):
    """Like asyncio's CancelledError, it passes every handler that would make a failure of it."""


def abandoned_when(event: threading.Event) -> AbstractContextManager[None]:
    """Holds for the block, and for all that it hands to `asyncio.to_thread`."""
    return set_to(_abandoned, event)


def is_possible() -> bool:
    return _abandoned.get() is not None


def check() -> None:
    """Raises Abandoned. Call it in any loop whose length grows with a document's."""
    event = _abandoned.get()
    if event and event.is_set():
        raise Abandoned
