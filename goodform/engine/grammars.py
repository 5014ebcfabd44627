"""Gets a grammar into the engine's workers before its request, and keeps it there meanwhile."""

import asyncio
import contextlib
import pickle
import time
from collections import Counter, OrderedDict
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

from goodform import telemetry
from goodform.errors import MaskError
from goodform.grammar.backends.vocabulary import Vocabulary
from goodform.grammar.checking import Checker
from goodform.grammar.constraints import Constraint, DocumentLark, Verbatim
from goodform.grammar.isolation import IsolatedCompiler
from goodform.grammar.masks.packing import PackedGrammar, grammar_key, key_prefix

WorkerCall: TypeAlias = Callable[..., Awaitable[list[Any]]]

_MAX_BYTES = 256 << 20
_WARM_ENTRIES = 64
_POLL_SECONDS = 0.01
_REPORT_SECONDS = 5
# A validator holds two parsed copies of its schema.
_CHECKER_BYTES_PER_BYTE = 20


class SharedCache(Protocol):
    """The cluster's cache, without the engine knowing Ray."""

    async def get(
        self, key: str, compile_here: Callable[[], Awaitable[PackedGrammar]]
    ) -> PackedGrammar: ...

    async def report_use(self, used: Mapping[str, PackedGrammar]) -> None: ...

    async def hottest(
        self, prefix: str, count: int, max_bytes: int
    ) -> dict[str, PackedGrammar]: ...


async def hottest_grammars(
    vocabulary: Vocabulary, shared: SharedCache | None
) -> dict[str, PackedGrammar]:
    """By key, those that the cluster uses most."""
    if not shared:
        return {}
    return await shared.hottest(key_prefix(vocabulary), _WARM_ENTRIES, _MAX_BYTES // 2)


@dataclass(frozen=True)
class LoadedGrammar:
    key: str
    deferred: tuple[str, ...]
    checker: Checker


@dataclass
class _CachedGrammar:
    packed: PackedGrammar
    size: int
    checker: Checker | None = None
    """None for a grammar loaded at start-up, until a request brings its constraint."""
    is_one_off: bool = False


class LoadedGrammars:
    """The grammars in one engine's workers: a cache, in which those in use are pinned."""

    def __init__(
        self,
        vocabulary: Vocabulary,
        call_workers: WorkerCall,
        compiler: IsolatedCompiler,
        shared: SharedCache | None = None,
        max_bytes: int = _MAX_BYTES,
    ) -> None:
        self._vocabulary = vocabulary
        self._compiler = compiler
        self._call_workers = call_workers
        self._shared = shared
        self._max_bytes = max_bytes
        self._loads: dict[str, asyncio.Task[None]] = {}
        self._entries: OrderedDict[str, _CachedGrammar] = OrderedDict()
        self._pins: Counter[str] = Counter()
        self._unreported: dict[str, PackedGrammar] = {}
        self._reporting: asyncio.Task[None] | None = None
        # A key must not be loaded again while its drop is on the way.
        self._changing = asyncio.Lock()

    async def warm(self, grammars: Mapping[str, PackedGrammar]) -> None:
        """Loads these before any request comes."""
        for key, packed in grammars.items():
            with contextlib.suppress(MaskError):
                await self._send(key, packed)

    @contextlib.asynccontextmanager
    async def pinned(self, constraint: Constraint) -> AsyncIterator[LoadedGrammar]:
        key = grammar_key(constraint, self._vocabulary)
        self._pins[key] += 1
        try:
            with telemetry.span("grammar cache"):
                # Waiting for a load that is under way counts as a hit in this replica.
                if key in self._entries or key in self._loads:
                    telemetry.grammar_found("replica")
                else:
                    self._loads[key] = asyncio.create_task(self._load(key, constraint))
                if key not in self._entries:
                    # Others may be waiting for the same load when this caller goes away.
                    await asyncio.shield(self._loads[key])
            yield self._use(key, constraint)
        finally:
            self._pins[key] -= 1
            if not self._pins[key]:
                del self._pins[key]

    async def forget_documents(self) -> None:
        """Drops the grammars that were made from a document, except those in use."""
        async with self._changing:
            unused = self._entries.keys() - self._pins.keys()
            keys = [key for key in unused if self._entries[key].is_one_off]
            for key in keys:
                del self._entries[key]
            # All at once, since each call waits for the end of an engine step.
            await asyncio.gather(*(self._call_workers("drop_grammar", key) for key in keys))

    def _use(self, key: str, constraint: Constraint) -> LoadedGrammar:
        entry = self._entries[key]
        self._entries.move_to_end(key)
        if entry.checker is None:
            # Its own copy, since the caller's may change.
            frozen = pickle.dumps(constraint)
            entry.checker = Checker(pickle.loads(frozen))
            entry.size += _CHECKER_BYTES_PER_BYTE * len(frozen)
        if shared := self._cache_for(constraint):
            self._unreported[key] = entry.packed
            if not self._reporting or self._reporting.done():
                self._reporting = asyncio.create_task(self._report(shared))
        return LoadedGrammar(key, entry.packed.deferred, entry.checker)

    async def _report(self, shared: SharedCache) -> None:
        """Many keys in one call, since a call costs as much as a small request."""
        while self._unreported:
            await asyncio.sleep(_REPORT_SECONDS)
            used, self._unreported = self._unreported, {}
            await shared.report_use(used)

    def _cache_for(self, constraint: Constraint) -> SharedCache | None:
        # A grammar that holds a document is of no use to others.
        return None if isinstance(constraint, Verbatim | DocumentLark) else self._shared

    async def _load(self, key: str, constraint: Constraint) -> None:
        seconds = None

        async def compile_here() -> PackedGrammar:
            nonlocal seconds
            started = time.monotonic()
            packed = await self._compiler.compile(constraint)
            seconds = time.monotonic() - started
            return packed

        try:
            shared = self._cache_for(constraint)
            packed = await (shared.get(key, compile_here) if shared else compile_here())
            telemetry.grammar_found("cluster" if seconds is None else "compiled", seconds)
            await self._send(key, packed)
            self._entries[key].is_one_off = isinstance(constraint, Verbatim | DocumentLark)
        finally:
            del self._loads[key]

    async def _send(self, key: str, packed: PackedGrammar) -> None:
        size = len(packed.payload) + packed.loaded_bytes
        async with self._changing:
            await self._make_room(size)
        # Outside the lock, since each call waits for the end of an engine step.
        statuses = await self._call_workers("load_grammar", key, packed.payload)
        # A status is True once loaded, False while loading, or the text of an error.
        while False in statuses:
            await asyncio.sleep(_POLL_SECONDS)
            statuses = await self._call_workers("grammar_status", key)
        for status in statuses:
            if isinstance(status, str):
                await self._call_workers("drop_grammar", key)
                raise MaskError(status)
        self._entries[key] = _CachedGrammar(packed, size)

    async def _make_room(self, needed: int) -> None:
        excess = sum(entry.size for entry in self._entries.values()) + needed - self._max_bytes
        # What was made for one document goes before anything that may be used again.
        for key in sorted(self._entries, key=lambda key: not self._entries[key].is_one_off):
            if excess <= 0:
                break
            if key not in self._pins:
                excess -= self._entries.pop(key).size
                await self._call_workers("drop_grammar", key)
