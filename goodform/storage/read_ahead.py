"""Overlaps the waits for many small files, as a bucket answers each one slowly."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

_THREADS = 8

_In = TypeVar("_In")
_Out = TypeVar("_Out")


def read_ahead(
    read: Callable[[_In], _Out], items: Iterable[_In], threads: int = _THREADS
) -> Iterator[_Out]:
    """Like `map`, on a few threads that work only a little ahead of the caller."""
    ahead: deque[Future[_Out]] = deque()
    pool = ThreadPoolExecutor(threads)
    try:
        for item in items:
            ahead.append(pool.submit(read, item))
            if len(ahead) > max(threads, _THREADS):
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
