"""Adds up the tokens that endpoints report for one document, across all its tasks."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass

from goodform.records.record import TokenUse


@dataclass
class TokenCount:
    total: TokenUse | None = None
    """None if no endpoint was asked."""


_current: ContextVar[TokenCount] = ContextVar("token_count")


@contextlib.contextmanager
def counting(earlier: TokenUse | None = None) -> Iterator[TokenCount]:
    count = TokenCount(earlier)
    reset = _current.set(count)
    try:
        yield count
    finally:
        _current.reset(reset)


def add(used: TokenUse) -> None:
    if count := _current.get(None):
        count.total = (count.total or TokenUse()) + used
