"""Deletes an endpoint's records, on request or by age, and then empties every cache."""

import asyncio
import contextlib
import math
import time
from collections.abc import AsyncIterator, Collection
from typing import TYPE_CHECKING

from goodform import text_caches
from goodform.deployments import faults
from goodform.deployments.gateway.model_client import ModelClient
from goodform.deployments.gateway.online_store import OnlineStore

if TYPE_CHECKING:
    from goodform.review.forgetting import Forgotten

_POLL_SECONDS = 5
_DAY_SECONDS = 86_400
# Emptying the caches slows the requests that follow, so old records go in rounds.
_LONGEST_PAUSE_SECONDS = 3600
_ROUNDS_A_RETENTION = 24


class Forgetter:
    def __init__(
        self, store: OnlineStore, clients: Collection[ModelClient], retention_days: float | None
    ) -> None:
        self._store = store
        self._clients = clients
        self._retention_seconds = retention_days and retention_days * _DAY_SECONDS
        self._last_round = -math.inf
        self._last_forgotten: int | None = None

    async def forget(self, id: str) -> "Forgotten":
        """Raises GoodformError. Whatever fails, calling it again finishes the work."""
        forgotten = await self._store.forget(id)
        await self._empty_caches(await self._store.last_forgotten())
        return forgotten

    @contextlib.asynccontextmanager
    async def watching(self) -> AsyncIterator[None]:
        task = asyncio.create_task(self._watch())
        try:
            yield
        finally:
            task.cancel()

    async def catch_up(self) -> None:
        """Applies the retention, and follows what a command or another gateway has forgotten."""
        if seconds := self._retention_seconds:
            pause = min(seconds / _ROUNDS_A_RETENTION, _LONGEST_PAUSE_SECONDS)
            if time.monotonic() - self._last_round >= pause:
                # If the round fails, the next call still empties the caches of what it erased.
                self._last_round = time.monotonic()
                await self._store.forget_older_than(seconds)
        latest = await self._store.last_forgotten()
        if latest and latest != self._last_forgotten:
            await self._empty_caches(latest)

    async def _watch(self) -> None:
        logged = ""
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            try:
                await self.catch_up()
                logged = ""
            except Exception as cause:
                if (reason := str(faults.as_goodform_error(cause))) != logged:
                    faults.logger.error("Deleting records must wait: %s", reason)
                    logged = reason

    async def _empty_caches(self, latest: int | None) -> None:
        text_caches.clear()
        await asyncio.gather(*(client.forget_documents() for client in self._clients))
        self._last_forgotten = latest
