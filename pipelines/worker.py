"""The Ray Data actor of an extraction job. It hosts one engine."""

import asyncio
import logging
import pickle
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from goodform.engine.engine import Engine
from goodform.engine.spec import EngineSpec
from goodform.errors import EngineError, GoodformError, one_line
from goodform.extraction.contract import Contract
from goodform.extraction.extractor import DocumentExtractor
from goodform.extraction.records import Document, Failure, Record
from goodform.grammar.cache import ClusterCache
from goodform.pipelines.inputs import WorkUnit
from goodform.pipelines.jsonl import Columns
from goodform.pipelines.run_folder import RunFolder
from goodform.settings import Settings

_ENGINE_RESTARTS = 2

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Assignment:
    contract: Contract
    settings: Settings
    spec: EngineSpec
    columns: Columns
    folder: RunFolder


class ExtractionWorker:
    """Takes several units at once, so that the engine's batch refills as documents finish.

    It writes each unit's part itself, since Ray Data holds a task's output back. Units and
    outcomes travel pickled, which keeps Arrow from guessing at their types.
    """

    def __init__(self, assignment: Assignment) -> None:
        self._assignment = assignment
        self._starts = 0
        self._running: asyncio.Task[tuple[Engine, DocumentExtractor]] | None = None

    async def __call__(self, batch: Mapping[str, Sequence[bytes]]) -> dict[str, list[bytes]]:
        outcomes = await asyncio.gather(*(self._do(pickle.loads(unit)) for unit in batch["unit"]))
        return {"outcome": [pickle.dumps(outcome) for outcome in outcomes]}

    async def _do(self, unit: WorkUnit) -> Counter[str] | GoodformError:
        try:
            documents = await asyncio.to_thread(unit.read, self._assignment.columns)
            records = await asyncio.gather(*map(self._extract, documents))
            rows = (record.to_json() for record in records)
            await asyncio.to_thread(self._assignment.folder.write_part, unit.name, rows)
        except GoodformError as cause:
            return cause
        return Counter(record.status for record in records)

    async def _extract(self, document: Document) -> Record:
        """A dead engine fails no row: it is replaced, and the row runs again."""
        while True:
            running = self._running = self._running or asyncio.create_task(self._start())
            _, extractor = await running
            try:
                return await extractor.extract(document)
            except EngineError as cause:
                if running is self._running:
                    if self._starts > _ENGINE_RESTARTS:
                        raise EngineError(f"{cause}, {self._starts} times over") from cause
                    self._running = asyncio.create_task(self._start(running.result()[0]))
            except GoodformError:
                raise
            except Exception as cause:
                logger.exception("Could not extract %s", document.source)
                return extractor.failed(document, Failure(GoodformError.code, one_line(cause)))

    async def _start(self, dead: Engine | None = None) -> tuple[Engine, DocumentExtractor]:
        self._starts += 1
        if dead:
            await asyncio.to_thread(dead.shutdown)
        job = self._assignment
        engine = await Engine.start(job.spec, ClusterCache())
        return engine, DocumentExtractor(engine, job.contract, job.settings)
