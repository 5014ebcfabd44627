"""A job's second pass, in which another model reads the flagged fields of the saved records."""

from goodform import telemetry
from goodform.contracts.contract import Contract
from goodform.documents.document import Document, Failure
from goodform.engine.planning import ModelSpec
from goodform.extraction.escalation import Escalator, failed_escalation
from goodform.pipelines.jobs.engine_job import EngineTask
from goodform.pipelines.jobs.worker import PartWorker
from goodform.pipelines.runs.part import OpenPart
from goodform.pipelines.runs.plan import WorkUnit
from goodform.records import record_json
from goodform.records.record import ContractId, Record
from goodform.records.run_folder import AnyRecord, RunFolder
from goodform.settings import Settings


class EscalationTask(EngineTask):
    def __init__(self, spec: ModelSpec, contract: Contract, settings: Settings) -> None:
        super().__init__(spec, settings)
        self._contract = contract

    async def start(self) -> None:
        await super().start()
        self._escalator = Escalator(self.engine, self._contract, self.settings)

    async def escalate(self, record: Record) -> Record:
        with telemetry.within(telemetry.Context("extract")):
            telemetry.label(contract=ContractId(self._contract.name, self._contract.version))
            return await self._escalator.escalate(record)


class EscalationWorker(PartWorker[EscalationTask]):
    """Its units hold no documents, since the part's records have their texts."""

    def open_part(self, unit: WorkUnit) -> OpenPart:
        job = self.assignment
        found = job.folder.part(unit.name).read()
        records = job.folder.records_in(
            unit.name, found[0] if found else b"", record_json.from_json
        )
        whole = WorkUnit(unit.name, [record.document for record in records])

        def is_to_redo(record: AnyRecord) -> bool:
            return isinstance(record, Record) and is_due(record, retry_failed=job.retry_failed)

        # A marker in `open/` would have a resumed job read this part's files again.
        return OpenPart(job.folder, whole, job.lock_token, is_to_redo, markers="reopened")

    async def answered(self, part: OpenPart, document: Document) -> Record:
        record = _first_record(part, document)
        # A worker that crashed may have saved it, and a model must not agree with itself.
        if not is_due(record, retry_failed=self.assignment.retry_failed):
            return record
        return await self.task.escalate(record)

    def failed(self, part: OpenPart, document: Document, failure: Failure) -> Record:
        return failed_escalation(_first_record(part, document), failure.message)


def is_due(record: Record, *, retry_failed: bool) -> bool:
    """Whether the second model has yet to read it."""
    states = ("pending", "failed") if retry_failed else ("pending",)
    return bool(record.escalation and record.escalation.state in states and record.flagged)


def due_parts(folder: RunFolder, *, retry_failed: bool) -> dict[str, int]:
    """By name, the size of each part that has such a record."""
    return {
        name: len(records)
        for name, records in folder.parts(record_json.from_json)
        if any(is_due(record, retry_failed=retry_failed) for record in records)
    }


def _first_record(part: OpenPart, document: Document) -> Record:
    record = part.record_of(document)
    assert isinstance(record, Record)
    return record
