"""The Ray Data actor of a job. It hosts one engine, and outlives rows that kill it."""

import asyncio
import contextlib
import logging
import pickle
from collections import Counter
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from goodform import telemetry
from goodform.documents.document import Document, Failure
from goodform.errors import EngineError, GoodformError, one_line
from goodform.pipelines.runs.part import OpenPart
from goodform.pipelines.runs.plan import WorkUnit
from goodform.records.run_folder import AnyRecord, RunFolder

SAVE_SECONDS = 20.0

# One death may be chance. After two, a unit's rows run alone, and a row with two of its own fails.
_CRASHES_TO_SUSPECT = 2
_CRASHES_WITHOUT_A_RECORD = 8
_CRASHED = Failure("crashed_worker", "the worker died twice with only this document running")

logger = logging.getLogger(__name__)


class Task(Protocol):
    """What a job does with each document. It is sent to the worker before it starts."""

    async def start(self) -> None: ...

    def stop(self) -> None: ...

    async def record(self, document: Document) -> AnyRecord:
        """Raises EngineError if the engine has died."""

    def failed(self, document: Document, failure: Failure) -> AnyRecord: ...


@dataclass(frozen=True)
class JobAssignment:
    task: Task
    folder: RunFolder
    job: str
    """Tells this job from earlier ones on the same run."""
    retry_failed: bool = False


class Worker:
    """Takes several units at once, so that the engine's batch refills as documents finish.

    It writes each unit's part itself, since Ray Data holds a task's output back. Units and
    outcomes travel pickled, which keeps Arrow from guessing at their types.
    """

    def __init__(self, assignment: JobAssignment) -> None:
        self._assignment = assignment
        self._task = assignment.task
        self._started: asyncio.Task[None] | None = None
        self._crashes = 0
        self._lock = _SharedLock()

    async def __call__(self, batch: Mapping[str, Sequence[bytes]]) -> dict[str, list[bytes]]:
        outcomes = await asyncio.gather(*(self.do(pickle.loads(unit)) for unit in batch["unit"]))
        # Ray Data kills its actors without warning once the last unit is done.
        await asyncio.to_thread(telemetry.flush)
        return {"outcome": [pickle.dumps(outcome) for outcome in outcomes]}

    async def do(self, unit: WorkUnit | GoodformError) -> Counter[str] | GoodformError:
        """The statuses of the unit's records, or what must end the job."""
        if isinstance(unit, GoodformError):
            return unit
        job = self._assignment
        try:
            part = await asyncio.to_thread(
                OpenPart, job.folder, unit, job.job, retry_failed=job.retry_failed
            )
            while part.left():
                await self._try(part)
            await asyncio.to_thread(part.close)
        except GoodformError as cause:
            return cause
        return part.statuses()

    async def _try(self, part: OpenPart) -> None:
        """A dead engine fails no row: it is replaced, and the rows run again."""
        is_suspect = part.tries >= _CRASHES_TO_SUSPECT
        async with self._lock.take(alone=is_suspect):
            needs_engine = not all(document.failure for document in part.left())
            if needs_engine:
                self._started = self._started or asyncio.create_task(self._task.start())
                await self._started
            started = self._started
            try:
                await (self._one_by_one(part) if is_suspect else self._together(part))
            except EngineError as cause:
                if started is self._started:
                    # The rows of a retry may well be nothing but those that kill it.
                    crashes = self._crashes + (not self._assignment.retry_failed)
                    if crashes == _CRASHES_WITHOUT_A_RECORD:
                        raise EngineError(f"{cause}, {crashes} times over") from cause
                    self._crashes, self._started = crashes, asyncio.create_task(self._restart())
                await asyncio.to_thread(part.save)

    async def _together(self, part: OpenPart) -> None:
        part.tries += 1
        await asyncio.to_thread(part.mark)
        rows = [asyncio.create_task(self._run(part, document)) for document in part.left()]
        try:
            while (await asyncio.wait(rows, timeout=SAVE_SECONDS))[1]:
                await asyncio.to_thread(part.save)
            await asyncio.gather(*rows)
        finally:
            for row in rows:
                row.cancel()

    async def _one_by_one(self, part: OpenPart) -> None:
        for document in part.left():
            if part.crashes[document.source] >= _CRASHES_TO_SUSPECT:
                part.add(document, self._task.failed(document, _CRASHED))
            else:
                part.crashes[document.source] += 1
                await asyncio.to_thread(part.mark)
                await self._run(part, document)
            await asyncio.to_thread(part.save)

    async def _run(self, part: OpenPart, document: Document) -> None:
        if document.failure:
            return part.add(document, self._task.failed(document, document.failure))
        try:
            record = await self._task.record(document)
            self._crashes = 0
        except EngineError:
            raise
        except Exception as cause:
            logger.exception("Could not process %s", document.source)
            record = self._task.failed(document, Failure(GoodformError.code, one_line(cause)))
        return part.add(document, record)

    async def _restart(self) -> None:
        await asyncio.to_thread(self._task.stop)
        await self._task.start()


class _SharedLock:
    """Lets many go at once, or one alone."""

    def __init__(self) -> None:
        self._door = asyncio.Lock()
        self._inside = 0
        self._empty = asyncio.Event()

    @contextlib.asynccontextmanager
    async def take(self, *, alone: bool) -> AsyncIterator[None]:
        async with self._door:
            if alone:
                while self._inside:
                    self._empty.clear()
                    await self._empty.wait()
                yield
                return
            self._inside += 1
        try:
            yield
        finally:
            self._inside -= 1
            self._empty.set()
