"""Gets a grammar into the engine's workers before its request, and keeps it there meanwhile."""

import asyncio
import contextlib
from collections import Counter, OrderedDict
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeAlias

from goodform.errors import ConstraintError, MaskError, one_line
from goodform.grammar.compiler import Compiler, PackedGrammar, grammar_key, pack
from goodform.grammar.constraints import Constraint, as_schema
from goodform.grammar.schema.document import SchemaDocument
from goodform.grammar.schema.validation import Validator
from goodform.grammar.vocabulary import Vocabulary

SharedCache: TypeAlias = Callable[
    [str, Callable[[], Awaitable[PackedGrammar]]], Awaitable[PackedGrammar]
]
"""Gives the grammar for a key, calling the function if nobody has compiled it yet."""

WorkerCall: TypeAlias = Callable[..., Awaitable[list[Any]]]

_MAX_BYTES = 256 << 20
_POLL_SECONDS = 0.01


@dataclass(frozen=True)
class LoadedGrammar:
    key: str
    deferred: tuple[str, ...]
    validator: Validator


class LoadedGrammars:
    def __init__(
        self,
        vocabulary: Vocabulary,
        call_workers: WorkerCall,
        shared: SharedCache | None = None,
        max_bytes: int = _MAX_BYTES,
    ) -> None:
        self._vocabulary = vocabulary
        self._compiler = Compiler(vocabulary)
        # Threads of their own, so that slow compiles never hold up prompts and validation.
        self._compiling = ThreadPoolExecutor(4, thread_name_prefix="goodform-compile")
        self._call_workers = call_workers
        self._shared = shared
        self._max_bytes = max_bytes
        self._loads: dict[str, asyncio.Task[LoadedGrammar]] = {}
        self._sizes: OrderedDict[str, int] = OrderedDict()
        self._pins: Counter[str] = Counter()
        # A key must not be loaded again while its drop is on the way.
        self._changing = asyncio.Lock()

    @contextlib.asynccontextmanager
    async def pinned(self, constraint: Constraint) -> AsyncIterator[LoadedGrammar]:
        try:
            key = grammar_key(constraint, self._vocabulary)
        except (TypeError, ValueError, RecursionError) as cause:
            raise ConstraintError(f"the schema is not JSON: {one_line(cause)}") from None
        if key not in self._loads:
            self._loads[key] = asyncio.create_task(self._load(key, constraint))
        self._pins[key] += 1
        try:
            # Others may be waiting for the same load when this caller goes away.
            grammar = await asyncio.shield(self._loads[key])
            self._sizes.move_to_end(key)
            yield grammar
        finally:
            self._pins[key] -= 1
            if not self._pins[key]:
                del self._pins[key]

    async def _load(self, key: str, constraint: Constraint) -> LoadedGrammar:
        def compile_here() -> Awaitable[PackedGrammar]:
            job = self._compiling.submit(lambda: pack(self._compiler.compile(constraint)))
            return asyncio.wrap_future(job)

        try:
            packed = await (self._shared(key, compile_here) if self._shared else compile_here())
            schema = as_schema(constraint).schema
            validator = await asyncio.to_thread(lambda: Validator(SchemaDocument(schema)))
            await self._send(key, packed.payload)
        except BaseException:
            del self._loads[key]
            raise
        self._sizes[key] = len(packed.payload)
        return LoadedGrammar(key, packed.deferred, validator)

    async def _send(self, key: str, payload: bytes) -> None:
        async with self._changing:
            await self._make_room(len(payload))
            statuses = await self._call_workers("load_grammar", key, payload)
        while False in statuses:
            await asyncio.sleep(_POLL_SECONDS)
            statuses = await self._call_workers("grammar_status", key)
        for status in statuses:
            if isinstance(status, str):
                await self._call_workers("drop_grammar", key)
                raise MaskError(status)

    async def _make_room(self, needed: int) -> None:
        excess = sum(self._sizes.values()) + needed - self._max_bytes
        for key in list(self._sizes):
            if excess <= 0:
                break
            if key not in self._pins:
                excess -= self._sizes.pop(key)
                del self._loads[key]
                await self._call_workers("drop_grammar", key)
