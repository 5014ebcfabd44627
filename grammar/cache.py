"""The cluster-wide cache of compiled grammars.

The actor only stores. The first process to ask for a key gets a lease, compiles, and hands in the
result while the others wait. So compiling scales with the replicas, and the actor needs no
tokenizer and starts at once.
"""

import asyncio
import logging
from collections import Counter
from collections.abc import Awaitable, Callable
from typing import Any

import ray
from cachetools import LRUCache
from ray.exceptions import RayError

from goodform.errors import ConstraintError
from goodform.grammar.compiler import PackedGrammar

ACTOR_NAME = "grammar-cache"
NAMESPACE = "goodform"

_MAX_BYTES = 1 << 30
_LEASE_SECONDS = 60.0
_ENTRY_OVERHEAD_BYTES = 1024

logger = logging.getLogger(__name__)

Entry = PackedGrammar | ConstraintError


class GrammarStore:
    def __init__(self, max_bytes: int = _MAX_BYTES, lease_seconds: float = _LEASE_SECONDS) -> None:
        self._entries: LRUCache[str, Entry] = LRUCache(max_bytes, getsizeof=_size)
        self._leases: dict[str, asyncio.Event] = {}
        self._lease_seconds = lease_seconds
        self._counts: Counter[str] = Counter()

    async def claim(self, key: str) -> Entry | None:
        """Return the entry, or None when the caller is to compile it and call `settle`."""
        while lease := self._leases.get(key):
            await lease.wait()
        if key in self._entries:
            self._counts["hits"] += 1
            return self._entries[key]
        self._counts["misses"] += 1
        self._leases[key] = lease = asyncio.Event()
        # The holder may die before it settles.
        asyncio.get_running_loop().call_later(self._lease_seconds, self._release, key, lease)
        return None

    async def settle(self, key: str, entry: Entry | None) -> None:
        if entry is not None and _size(entry) <= self._entries.maxsize:
            self._entries[key] = entry
        if lease := self._leases.get(key):
            self._release(key, lease)

    async def stats(self) -> dict[str, int]:
        counts = {name: self._counts[name] for name in ("hits", "misses")}
        return counts | {"entries": len(self._entries), "bytes": int(self._entries.currsize)}

    def _release(self, key: str, lease: asyncio.Event) -> None:
        if self._leases.get(key) is lease:
            del self._leases[key]
        lease.set()


def _size(entry: Entry) -> int:
    payload = entry.payload if isinstance(entry, PackedGrammar) else str(entry)
    return len(payload) + _ENTRY_OVERHEAD_BYTES


def cache_actor() -> Any:
    """The cluster's one cache, started by whoever needs it first."""
    options = {"name": ACTOR_NAME, "namespace": NAMESPACE, "get_if_exists": True}
    actor: Any = ray.remote(GrammarStore)
    return actor.options(**options, lifetime="detached", num_cpus=0, max_restarts=-1).remote()


class ClusterCache:
    """A client that compiles for itself whenever the actor can't be reached."""

    def __init__(self) -> None:
        self._actor: Any = None

    async def __call__(
        self, key: str, compile_here: Callable[[], Awaitable[PackedGrammar]]
    ) -> PackedGrammar:
        entry: Entry | None = await self._call("claim", key)
        if entry is None:
            try:
                entry = await compile_here()
            except ConstraintError as refusal:
                entry = refusal
            finally:
                await self._call("settle", key, entry)
        if isinstance(entry, ConstraintError):
            raise entry
        return entry

    async def _call(self, method: str, *arguments: Any) -> Any:
        try:
            self._actor = self._actor or await asyncio.to_thread(cache_actor)
            reply = getattr(self._actor, method).remote(*arguments)
            return await asyncio.wait_for(reply, 2 * _LEASE_SECONDS)
        except (RayError, TimeoutError) as cause:
            logger.warning("The grammar cache did not answer: %r", cause)
            self._actor = None
            return None
