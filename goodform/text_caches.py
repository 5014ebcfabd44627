"""Caches that hold pieces of documents, and so are emptied when a document is forgotten."""

import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar, cast

_P = ParamSpec("_P")
_T = TypeVar("_T")

_clearers: list[Callable[[], None]] = []


def cached(size: int) -> Callable[[Callable[_P, _T]], Callable[_P, _T]]:
    """`functools.lru_cache`, for a module's function whose arguments come from documents."""

    def decorate(function: Callable[_P, _T]) -> Callable[_P, _T]:
        remembering = functools.lru_cache(size)(function)
        register(remembering.cache_clear)
        return cast(Callable[_P, _T], remembering)

    return decorate


def register(clear_one: Callable[[], None]) -> Callable[[], None]:
    _clearers.append(clear_one)
    return clear_one


def clear() -> None:
    """Empties every such cache of this process."""
    for clear_one in _clearers:
        clear_one()
