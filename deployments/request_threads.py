"""Gives a large request a thread of its own, so that its many tasks queue behind each other."""

import contextlib
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from typing import Any, TypeVar

_T = TypeVar("_T")

_private: ContextVar[ThreadPoolExecutor | None] = ContextVar("private_thread", default=None)


class RequestThreads(ThreadPoolExecutor):
    """As an event loop's default executor, this is where `asyncio.to_thread` sends its work."""

    def submit(self, work: Callable[..., _T], /, *arguments: Any, **options: Any) -> Future[_T]:
        if private := _private.get():
            return private.submit(work, *arguments, **options)
        return super().submit(work, *arguments, **options)


@contextlib.contextmanager
def private_thread() -> Iterator[None]:
    """The thread ends once nothing refers to its pool, since a task may outlive the request."""
    outer = _private.get()
    _private.set(ThreadPoolExecutor(1, "large-request"))
    try:
        yield
    finally:
        _private.set(outer)
