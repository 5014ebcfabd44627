"""Tries the contract as it is, with examples and with an adapter, all within the time given."""

import functools
import json
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import ray

from goodform.contracts.contract import Contract, load_contract
from goodform.contracts.learnt import BaseModelId
from goodform.engine.vllm.spec import EngineSpec
from goodform.errors import ContractError, ModelError, one_line
from goodform.learning.learnt_folder import CONTRACT_FILE, Knowledge, with_adapter, write_folder
from goodform.learning.lessons import EncodedLesson
from goodform.model_files import ModelFiles
from goodform.pipelines.learning.output_folder import OutputFolder
from goodform.pipelines.learning.report import TrialName
from goodform.pipelines.learning.syllabus import LEAST_DOCUMENTS, LEAST_FOR_AN_ADAPTER, Syllabus
from goodform.pipelines.learning.trials import Trial
from goodform.pipelines.learning.workers import reading_worker, training_worker
from goodform.records.record import Record
from goodform.settings import Settings
from goodform.wording import counted

# The most that these steps may take of the whole time.
_FIRST_TRIAL_SHARE = 0.15
_RANKING_SHARE = 0.1
_LESSONS_SHARE = 0.1
_LEAST_RANKING_SECONDS = 10
_LEAST_TRAINING_SECONDS = 30
_SECONDS_TO_FINISH = 15
_NOTE_EVERY_SECONDS = 30
_TITLES = {
    "before": "Measuring the contract as it is",
    "examples": "Measuring it with examples",
    "adapter": "Measuring it with the adapter",
}


class _NoAdapterError(Exception):
    """Says why none can be trained."""


class Reporter(Protocol):
    def say(self, message: str) -> None: ...

    def progress(self, message: str, seconds_left: float) -> None:
        """Called often. `seconds_left` is the most that the whole job should still take."""


