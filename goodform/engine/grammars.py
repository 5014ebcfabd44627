"""Gets a grammar into the engine's workers before its request, and keeps it there meanwhile."""

import asyncio
import contextlib
import pickle
import time
from collections import Counter, OrderedDict
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

from goodform.errors import MaskError
from goodform.grammar.checking import Checker
from goodform.grammar.constraints import Constraint
from goodform.grammar.isolation import IsolatedCompiler
from goodform.grammar.packing import PackedGrammar, grammar_key, key_prefix
from goodform.grammar.vocabulary import Vocabulary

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

    async def report_use(self, key: str, packed: PackedGrammar) -> None: ...

    async def hottest(
        self, prefix: str, count: int, max_bytes: int
    ) -> dict[str, PackedGrammar]: ...


@dataclass(frozen=True)
class LoadedGrammar:
    key: str
    deferred: tuple[str, ...]
    checker: Checker


@dataclass
class _Entry:
    packed: PackedGrammar
    size: int
    checker: Checker | None = None
    """None in an entry that came by warming, until a request brings the constraint."""
    reported: float = 0.0


class LoadedGrammars:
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
        self._entries: OrderedDict[str, _Entry] = OrderedDict()
        self._pins: Counter[str] = Counter()
        self._reports: set[asyncio.Task[None]] = set()
        # A key must not be loaded again while its drop is on the way.
        self._changing = asyncio.Lock()

    async def warm(self) -> None:
        """Load what the cluster uses most, before any request comes."""
        if self._shared:
            prefix = key_prefix(self._vocabulary)
            hot = await self._shared.hottest(prefix, _WARM_ENTRIES, self._max_bytes // 2)
            for key, packed in hot.items():
                with contextlib.suppress(MaskError):
                    await self._send(key, packed)

    @contextlib.asynccontextmanager
    async def pinned(self, constraint: Constraint) -> AsyncIterator[LoadedGrammar]:
        key = grammar_key(constraint, self._vocabulary)
        self._pins[key] += 1
        try:
            if key not in self._entries:
                if key not in self._loads:
                    self._loads[key] = asyncio.create_task(self._load(key, constraint))
                # Others may be waiting for the same load when this caller goes away.
                await asyncio.shield(self._loads[key])
            yield self._use(key, constraint)
        finally:
            self._pins[key] -= 1
            if not self._pins[key]:
                del self._pins[key]

    def _use(self, key: str, constraint: Constraint) -> LoadedGrammar:
        entry = self._entries[key]
        self._entries.move_to_end(key)
        if entry.checker is None:
            # Its own copy, since the caller's may change.
            frozen = pickle.dumps(constraint)
            entry.checker = Checker(pickle.loads(frozen))
            entry.size += _CHECKER_BYTES_PER_BYTE * len(frozen)
        if self._shared and time.monotonic() - entry.reported > _REPORT_SECONDS:
            entry.reported = time.monotonic()
            self._reports.add(
                report := asyncio.create_task(self._shared.report_use(key, entry.packed))
            )
            report.add_done_callback(self._reports.discard)
        return LoadedGrammar(key, entry.packed.deferred, entry.checker)

    async def _load(self, key: str, constraint: Constraint) -> None:
        def compile_here() -> Awaitable[PackedGrammar]:
            return self._compiler.compile(constraint)

        try:
            packed = await (self._shared.get(key, compile_here) if self._shared else compile_here())
            await self._send(key, packed)
        finally:
            del self._loads[key]

    async def _send(self, key: str, packed: PackedGrammar) -> None:
        size = len(packed.payload) + packed.loaded_bytes
        async with self._changing:
            await self._make_room(size)
            statuses = await self._call_workers("load_grammar", key, packed.payload)
        while False in statuses:
            await asyncio.sleep(_POLL_SECONDS)
            statuses = await self._call_workers("grammar_status", key)
        for status in statuses:
            if isinstance(status, str):
                await self._call_workers("drop_grammar", key)
                raise MaskError(status)
        self._entries[key] = _Entry(packed, size, reported=time.monotonic())

    async def _make_room(self, needed: int) -> None:
        excess = sum(entry.size for entry in self._entries.values()) + needed - self._max_bytes
        for key in list(self._entries):
            if excess <= 0:
                break
            if key not in self._pins:
                excess -= self._entries.pop(key).size
                await self._call_workers("drop_grammar", key)
