"""The cluster-wide cache of compiled grammars.

The actor only stores. The first process to ask for a key gets a lease, compiles, and hands in the
result while the others wait. So compiling scales with the replicas, and the actor needs no
tokenizer and starts at once.
"""

import asyncio
import contextlib
import enum
import logging
import math
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import ray
from cachetools import Cache, TLRUCache
from ray.exceptions import RayError

from goodform.errors import CompileLimitError, ConstraintError
from goodform.grammar.masks.packing import PackedGrammar

ACTOR_NAME = "grammar-cache"
NAMESPACE = "goodform"

_MAX_BYTES = 1 << 30
_ENTRY_OVERHEAD_BYTES = 1024
_LEASE_SECONDS = 6.0
# A compile that met its limit on a busy machine may well finish later.
_LIMIT_REFUSAL_SECONDS = 300
_CALL_SECONDS = 20
_RETRY_SECONDS = 5

logger = logging.getLogger(__name__)

CompileResult = PackedGrammar | ConstraintError


class Claim(enum.Enum):
    GRANTED = "the caller is to compile, renewing its lease, and then settle"
    BUSY = "another caller is still compiling"


@dataclass
class _CachedResult:
    result: CompileResult
    uses: int = 1


class GrammarStore:
    def __init__(self, max_bytes: int = _MAX_BYTES, lease_seconds: float = _LEASE_SECONDS) -> None:
        self._cache: TLRUCache[str, _CachedResult] = TLRUCache(max_bytes, _expiry, getsizeof=_size)
        self._leases: dict[str, tuple[asyncio.Event, asyncio.TimerHandle]] = {}
        self._lease_seconds = lease_seconds
        self._counts: Counter[str] = Counter()

    async def claim(self, key: str) -> CompileResult | Claim:
        if key in self._leases:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._leases[key][0].wait(), self._lease_seconds)
        if not await self.touch([key]):
            self._counts["hits"] += 1
            return self._cache[key].result
        if key in self._leases:
            return Claim.BUSY
        self._counts["misses"] += 1
        self._lease(key, asyncio.Event())
        return Claim.GRANTED

    async def renew(self, key: str) -> None:
        if key in self._leases:
            ended, timer = self._leases[key]
            timer.cancel()
            self._lease(key, ended)

    async def settle(self, key: str, result: CompileResult | None) -> None:
        if result is not None and _size(_CachedResult(result)) <= self._cache.maxsize:
            self._cache[key] = _CachedResult(result)
        self._release(key)

    async def touch(self, keys: Sequence[str]) -> list[str]:
        """Count a use of each entry, and give the keys that are not here."""
        for cached in filter(None, map(self._cache.get, keys)):
            cached.uses += 1
        return [key for key in keys if key not in self._cache]

    async def hottest(self, prefix: str, count: int, max_bytes: int) -> dict[str, PackedGrammar]:
        found: dict[str, PackedGrammar] = {}
        # Reading them in the usual way would count as a use of each.
        entries = [(key, Cache.__getitem__(self._cache, key)) for key in self._cache]
        for key, cached in sorted(entries, key=lambda item: -item[1].uses):
            if key.startswith(prefix) and isinstance(cached.result, PackedGrammar):
                size = len(cached.result.payload) + cached.result.loaded_bytes
                if len(found) < count and size <= max_bytes:
                    found[key] = cached.result
                    max_bytes -= size
        self._counts["warmed"] += len(found)
        return found

    async def stats(self) -> dict[str, int]:
        counts = {name: self._counts[name] for name in ("hits", "misses", "warmed")}
        return counts | {"entries": len(self._cache), "bytes": int(self._cache.currsize)}

    def _lease(self, key: str, ended: asyncio.Event) -> None:
        # The holder may die before it settles.
        timer = asyncio.get_running_loop().call_later(self._lease_seconds, self._release, key)
        self._leases[key] = ended, timer

    def _release(self, key: str) -> None:
        if key in self._leases:
            ended, timer = self._leases.pop(key)
            timer.cancel()
            ended.set()


def _size(cached: _CachedResult) -> int:
    result = cached.result
    payload = result.payload if isinstance(result, PackedGrammar) else str(result)
    return len(payload) + _ENTRY_OVERHEAD_BYTES


def _expiry(_: str, cached: _CachedResult, now: float) -> float:
    return (
        now + _LIMIT_REFUSAL_SECONDS if isinstance(cached.result, CompileLimitError) else math.inf
    )


def cache_actor() -> Any:
    """The cluster's one cache, started by whoever needs it first."""
    options = {"name": ACTOR_NAME, "namespace": NAMESPACE, "get_if_exists": True}
    actor: Any = ray.remote(GrammarStore)
    return actor.options(**options, lifetime="detached", num_cpus=0, max_restarts=-1).remote()


class ClusterCache:
    """A client that compiles for itself whenever the actor can't be reached."""

    def __init__(self) -> None:
        self._actor: Any = None
        self._shunned_until = 0.0

    async def get(
        self, key: str, compile_here: Callable[[], Awaitable[PackedGrammar]]
    ) -> PackedGrammar:
        result: CompileResult | Claim | None = Claim.BUSY
        while result is Claim.BUSY:
            result = await self._call("claim", key)
        if not isinstance(result, PackedGrammar | ConstraintError):
            result, renewing = None, asyncio.create_task(self._keep_lease(key))
            try:
                result = await compile_here()
            except ConstraintError as refusal:
                result = refusal
            finally:
                renewing.cancel()
                await self._call("settle", key, result)
        if isinstance(result, ConstraintError):
            raise result
        return result

    async def report_use(self, used: Mapping[str, PackedGrammar]) -> None:
        """Keeps the entries hot, and puts back any that the actor has lost."""
        for key in await self._call("touch", list(used)) or ():
            await self._call("settle", key, used[key])

    async def hottest(self, prefix: str, count: int, max_bytes: int) -> dict[str, PackedGrammar]:
        return await self._call("hottest", prefix, count, max_bytes) or {}

    async def _keep_lease(self, key: str) -> None:
        while True:
            await asyncio.sleep(_LEASE_SECONDS / 4)
            await self._call("renew", key)

    async def _call(self, method: str, *arguments: Any) -> Any:
        # A handle outlives its actor, so a failure with one is worth a try with a new one.
        for _ in range(2 if self._actor else 1):
            if time.monotonic() < self._shunned_until:
                break
            try:
                async with asyncio.timeout(_CALL_SECONDS):
                    self._actor = self._actor or await asyncio.to_thread(cache_actor)
                    return await getattr(self._actor, method).remote(*arguments)
            except (RayError, TimeoutError) as cause:
                logger.warning("The grammar cache did not answer: %r", cause)
                self._actor = None
                if isinstance(cause, TimeoutError):
                    self._shunned_until = time.monotonic() + _RETRY_SECONDS
        return None
