"""What the grammar cache's actor holds.

The actor only stores. The first process to ask for a key gets a lease, compiles, and hands in the
result while the others wait. So compiling scales with the replicas, and the actor needs no
tokenizer and starts at once.
"""

import asyncio
import contextlib
import enum
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from cachetools import Cache, TLRUCache

from goodform.errors import CompileLimitError, ConstraintError
from goodform.grammar.masks.packing import PackedGrammar

LEASE_SECONDS = 6.0

_MAX_BYTES = 1 << 30
_ENTRY_OVERHEAD_BYTES = 1024
# A compile that met its limit on a busy machine may well finish later.
_LIMIT_REFUSAL_SECONDS = 300

CompileResult = PackedGrammar | ConstraintError


class Claim(enum.Enum):
    """The reply to a caller whose key has no result yet."""

    GRANTED = "granted"
    """The caller is to compile, renewing its lease, and then settle."""
    BUSY = "busy"
    """Another caller is still compiling."""


@dataclass
class _CachedResult:
    result: CompileResult
    uses: int = 1


class GrammarStore:
    """Grammars and refusals by key. When it is full, the least recently used go first."""

    def __init__(self, max_bytes: int = _MAX_BYTES, lease_seconds: float = LEASE_SECONDS) -> None:
        self._cache: TLRUCache[str, _CachedResult] = TLRUCache(max_bytes, _expiry, getsizeof=_size)
        self._leases: dict[str, tuple[asyncio.Event, asyncio.TimerHandle]] = {}
        self._lease_seconds = lease_seconds
        self._counts: Counter[str] = Counter()

    async def claim(self, key: str) -> CompileResult | Claim:
        """The key's result, or else a lease on it. It waits a while for another's compile."""
        if key in self._leases:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._leases[key][0].wait(), self._lease_seconds)
        missing = await self.touch([key])
        if not missing:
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
        """Store the result, if there is one, and end the key's lease."""
        if result is not None and _size(_CachedResult(result)) <= self._cache.maxsize:
            self._cache[key] = _CachedResult(result)
        self._release(key)

    async def touch(self, keys: Sequence[str]) -> list[str]:
        """Count a use of each entry, and give the keys that are not here."""
        for key in keys:
            if cached := self._cache.get(key):
                cached.uses += 1
        return [key for key in keys if key not in self._cache]

    async def hottest(self, prefix: str, count: int, max_bytes: int) -> dict[str, PackedGrammar]:
        """The most used grammars whose keys have this prefix, within both limits."""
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
    if isinstance(cached.result, CompileLimitError):
        return now + _LIMIT_REFUSAL_SECONDS
    return math.inf
