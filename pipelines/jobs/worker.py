"""The Ray Data actor of a job. It hosts one engine, and survives rows that crash the engine."""

import asyncio
import contextlib
import logging
import pickle
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

from goodform import telemetry
from goodform.documents.document import Document, Failure
from goodform.errors import DiskFullError, EndpointError, EngineError, GoodformError, one_line
from goodform.pipelines.runs.part import OpenPart
from goodform.pipelines.runs.plan import WorkUnit
from goodform.records.run_folder import AnyRecord, RunFolder

SAVE_SECONDS = 20.0

# One crash may be chance. After two, a unit's rows run one at a time, and a row fails once the
# worker has crashed twice on it alone.
_CRASHES_TO_SUSPECT = 2
_CRASHES_WITHOUT_A_RECORD = 8
_CRASHED = Failure("crashed_worker", "the worker died twice with only this document running")

logger = logging.getLogger(__name__)


class Task(Protocol):
    """What a worker runs. It is sent to the worker before it starts."""

    def prepare(self) -> None:
        """Begins what `start` will wait for, while the first documents are still being read."""

    async def start(self) -> None: ...

    def stop(self) -> None: ...


class DocumentTask(Task, Protocol):
    """What a job does with each document."""

    async def record(self, document: Document) -> AnyRecord:
        """Raises EngineError if the engine has died."""

    def failed(self, document: Document, failure: Failure) -> AnyRecord: ...


_Task = TypeVar("_Task", bound=Task)


@dataclass(frozen=True)
class JobAssignment(Generic[_Task]):
    """What each worker is told about its job."""

    task: _Task
    folder: RunFolder
    lock_token: str
    """Tells this job from earlier ones on the same run."""
    retry_failed: bool = False


@dataclass(frozen=True)
class WorkerPool:
    resources: dict[str, Any]
    """Of one actor."""
    most_workers: int | None
    """None lets it grow with the cluster."""

    @property
    def needs(self) -> dict[str, float]:
        """`resources`, by the names that a node gives them."""
        return {"CPU": self.resources["num_cpus"], "GPU": self.resources["num_gpus"]}


