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
from goodform.engine.planning import ModelSpec, RunningModel, start_model
from goodform.engine.requests import Delta, Event, Request
from goodform.errors import GoodformError, UsageError
from goodform.extraction.escalation import Escalator
from goodform.extraction.extractor import DocumentExtractor
from goodform.grammar.cache.cluster import ClusterCache
from goodform.records.record import Record
from goodform.settings import Settings
from goodform.telemetry import metrics_hub

_KEPT_EXTRACTORS = 64
# A message costs milliseconds on its way through Serve, so many streams send fewer, longer ones.
# On a CPU that time is taken from the model, so the pauses between messages are longer there.
_PAUSE_SECONDS_PER_STREAM = {"gpu": 0.004, "cpu": 0.015}
_LONGEST_PAUSE_SECONDS = {"gpu": 0.25, "cpu": 1.0}


@dataclass(frozen=True)
class ExtractionSetup:
    """All that a replica needs to build an extractor."""

    key: bytes
    """A hash of the other two fields, by which extractors are cached and requests are routed."""
    contract: Contract
    settings: Settings


class ModelReplica:
    """Runs the gateway's requests on one engine.

    Errors are returned and not raised, since Serve would log them with the user's text.
    Each method's `affinity` argument is read only by the router.
    """

    _engine: RunningModel | None = None

    async def __init__(self, spec: ModelSpec, name: str, settings: Settings) -> None:  # type: ignore[misc]
        metrics_hub.report(settings, "replica", name)
        self._extractors: LRUCache[bytes, DocumentExtractor] = LRUCache(_KEPT_EXTRACTORS)
        self._escalators: LRUCache[bytes, Escalator] = LRUCache(_KEPT_EXTRACTORS)
        self._streams = 0
        self._device = "gpu" if spec.gpus else "cpu"
        self._engine = await start_model(spec, ClusterCache())

    async def stream(
        self, request: Request, context: telemetry.Context, *, affinity: bytes
    ) -> AsyncGenerator[list[Event | GoodformError]]:
        waiting: list[Event | GoodformError] = []
        arrived = asyncio.Event()

        async def gather() -> None:
            try:
                async for event in self._events(request, context):
                    _append_merging_text(waiting, event)
                    arrived.set()
            finally:
                arrived.set()

        self._streams += 1
        gathering = asyncio.create_task(gather())
        try:
            while waiting or not gathering.done():
                await arrived.wait()
                arrived.clear()
                if waiting:
                    batch = waiting.copy()
                    waiting.clear()
                    yield batch
                if pause := self._pause_seconds():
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
        with telemetry.within(context):
            try:
                extractor = await self._extractor(setup)
                return [await extractor.extract(document)]
            except GoodformError as cause:
                return [cause]

    async def escalate(
        self, setup: ExtractionSetup, record: Record, context: telemetry.Context, *, affinity: bytes
    ) -> list[Record | GoodformError]:
        assert self._engine
        with telemetry.within(context):
            try:
                if not (escalator := self._escalators.get(setup.key)):
                    escalator = await asyncio.to_thread(
                        Escalator, self._engine, setup.contract, setup.settings
                    )
                    self._escalators[setup.key] = escalator
                return [await escalator.escalate(record)]
            except GoodformError as cause:
                return [cause]

    async def _extractor(self, setup: ExtractionSetup) -> DocumentExtractor:
        assert self._engine
        if cached := self._extractors.get(setup.key):
            return cached
        built = await asyncio.to_thread(
            DocumentExtractor, self._engine, setup.contract, setup.settings
        )
        # Another request may have built one meanwhile, and both must share its cache of results.
        return self._extractors.setdefault(setup.key, built)

    def _pause_seconds(self) -> float:
        pause = _PAUSE_SECONDS_PER_STREAM[self._device] * (self._streams - 1)
        return min(pause, _LONGEST_PAUSE_SECONDS[self._device])

    async def _events(
        self, request: Request, context: telemetry.Context
    ) -> AsyncGenerator[Event | GoodformError]:
        if not isinstance(self._engine, Engine):
            yield UsageError("this model is on another server, so it answers only /v1/extract here")
            return
        with telemetry.within(context):
            try:
                async with contextlib.aclosing(self._engine.serve(request)) as events:
                    async for event in events:
                        yield event
            except GoodformError as cause:
                yield cause

    async def check_health(self) -> None:
        assert self._engine
        self._engine.check_health()

    def __del__(self) -> None:
        if self._engine:
            self._engine.shutdown()
        telemetry.stop()


def _append_merging_text(
    waiting: list[Event | GoodformError], event: Event | GoodformError
) -> None:
    """A delta that continues the last waiting one is merged into it, to make fewer messages."""
    last = waiting[-1] if waiting else None
    if (
        isinstance(last, Delta)
        and isinstance(event, Delta)
        and (last.index, last.kind, last.call) == (event.index, event.kind, event.call)
    ):
        waiting[-1] = replace(last, text=last.text + event.text, tokens=last.tokens + event.tokens)
    else:
        waiting.append(event)
