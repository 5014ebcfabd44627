"""Runs several calls to the model at once."""

import asyncio
from collections.abc import Coroutine, Iterable
from typing import Any, TypeVar

_T = TypeVar("_T")


async def run_together(work: Iterable[Coroutine[Any, Any, _T]]) -> list[_T]:
    """The first to fail cancels the others. Unlike a TaskGroup, this raises that error as it is."""
    tasks = list(map(asyncio.create_task, work))
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