class PartWorker(ABC, Generic[_Task]):
    """Takes several units at once, so that the engine's batch refills as documents finish.

    It writes each unit's part itself, since Ray Data holds a task's output back. Units and
    outcomes travel pickled, which keeps Arrow from guessing at their types.
    """

    def __init__(self, assignment: JobAssignment[_Task]) -> None:
        self.assignment = assignment
        self.task = assignment.task
        self._engine_start: asyncio.Task[None] | None = None
        self._crashes = 0
        self._has_saved = False
        self._lock = _SharedLock()
        self.task.prepare()

    async def __call__(self, batch: Mapping[str, Sequence[bytes]]) -> dict[str, list[bytes]]:
        outcomes = await asyncio.gather(*(self.do(pickle.loads(unit)) for unit in batch["unit"]))
        # Ray Data kills its actors without warning once the last unit is done.
        await asyncio.to_thread(telemetry.flush)
        return {"outcome": [pickle.dumps(outcome) for outcome in outcomes]}

    async def do(self, unit: WorkUnit | GoodformError) -> Counter[str] | GoodformError:
        """The statuses of the unit's records, or the error that must end the job."""
        if isinstance(unit, GoodformError):
            return unit
        try:
            part = await asyncio.to_thread(self.open_part, unit)
            while part.left():
                await self._try(part)
            await asyncio.to_thread(part.close)
        except GoodformError as cause:
            return cause
        return part.statuses()

    @abstractmethod
    def open_part(self, unit: WorkUnit) -> OpenPart: ...

    @abstractmethod
    async def answered(self, part: OpenPart, document: Document) -> AnyRecord: ...

    @abstractmethod
    def failed(self, part: OpenPart, document: Document, failure: Failure) -> AnyRecord: ...

    async def _try(self, part: OpenPart) -> None:
        """If the engine crashes, no row fails: the engine is replaced, and the rows stay to do."""
        is_suspect = part.tries >= _CRASHES_TO_SUSPECT
        async with self._lock.take(alone=is_suspect):
            needs_engine = not all(document.failure for document in part.left())
            if needs_engine:
                if not self._engine_start:
                    self._engine_start = asyncio.create_task(self.task.start())
                await self._engine_start
            engine_start = self._engine_start
            try:
                if is_suspect:
                    await self._run_one_by_one(part)
                else:
                    await self._run_together(part)
            except EngineError as cause:
                # Every running unit sees the crash, and only the first replaces the engine.
                if engine_start is self._engine_start:
                    self._replace_engine(cause)
                await asyncio.to_thread(part.save)
            except (EndpointError, DiskFullError):
                # The job ends here, and what was paid for is kept.
                await asyncio.to_thread(part.save)
                raise

    async def _run_together(self, part: OpenPart) -> None:
        part.tries += 1
        await asyncio.to_thread(part.write_marker)
        rows = [asyncio.create_task(self._run(part, document)) for document in part.left()]
        try:
            if not self._has_saved:
                # A worker's first record is saved at once, so that the user can look at it.
                await asyncio.wait(rows, return_when=asyncio.FIRST_COMPLETED)
                self._has_saved = True
                await asyncio.to_thread(part.save)
            while True:
                _, running = await asyncio.wait(rows, timeout=SAVE_SECONDS)
                if not running:
                    break
                await asyncio.to_thread(part.save)
            await asyncio.gather(*rows)
        finally:
            for row in rows:
                row.cancel()

    async def _run_one_by_one(self, part: OpenPart) -> None:
        for document in part.left():
            if part.crashes[document.source] >= _CRASHES_TO_SUSPECT:
                part.add(document, self.failed(part, document, _CRASHED))
            else:
                # A crash can't be counted afterwards. Adding the record takes this back.
                part.crashes[document.source] += 1
                await asyncio.to_thread(part.write_marker)
                await self._run(part, document)
            await asyncio.to_thread(part.save)

    async def _run(self, part: OpenPart, document: Document) -> None:
        part.add(document, await self._record_of(part, document))

    async def _record_of(self, part: OpenPart, document: Document) -> AnyRecord:
        if document.failure:
            return self.failed(part, document, document.failure)
        try:
            record = await self.answered(part, document)
        except (EngineError, EndpointError, DiskFullError):
            raise
        except Exception as cause:
            logger.exception("Could not process %s", document.source)
            return self.failed(part, document, Failure(GoodformError.code, one_line(cause)))
        self._crashes = 0
        return record

    def _replace_engine(self, cause: EngineError) -> None:
        """Raises EngineError if it has crashed too often since the last record."""
        # The rows of a retry may well be nothing but those that crash it, so those don't count.
        if not self.assignment.retry_failed:
            crashes = self._crashes + 1
            if crashes == _CRASHES_WITHOUT_A_RECORD:
                raise EngineError(f"{cause}, {crashes} times over") from cause
            self._crashes = crashes
        self._engine_start = asyncio.create_task(self._restart())

    async def _restart(self) -> None:
        await asyncio.to_thread(self.task.stop)
        await self.task.start()


class Worker(PartWorker[DocumentTask]):
    """Gives each document of a unit its record."""

    def open_part(self, unit: WorkUnit) -> OpenPart:
        job = self.assignment
        is_to_redo = _has_failed if job.retry_failed else None
        return OpenPart(job.folder, unit, job.lock_token, is_to_redo)

    async def answered(self, part: OpenPart, document: Document) -> AnyRecord:
        return await self.task.record(document)

    def failed(self, part: OpenPart, document: Document, failure: Failure) -> AnyRecord:
        return self.task.failed(document, failure)


def _has_failed(record: AnyRecord) -> bool:
    return record.status == "failed"


class _SharedLock:
    """Held by many at once, or by one alone."""

    def __init__(self) -> None:
        self._entry = asyncio.Lock()
        self._holders = 0
        self._no_holders = asyncio.Event()

    @contextlib.asynccontextmanager
    async def take(self, *, alone: bool) -> AsyncIterator[None]:
        async with self._entry:
            if alone:
                while self._holders:
                    self._no_holders.clear()
                    await self._no_holders.wait()
                yield
                return
            self._holders += 1
        try:
            yield
        finally:
            self._holders -= 1
            self._no_holders.set()
