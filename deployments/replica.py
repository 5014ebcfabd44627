"""The Serve replica that hosts one engine."""

import asyncio
import contextlib
import threading
from collections.abc import AsyncGenerator, Iterator
from dataclasses import dataclass, replace

from cachetools import LRUCache

from goodform import telemetry, text_caches
from goodform.abandonment import abandoned_when
from goodform.contracts.contract import Contract
from goodform.deployments.faults import as_goodform_error
from goodform.deployments.request_threads import RequestThreads, private_thread
from goodform.deployments.routing import Route
from goodform.deployments.workload import EXTRA_SEQUENCES
from goodform.documents.document import Document
from goodform.engine.engine import Engine
from goodform.engine.language_model import PresetModel
from goodform.engine.planning import ModelSpec, RunningModel, start_model
from goodform.engine.requests import Delta, Event, Request
from goodform.engine.sharing import SharedBatch
from goodform.errors import GoodformError, HttpError, UsageError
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
    """A hash of the other fields, by which extractors are cached and requests are routed."""
    contract: Contract
    settings: Settings
    cache_salt: str | None = None


class ModelReplica:
    """Runs the gateway's requests on one engine.

    Errors are returned and not raised, since Serve would log them with the user's text.
    """

    _engine: RunningModel | None = None

    async def __init__(self, spec: ModelSpec, name: str, settings: Settings) -> None:  # type: ignore[misc]
        metrics_hub.report(settings, "replica", name)
        self._extractors: LRUCache[bytes, DocumentExtractor] = LRUCache(_KEPT_EXTRACTORS)
        self._escalators: LRUCache[bytes, Escalator] = LRUCache(_KEPT_EXTRACTORS)
        self._streams = 0
        self._device = "gpu" if spec.gpus else "cpu"
        asyncio.get_running_loop().set_default_executor(RequestThreads())
        self._engine = await start_model(spec, ClusterCache())
        if isinstance(self._engine, Engine):
            host = self._engine.host
            self._batch = SharedBatch(spec.batch_size, host.spec.step_tokens, host.use_long_steps)
        else:
            self._batch = SharedBatch(spec.batch_size, step_tokens=1)

    async def stream(
        self, request: Request, context: telemetry.Context, *, route: Route
    ) -> AsyncGenerator[list[Event | GoodformError]]:
        waiting: list[Event | GoodformError] = []
        arrived = asyncio.Event()

        async def gather() -> None:
            try:
                async for event in self._events(request, context, route):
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
        self, request: Request, context: telemetry.Context, *, route: Route
    ) -> list[Event | GoodformError]:
        return [event async for event in self._events(request, context, route)]

    async def count_tokens(
        self, request: Request, context: telemetry.Context, *, route: Route
    ) -> list[int | GoodformError]:
        with self._serving(context, route):
            try:
                return [await self._local_engine().measure_prompt(request)]
            except Exception as cause:
                return [as_goodform_error(cause)]

    async def extract(
        self,
        setup: ExtractionSetup,
        document: Document,
        context: telemetry.Context,
        *,
        route: Route,
    ) -> list[Record | GoodformError]:
        with self._serving(context, route):
            try:
                extractor = await self._extractor(setup)
                return [await extractor.extract(document)]
            except Exception as cause:
                return [as_goodform_error(cause)]

    async def escalate(
        self, setup: ExtractionSetup, record: Record, context: telemetry.Context, *, route: Route
    ) -> list[Record | GoodformError]:
        assert self._engine
        with self._serving(context, route):
            try:
                if not (escalator := self._escalators.get(setup.key)):
                    self._check_salt(setup)
                    model = PresetModel(self._engine, cache_salt=setup.cache_salt)
                    escalator = await asyncio.to_thread(
                        Escalator, model, setup.contract, setup.settings
                    )
                    self._escalators[setup.key] = escalator
                return [await escalator.escalate(record)]
            except Exception as cause:
                return [as_goodform_error(cause)]

    async def forget_documents(self) -> None:
        """Empties every cache that may hold some of a document or of an answer."""
        text_caches.clear()
        if isinstance(self._engine, Engine):
            await self._engine.forget_documents()

    async def record_autoscaling_stats(self) -> dict[str, float]:
        return {EXTRA_SEQUENCES: self._batch.extra_sequences()}

    @contextlib.contextmanager
    def _serving(self, context: telemetry.Context, route: Route) -> Iterator[None]:
        threads = private_thread() if route.weight > 1 else contextlib.nullcontext()
        ended = threading.Event()
        try:
            with telemetry.within(context), self._batch.request(), threads, abandoned_when(ended):
                yield
        finally:
            ended.set()

    def _local_engine(self) -> Engine:
        if not isinstance(self._engine, Engine):
            raise UsageError("this model is on another server, so it answers only /v1/extract here")
        return self._engine

    def _check_salt(self, setup: ExtractionSetup) -> None:
        if setup.cache_salt and not isinstance(self._engine, Engine):
            reason = "this model is on another server, whose cache can't be salted from here"
            raise HttpError(400, "invalid_request", f"{reason}; leave it out", "cache_salt")

    async def _extractor(self, setup: ExtractionSetup) -> DocumentExtractor:
        assert self._engine
        if cached := self._extractors.get(setup.key):
            return cached
        self._check_salt(setup)
        built = await asyncio.to_thread(
            DocumentExtractor, self._engine, setup.contract, setup.settings, setup.cache_salt
        )
        # Another request may have built one meanwhile, and both must share its cache of results.
        return self._extractors.setdefault(setup.key, built)

    def _pause_seconds(self) -> float:
        pause = _PAUSE_SECONDS_PER_STREAM[self._device] * (self._streams - 1)
        return min(pause, _LONGEST_PAUSE_SECONDS[self._device])

    async def _events(
        self, request: Request, context: telemetry.Context, route: Route
    ) -> AsyncGenerator[Event | GoodformError]:
        with self._serving(context, route):
            try:
                async with contextlib.aclosing(self._local_engine().serve(request)) as events:
                    async for event in events:
                        yield event
            except Exception as cause:
                yield as_goodform_error(cause)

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
