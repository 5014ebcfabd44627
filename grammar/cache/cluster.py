"""Starts the grammar cache's actor on a Ray cluster, and calls it."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

import ray
from ray.exceptions import RayError

from goodform.actors import DETACHED_ON_THE_HEAD
from goodform.errors import ConstraintError
from goodform.grammar.cache.store import LEASE_SECONDS, Claim, CompileResult, GrammarStore
from goodform.grammar.masks.packing import PackedGrammar

# The actor outlives jobs, so a cluster may still hold one that an earlier release started. Raise
# this number when GrammarStore, or a class that is pickled to or from it, moves or changes.
PROTOCOL_VERSION = 2
ACTOR_NAME = f"grammar-cache-v{PROTOCOL_VERSION}"
NAMESPACE = "goodform"

_CALL_SECONDS = 20
_RETRY_SECONDS = 5

logger = logging.getLogger(__name__)


def cache_actor() -> Any:
    """The cluster's one cache, started by whoever needs it first."""
    options = {"name": ACTOR_NAME, "namespace": NAMESPACE, "get_if_exists": True}
    actor: Any = ray.remote(GrammarStore)
    return actor.options(**options, **DETACHED_ON_THE_HEAD).remote()


class ClusterCache:
    """A client that compiles for itself whenever the actor can't be reached."""

    def __init__(self) -> None:
        self._actor: Any = None
        self._retry_after = 0.0

    async def get(
        self, key: str, compile_here: Callable[[], Awaitable[PackedGrammar]]
    ) -> PackedGrammar:
        """The key's grammar, from the cache or from `compile_here`. Raises ConstraintError."""
        result = await self._call("claim", key)
        while result is Claim.BUSY:
            result = await self._call("claim", key)
        if not isinstance(result, CompileResult):
            result = await self._compile_and_settle(key, compile_here)
        if isinstance(result, ConstraintError):
            raise result
        return result

    async def report_use(self, used: Mapping[str, PackedGrammar]) -> None:
        """Keeps the entries hot, and puts back any that the actor has lost."""
        missing = await self._call("touch", list(used))
        for key in missing or ():
            await self._call("settle", key, used[key])

    async def hottest(self, prefix: str, count: int, max_bytes: int) -> dict[str, PackedGrammar]:
        return await self._call("hottest", prefix, count, max_bytes) or {}

    async def _compile_and_settle(
        self, key: str, compile_here: Callable[[], Awaitable[PackedGrammar]]
    ) -> CompileResult:
        result: CompileResult | None = None
        renewing = asyncio.create_task(self._keep_lease(key))
        try:
            result = await compile_here()
        except ConstraintError as refusal:
            result = refusal
        finally:
            renewing.cancel()
            await self._call("settle", key, result)
        return result

    async def _keep_lease(self, key: str) -> None:
        while True:
            await asyncio.sleep(LEASE_SECONDS / 4)
            await self._call("renew", key)

    async def _call(self, method: str, *arguments: Any) -> Any:
        """The actor's reply, or None if it can't be reached."""
        # A handle outlives its actor, so a failure with an old one is worth a try with a new one.
        attempts = 2 if self._actor else 1
        for _ in range(attempts):
            if time.monotonic() < self._retry_after:
                break
            try:
                async with asyncio.timeout(_CALL_SECONDS):
                    if not self._actor:
                        self._actor = await asyncio.to_thread(cache_actor)
                    return await getattr(self._actor, method).remote(*arguments)
            except (RayError, TimeoutError) as cause:
                logger.warning("The grammar cache did not answer: %r", cause)
                self._actor = None
                if isinstance(cause, TimeoutError):
                    self._retry_after = time.monotonic() + _RETRY_SECONDS
        return None
