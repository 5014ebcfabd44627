"""Gives a context variable a value for the length of a block."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from typing import TypeVar

_T = TypeVar("_T")


@contextlib.contextmanager
def set_to(variable: ContextVar[_T], value: _T) -> Iterator[None]:
    """Unlike a reset by token, this works in an async generator that another task closes."""
    outer = variable.get()
    variable.set(value)
    try:
        yield
    finally:
        variable.set(outer)
