"""A job whose model answers at once, for faults and for scale. It runs on a real cluster.

python -m tests.support.stand_in INPUT OUTPUT
"""

import asyncio
import json
import os
import sys

from goodform.documents.readers import ReadOptions
from goodform.errors import EngineError
from goodform.pipelines.jobs.job import Job, JobOptions, JobSpec
from goodform.pipelines.jobs.ocr_stage import OcrStage
from goodform.pipelines.jobs.worker import Worker, WorkerPool
from goodform.records.record import ContractId, FieldAudit, Record
from goodform.settings import load_settings


class StandIn:
    """A document's text says what goes wrong."""

    def __init__(self):
        self.seen = []
        self.starts = 0
        self.is_dead = False

    def prepare(self):
        pass

    async def start(self):
        self.starts += 1
        self.is_dead = False

    def stop(self):
        pass

    async def record(self, document):
        self.seen.append(document.id)
        if document.text == "kill the actor":
            os._exit(1)
        self.is_dead |= document.text == "kill the engine"
        was_dead = self.is_dead
        await asyncio.sleep(0)
        if was_dead or self.is_dead:
            raise EngineError("the engine has died")
        if document.text == "raise" and self.seen.count(document.id) == 1:
            raise ValueError("a bug")
        fields = {"/size": FieldAudit()}
        return Record(
            document, ContractId("stand-in", 1), data={"size": len(document.text)}, fields=fields
        )

    def failed(self, document, failure):
        if "break the worker" in document.source:
            raise RuntimeError("a fault outside any row")
        return Record(document, ContractId("stand-in", 1), error=failure)


class StandInJob(Job):
    kind = "stand-in"

    def __init__(self, order, task=None, fingerprint=None):
        super().__init__(order, ReadOptions.of(order.settings))
        self._task = task or StandIn()
        self._given_fingerprint = fingerprint or {}

    def job_spec(self):
        engine = self.options.settings.engine
        most = engine.most_replicas if engine.replicas or engine.autoscaling else None
        pool = WorkerPool({"num_cpus": 1, "num_gpus": 0}, most)
        return JobSpec(self._task, self._given_fingerprint, {}, pool, batch_size=512)

    def finish(self, manifest, summary):
        pass


class WithoutRay:
    """Has the same worker do the same units, in this process."""

    def _run_backlog(self, on_part):
        sections = ((self._run_state.section(n), done) for n, done in self.backlog.sections.items())
        stage = OcrStage(self.folder, self._read_options, self.options.retry_failed)
        units = [
            stage.do(unit)
            for section, done in sections
            for unit in section.units(self._read_options, done, 0)
        ]
        self._do(Worker(self._assignment(self._spec.task)), units, on_part)

    def _do(self, worker, units, on_part):
        async def work():
            for outcome in asyncio.as_completed(map(worker.do, units)):
                if isinstance(result := await outcome, Exception):
                    raise result
                on_part(result)

        # With a factory, the runner leaves the loop of the asynchronous tests alone.
        with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
            runner.run(work())


class LocalJob(WithoutRay, StandInJob):
    pass


def main(*arguments):
    job = StandInJob(JobOptions(arguments[:-1], arguments[-1], load_settings()))
    with job.opened():
        summary = job.run(lambda _: None)
    print(json.dumps({"left": job.backlog.left, **summary.counts()}))


if __name__ == "__main__":
    # By its own name, so that workers can import what it sends them.
    from tests.support import stand_in

    stand_in.main(*sys.argv[1:])