@dataclass
class Experiment:
    """Every step's result is saved, and is not worked out again. Ray must be joined."""

    current: Contract
    syllabus: Syllabus
    spec: EngineSpec
    files: ModelFiles
    settings: Settings
    output: OutputFolder
    seconds: float
    reporter: Reporter

    def __post_init__(self) -> None:
        self.notes: list[str] = []
        """Why something was not tried, or not in full."""

    def run(self) -> dict[TrialName, Trial]:
        """From the simplest to the most elaborate."""
        if not self.output.noted("has_read"):
            self._read_with_the_base_model()
        trials: dict[TrialName, Trial] = {
            "before": self._trial("before", self.current),
            "examples": self._trial("examples", self._with_examples[0]),
        }
        try:
            trials["adapter"] = self._adapter_trial()
        except (_NoAdapterError, ModelError, ContractError) as cause:
            self.notes.append(f"No adapter was tried: {one_line(cause)}.")
        return trials

    def _adapter_trial(self) -> Trial:
        if obstacle := self._obstacle_to_an_adapter():
            raise _NoAdapterError(obstacle)
        adapted = self._with_adapter()
        if self.output.records("adapter") is None:
            self._read_with_the_adapter(adapted)
        passes = self.output.noted("passes")
        advice = " With more --minutes it may do better." if passes < 1 else ""
        self.notes.append(f"The adapter made {passes:.1f} passes over its labels.{advice}")
        return self._trial("adapter", adapted)

    @functools.cached_property
    def knowledge_of_all(self) -> Knowledge:
        """The examples and the ranking from all labels, those that were kept back too."""
        return self.syllabus.knowledge_without([], self._ranking_seconds)

    @property
    def _left(self) -> float:
        return self.seconds - self.output.seconds_spent

    @property
    def _ranking_seconds(self) -> float:
        return max(self.seconds * _RANKING_SHARE, _LEAST_RANKING_SECONDS)

    @property
    def _measured(self) -> int:
        return len(self.output.records("examples") or [])

    def _trial(self, name: TrialName, contract: Contract) -> Trial:
        """On the documents that the second trial had time for."""
        records = (self.output.records(name) or [])[: self._measured]
        return Trial(contract, self.syllabus.kept_back[: len(records)], records)

    @functools.cached_property
    def _with_examples(self) -> list[Contract]:
        """For each fold, a contract that has learnt from all other documents.

        It keeps the adapter of the current contract, if that has one.
        """
        contracts = []
        folds = self.syllabus.folds()
        for number, fold in enumerate(folds):
            folder = self.output.step(f"examples-{number}")
            if not (folder / CONTRACT_FILE).entry():
                knowledge = self.syllabus.knowledge_without(
                    fold, self._ranking_seconds / len(folds)
                )
                write_folder(
                    folder, self.syllabus.contract, knowledge.with_adapter_of(self.current)
                )
            contracts.append(load_contract(str(folder / CONTRACT_FILE)))
        return contracts

    def _read_with_the_base_model(self) -> None:
        tried = [self.current, *self._with_examples] if self.current.with_adapter else []
        earlier = filter(None, (contract.with_adapter for contract in tried))
        with reading_worker(self.spec.with_adapters(earlier, self.files), self.settings) as worker:
            began = time.monotonic()
            started = worker.begin.remote()
            contracts = self._with_examples
            base, context_length = ray.get(started)
            self.output.note(
                base=base.model_dump(),
                context_length=context_length,
                start_seconds=time.monotonic() - began,
            )
            kept_back = len(self.syllabus.kept_back)
            most_seconds = self.seconds * _FIRST_TRIAL_SHARE
            measured = self._measure(worker, "before", [self.current] * kept_back, most_seconds)
            by_document = [contracts[index % len(contracts)] for index in range(measured)]
            measured = self._measure(worker, "examples", by_document, 2 * most_seconds)
            if not self._obstacle_to_an_adapter():
                self._write_lessons(worker, contracts[0], measured)
        self.output.note(has_read=True)

    def _read_with_the_adapter(self, contract: Contract) -> None:
        spec = self.spec.only_for(contract.with_adapter, self.files)
        self.reporter.progress("Starting the model with the adapter", self._left)
        with reading_worker(spec, self.settings) as worker:
            started = worker.begin.remote()
            # It is fitted now, since a core is idle while the engine starts.
            _ = self.knowledge_of_all
            ray.get(started)
            self._measure(worker, "adapter", [contract] * self._measured)

    def _measure(
        self, worker: Any, name: TrialName, contracts: Sequence[Contract], seconds: float = math.inf
    ) -> int:
        """Reads the first kept-back documents, each by its contract. Returns how many it read."""
        if saved := self.output.records(name):
            return len(saved)
        began = time.monotonic()
        at_once = max(self.spec.batch_size // 4, LEAST_DOCUMENTS)
        calls: list[Any] = []
        running: list[Any] = []
        for contract, labelled in zip(contracts, self.syllabus.kept_back, strict=False):
            if len(running) == at_once:
                running = self._wait(running, name, len(calls), len(contracts))
                # Documents that run together end together, so half of the running work is done.
                done = len(calls) - len(running) / 2
                if (time.monotonic() - began) / done * (len(calls) + 1) > seconds:
                    break
            calls.append(worker.extract.remote(contract, labelled.document.without_words()))
            running.append(calls[-1])
        while running:
            running = self._wait(running, name, len(calls), len(calls))
        records: list[Record] = ray.get(calls)
        self.output.note(**{f"{name}_seconds_each": (time.monotonic() - began) / len(records)})
        self.output.save_records(name, records)
        return len(records)

    def _wait(self, running: list[Any], name: TrialName, begun: int, total: int) -> list[Any]:
        """Until one of the calls has ended. Returns the others."""
        ended, others = ray.wait(running)
        ray.get(ended)
        done = begun - len(others)
        self.reporter.progress(f"{_TITLES[name]}: {done} of {total} documents", self._left)
        return others

    def _obstacle_to_an_adapter(self) -> str | None:
        if self.syllabus.is_cross_validated:
            return f"that takes at least {LEAST_FOR_AN_ADAPTER} newly labelled documents"
        if self.files.has_vision:
            return "a vision model can't be trained"
        if "quantization_config" in self.files.config or self.spec.arguments.get("quantization"):
            return "a quantized model can't be trained"
        return None

    def _write_lessons(self, worker: Any, contract: Contract, measured: int) -> None:
        assert contract.learnt
        learnt = with_adapter(contract.learnt, self._base, self.output.noted("context_length"))
        ray.get(worker.begin_lessons.remote(contract.model_copy(update={"learnt": learnt})))
        examples = self.syllabus.examples_without(self.syllabus.kept_back[:measured])
        deadline = time.monotonic() + self.seconds * _LESSONS_SHARE
        lessons: list[EncodedLesson] = []
        for number, example in enumerate(examples, 1):
            lessons += ray.get(worker.lessons.remote(example))
            self.reporter.progress(f"Preparing {number} of {len(examples)} documents", self._left)
            if time.monotonic() > deadline:
                break
        self.output.step("lessons.json").write(json.dumps(lessons).encode())

    @property
    def _base(self) -> BaseModelId:
        return BaseModelId.model_validate(self.output.noted("base"))

    def _with_adapter(self) -> Contract:
        folder = self.output.step("adapter")
        if (folder / CONTRACT_FILE).entry():
            return load_contract(str(folder / CONTRACT_FILE))
        written = self.output.step("lessons.json").read()
        lessons = [EncodedLesson(*lesson) for lesson in json.loads(written[0])] if written else []
        checkpoint = self.output.step("checkpoint.safetensors")
        # An adapter is asked less than the base model, so its trial is no slower.
        trial_seconds = self.output.noted("before_seconds_each") * self._measured
        reserve = self.output.noted("start_seconds") + trial_seconds + _SECONDS_TO_FINISH
        if not lessons:
            raise _NoAdapterError("the documents don't spell their labels")
        if self._left - reserve < _LEAST_TRAINING_SECONDS and not checkpoint.entry():
            raise _NoAdapterError("that takes more --minutes")
        self.reporter.say(f"Training an adapter on {counted(len(lessons), 'question')}.")
        with training_worker(self.spec) as worker:
            ray.get(worker.begin.remote(lessons, checkpoint))
            self._train(worker, reserve)
            files = ray.get(worker.adapter_files.remote())
        assert self._with_examples[0].learnt
        knowledge = Knowledge.of_section(self._with_examples[0].learnt)
        adapted = knowledge.with_adapter(files, self._base, self.output.noted("context_length"))
        return write_folder(folder, self.syllabus.contract, adapted)

    def _train(self, worker: Any, reserve: float) -> None:
        noted_at = -math.inf
        passes = self.output.noted("passes") or 0.0
        for step in worker.train.remote(max(self._left - reserve, 0)):
            progress: Any = ray.get(step)
            passes = progress.passes
            message = f"Training: {passes:.2f} passes over the labels, loss {progress.loss:.3f}"
            self.reporter.progress(message, progress.seconds_left + reserve)
            if time.monotonic() - noted_at > _NOTE_EVERY_SECONDS:
                noted_at = time.monotonic()
                self.output.note(passes=passes)
        self.output.note(passes=passes)
