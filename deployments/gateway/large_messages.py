"""Parses and writes large bodies one at a time, off the event loop that all requests share."""

import asyncio
import contextvars
import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from goodform.deployments.gateway.deadline import Deadline
from goodform.deployments.gateway.http_body import parse_json, stated_timeout
from goodform.errors import HttpError

_T = TypeVar("_T")

_LARGE_BYTES = 1 << 17
# Each one that waits is held in memory.
_MOST_WAITING = 64


class LargeMessages:
    """More threads would gain nothing, and the event loop would get Python's lock less often."""

    def __init__(self) -> None:
        # Until its turn here, a request's deadline is unknown. So nothing slower goes first.
        self._timeout_finder = ThreadPoolExecutor(1, "find-timeout")
        self._worker = ThreadPoolExecutor(1, "large-message")
        self._waiting = 0

    async def read_json(self, raw: bytes, check: Callable[[Any], _T], deadline: Deadline) -> _T:
        """What `check` makes of the parsed body, within the body's deadline. Raises HttpError."""
        if len(raw) <= _LARGE_BYTES:
            return check(parse_json(raw))
        if self._waiting >= _MOST_WAITING:
            raise HttpError(429, "overloaded", "too many large requests wait to be read; try again")
        seconds = await self._in(self._timeout_finder, stated_timeout, raw)
        async with deadline.at_most(seconds).enforced("the body was not read"):
            values = await self._in(self._worker, parse_json, raw)
            return await self._in(self._worker, check, values)

    async def run(self, size: int, work: Callable[..., _T], *arguments: Any) -> _T:
        """`size` is about how many bytes the work reads or writes. Small work is done at once."""
        if size <= _LARGE_BYTES:
            return work(*arguments)
        return await self._in(self._worker, work, *arguments)

    async def _in(self, thread: ThreadPoolExecutor, work: Callable[..., _T], *arguments: Any) -> _T:
        in_context = functools.partial(contextvars.copy_context().run, work, *arguments)
        self._waiting += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(thread, in_context)
        finally:
            self._waiting -= 1
