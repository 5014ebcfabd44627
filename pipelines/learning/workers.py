"""The Ray actors that need the model: one reads documents, and one trains. They run in turn."""

import asyncio
import contextlib
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import ray

from goodform.contracts.contract import Contract
from goodform.contracts.learnt import BaseModelId
from goodform.documents.document import Document
from goodform.engine.prompting import Prompter
from goodform.engine.vllm.launch import prepare_environment
from goodform.engine.vllm.spec import EngineSpec
from goodform.extraction.document_reader import DocumentReader
from goodform.extraction.extractor import DocumentExtractor
from goodform.extraction.labelled import LabelledText
from goodform.learning.document_lessons import lessons_of
from goodform.learning.lessons import EncodedLesson, encoded
from goodform.pipelines.jobs.engine_actor import engine_actor
from goodform.pipelines.jobs.engine_job import EngineTask
from goodform.records.record import Record
from goodform.settings import Settings
from goodform.storage.path import StoragePath

if TYPE_CHECKING:
    from goodform.learning.training import Progress

_STOP_SECONDS = 30
_RESUME = "; run the same command again to resume"
# A longer lesson takes too much time and memory for what it teaches.
_MOST_LESSON_TOKENS = 8192


class ReadingWorker(EngineTask):
    spec: EngineSpec

    def __init__(self, spec: EngineSpec, settings: Settings) -> None:
        super().__init__(spec, settings)
        self._extractors: dict[str, DocumentExtractor] = {}

    async def begin(self) -> tuple[BaseModelId, int]:
        """Starts the engine. Returns its model and the length of its context."""
        files = await asyncio.to_thread(self.spec.files)
        await asyncio.to_thread(self.spec.fetch_weights, files)
        await self.start()
        return BaseModelId.of(files), self.engine.context_length

    async def extract(self, contract: Contract, document: Document) -> Record:
        key = contract.learnt.digest if contract.learnt else ""
        if key not in self._extractors:
            self._extractors[key] = DocumentExtractor(self.engine, contract, self.settings)
        return await self._extractors[key].extract(document)

    async def begin_lessons(self, contract: Contract) -> None:
        self._reader = DocumentReader(self.engine, contract, self.settings)
        self._tokenizer = self.spec.tokenizer(self.spec.files())
        self._prompter = Prompter(self._tokenizer, [])

    async def lessons(self, example: LabelledText) -> list[EncodedLesson]:
        """Those that are not too long, and have something to teach."""
        lessons = await lessons_of(self._reader, example)
        found = (encoded(lesson, self._prompter, self._tokenizer) for lesson in lessons)
        context = min(self.engine.context_length, _MOST_LESSON_TOKENS)
        return [lesson for lesson in found if lesson.taught and len(lesson.tokens) <= context]


class TrainingWorker:
    def __init__(self, spec: EngineSpec) -> None:
        self._spec = spec

    def begin(self, lessons: Sequence[EncodedLesson], checkpoint: StoragePath) -> None:
        prepare_environment(self._spec)
        from goodform.learning.training import Trainer

        self._trainer = Trainer(self._spec, lessons, checkpoint)

    def train(self, seconds: float) -> Iterator["Progress"]:
        yield from self._trainer.train(seconds)

    def adapter_files(self) -> dict[str, bytes]:
        return self._trainer.adapter_files()


@contextlib.contextmanager
def reading_worker(spec: EngineSpec, settings: Settings) -> Iterator[Any]:
    """Yields the handle of an actor. The settings that it is sent hold no secret."""
    with engine_actor(
        ReadingWorker, spec, EngineTask(spec, settings).settings, advice=_RESUME
    ) as worker:
        yield worker
        ray.wait([worker.stop.remote()], timeout=_STOP_SECONDS)


def training_worker(spec: EngineSpec) -> contextlib.AbstractContextManager[Any]:
    return engine_actor(TrainingWorker, spec, advice=_RESUME)
