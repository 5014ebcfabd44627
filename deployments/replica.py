"""The Serve replica that hosts one engine."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator
from dataclasses import dataclass, replace

from cachetools import LRUCache

from goodform import telemetry
from goodform.contracts.contract import Contract
from goodform.documents.document import Document
from goodform.engine.engine import Engine
from goodform.engine.requests import Delta, Event, Request
from goodform.engine.vllm.spec import EngineSpec
from goodform.errors import GoodformError
from goodform.extraction.extractor import DocumentExtractor
from goodform.grammar.cache.cluster import ClusterCache
from goodform.records.record import Record
from goodform.settings import Settings
from goodform.telemetry import metrics_hub

_KEPT_EXTRACTORS = 64
# A message costs milliseconds on its way through Serve, so many streams send fewer, longer ones.
# On a CPU that time is taken from the model. These are seconds for each stream, and at most.
_PAUSES = {"gpu": (0.004, 0.25), "cpu": (0.015, 1.0)}


@dataclass(frozen=True)
class ExtractionSetup:
    key: bytes
    """The same where the other two are."""
    contract: Contract
    settings: Settings


class ModelReplica:
    """An error is returned. If it were raised, Serve would log it with the user's text.

    Each method's `affinity` is for the router.
    """

    _engine: Engine | None = None

    async def __init__(self, spec: EngineSpec, name: str, settings: Settings) -> None:  # type: ignore[misc]
        metrics_hub.report(settings, "replica", name)
        self._extractors: LRUCache[bytes, DocumentExtractor] = LRUCache(_KEPT_EXTRACTORS)
        self._streams, self._pauses = 0, _PAUSES[spec.device]
        self._engine = await Engine.start(spec, ClusterCache())

    async def stream(
        self, request: Request, context: telemetry.Context, *, affinity: bytes
    ) -> AsyncGenerator[list[Event | GoodformError]]:
        waiting: list[Event | GoodformError] = []
        arrived = asyncio.Event()

        async def gather() -> None:
            try:
                async for event in self._events(request, context):
                    _add(waiting, event)
                    arrived.set()
            finally:
                arrived.set()

        self._streams += 1
        gathering = asyncio.create_task(gather())
        try:
            while waiting or not gathering.done():
                await arrived.wait()
                arrived.clear()
                batch, waiting[:] = waiting[:], []
                if batch:
                    yield batch
                if pause := min(self._pauses[0] * (self._streams - 1), self._pauses[1]):
                    await asyncio.wait([gathering], timeout=pause)
            gathering.result()
        finally:
            self._streams -= 1
            gathering.cancel()

    async def answer(
        self, request: Request, context: telemetry.Context, *, affinity: bytes
    ) -> list[Event | GoodformError]:
        return [event async for event in self._events(request, context)]

    async def extract(
        self,
        setup: ExtractionSetup,
        document: Document,
        context: telemetry.Context,
        *,
        affinity: bytes,
    ) -> list[Record | GoodformError]:
        assert self._engine
        with telemetry.within(context):
            try:
                if not (extractor := self._extractors.get(setup.key)):
                    terms = self._engine, setup.contract, setup.settings
                    extractor = await asyncio.to_thread(DocumentExtractor, *terms)
                    extractor = self._extractors.setdefault(setup.key, extractor)
                return [await extractor.extract(document)]
            except GoodformError as cause:
                return [cause]

    async def _events(
        self, request: Request, context: telemetry.Context
    ) -> AsyncGenerator[Event | GoodformError]:
        assert self._engine
        with telemetry.within(context):
            try:
                async with contextlib.aclosing(self._engine.serve(request)) as events:
                    async for event in events:
                        yield event
            except GoodformError as cause:
                yield cause

    async def check_health(self) -> None:
        assert self._engine
        self._engine.host.check_health()

    def __del__(self) -> None:
        if self._engine:
            self._engine.shutdown()
        telemetry.stop()


def _add(waiting: list[Event | GoodformError], event: Event | GoodformError) -> None:
    """Text that goes on from the last that is waiting joins it, and becomes one chunk."""
    last = waiting[-1] if waiting else None
    if (
        isinstance(last, Delta)
        and isinstance(event, Delta)
        and (last.index, last.kind, last.call) == (event.index, event.kind, event.call)
    ):
        waiting[-1] = replace(last, text=last.text + event.text, tokens=last.tokens + event.tokens)
    else:
        waiting.append(event)
