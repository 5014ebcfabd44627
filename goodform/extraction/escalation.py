"""Has a second model read a record's flagged fields again."""

import asyncio
from dataclasses import replace

from goodform import jsontext, telemetry
from goodform.contracts.contract import Contract
from goodform.engine import token_counting
from goodform.engine.language_model import LanguageModel
from goodform.errors import FileError, RequestError, one_line
from goodform.extraction.document_reader import DocumentReader, SomeKeys
from goodform.extraction.two_answers import with_second_answer
from goodform.records.record import Escalation, Record
from goodform.schema import json_pointer
from goodform.settings import Settings


def marked_for_escalation(record: Record, model: str) -> Record:
    """Only a record with a flagged field needs the second model."""
    return replace(record, escalation=Escalation(model, "pending")) if record.flagged else record


def failed_escalation(record: Record, reason: str) -> Record:
    """The first model's values and flags stand."""
    assert record.escalation
    return replace(record, escalation=Escalation(record.escalation.model, "failed", reason))


class Escalator:
    def __init__(self, model: LanguageModel, contract: Contract, settings: Settings) -> None:
        if learnt := contract.with_adapter:
            # The adapter fits only the first model. The examples and the ranking fit any.
            without_adapter = learnt.model_copy(update={"adapter": None})
            contract = contract.model_copy(update={"learnt": without_adapter})
        self._reader = DocumentReader(model, contract, settings)

    async def escalate(self, record: Record) -> Record:
        """Always gives a record, unless the model itself is out of service."""
        with telemetry.span("escalate"), token_counting.counting(record.tokens) as count:
            try:
                escalated = await self._read_again(record)
            except (RequestError, FileError) as cause:
                escalated = failed_escalation(record, one_line(cause))
        return replace(escalated, tokens=count.total)

    async def _read_again(self, record: Record) -> Record:
        assert record.escalation
        wanted = _flagged_keys(record)
        keys = wanted.keys if wanted else None
        second = await self._reader.read(record.document, None, wanted)
        joined = await asyncio.to_thread(with_second_answer, record, second, keys, self._reader)
        return replace(joined, escalation=Escalation(record.escalation.model, "done"))


def _flagged_keys(record: Record) -> SomeKeys | None:
    """None where the answer as a whole is in doubt, or has no keys."""
    if not isinstance(record.data, dict) or "" in record.flagged or not record.flagged:
        return None
    keys = {json_pointer.steps(pointer)[0] for pointer in record.flagged}
    others = {key: value for key, value in record.data.items() if key not in keys}
    return SomeKeys(keys, spared=jsontext.dumps(others))
