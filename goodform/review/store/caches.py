"""The caches in this process that hold parts of documents, so that all can be emptied."""

import functools
from collections.abc import Callable
from typing import TypeVar

_Result = TypeVar("_Result")

_clearers: list[Callable[[], None]] = []


def document_cache(size: int) -> Callable[[Callable[..., _Result]], Callable[..., _Result]]:
    """Like `functools.lru_cache`."""

    def decorate(function: Callable[..., _Result]) -> Callable[..., _Result]:
        cached = functools.lru_cache(size)(function)
        _clearers.append(cached.cache_clear)
        return cached

    return decorate


def clear_document_caches() -> None:
    for clear in _clearers:
        clear()
