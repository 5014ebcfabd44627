"""Gives a large request a thread of its own, so that its many tasks queue behind each other."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import Any, TypeVar

from goodform.context_variables import set_to

_T = TypeVar("_T")

_private: ContextVar[ThreadPoolExecutor | None] = ContextVar("private_thread", default=None)


class RequestThreads(ThreadPoolExecutor):
    """As an event loop's default executor, this is where `asyncio.to_thread` sends its work."""

    def submit(self, work: Callable[..., _T], /, *arguments: Any, **options: Any) -> Future[_T]:
        if private := _private.get():
            return private.submit(work, *arguments, **options)
        return super().submit(work, *arguments, **options)


def private_thread() -> AbstractContextManager[None]:
    """The thread ends once nothing refers to its pool, since a task may outlive the request."""
    return set_to(_private, ThreadPoolExecutor(1, "large-request"))
