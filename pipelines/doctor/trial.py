"""The checks that run on the model, in a Ray actor as a job's do."""

import asyncio
import time

from goodform.contracts.contract import Contract
from goodform.documents.document import Document
from goodform.engine.requests import Attempt, Message, Request, Sampling
from goodform.extraction.extractor import DocumentExtractor
from goodform.grammar import Choice, JsonSchema, Lark, Regex
from goodform.grammar.constraints import Constraint
from goodform.pipelines.doctor.finding import Finding
from goodform.pipelines.jobs.engine_job import EngineTask

_ANSWERS_EACH = 8
_HOT = Sampling(max_tokens=128, temperature=1.8, top_logprobs=2)
_ENGINE_REMEDY = (
    "Don't use this engine. Try without engine.speculate, engine.model_runner and engine.vllm, "
    "and report this output."
)


def _object_of(**properties: object) -> dict[str, object]:
    closed = {"required": list(properties), "additionalProperties": False}
    return {"type": "object", "properties": properties, **closed}


# Between them they take both libraries of masks, and a batch in which the rows differ.
_CONSTRAINTS: tuple[Constraint, ...] = (
    JsonSchema(_object_of(size={"enum": ["small", "large"]}, paid={"type": "boolean"})),
    JsonSchema(
        _object_of(
            name={"type": "string", "maxLength": 12}, day={"type": "string", "format": "date"}
        )
    ),
    Regex(r"[A-Z]{2}-[0-9]{4}"),
    Choice(["yes", "no", "très bien"]),
    Lark('start: WORD ("," WORD)? "!"\nWORD: /[a-z]{1,6}/'),
)
_NOTE = "Delivery note\nCarrier: Northgate Freight\nDelivery date: 14 March 2025\nTotal: 312.40"
_STATED = {"carrier": "Northgate Freight", "delivery_date": "2025-03-14", "total": 312.4}
_NOTE_SCHEMA = _object_of(
    carrier={"type": "string", "maxLength": 40},
    delivery_date={"type": "string", "format": "date"},
    total={"type": "number", "minimum": 0, "maximum": 10**6},
    tracking_code={"type": "string", "pattern": "^ZX[0-9]{6}$"},
)


class Trial(EngineTask):
    async def constraints(self) -> Finding:
        """Hot sampling tries tokens that no sensible answer has, and a retry would hide a fault."""
        # The first answer under each constraint waits for its compile, and is not timed.
        attempts = await self._hot_answers(1)
        started = time.monotonic()
        timed = await self._hot_answers(_ANSWERS_EACH)
        rate = sum(attempt.token_count for attempt in timed) / (time.monotonic() - started)
        attempts += timed
        if invalid := [attempt for attempt in attempts if attempt.errors]:
            seen = f"{len(invalid)} of {len(attempts)} answers broke theirs: {invalid[0].errors[0]}"
            return Finding("constraints", seen, _ENGINE_REMEDY)
        tokens = (token for attempt in attempts for token in attempt.tokens)
        # From after the mask, a forced token would have no rival.
        if not all(len(token.alternatives) > 1 for token in tokens):
            return Finding(
                "constraints", "the probabilities are from after the mask", _ENGINE_REMEDY
            )
        seen = (
            f"all {len(attempts)} hot-sampled answers are valid; "
            f"{rate:,.0f} tokens a second with {len(timed)} at once"
        )
        return Finding("constraints", seen)

    async def extraction(self) -> Finding:
        """The note has no tracking code, so the one that is forced must be flagged."""
        contract = Contract.model_validate({"name": "doctor", "schema": _NOTE_SCHEMA})
        changes = {
            "on_absent": "force",
            "audit": True,
            "vision": False,
            "method": "constrained",
            "risk_threshold": None,
        }
        extractor = DocumentExtractor(
            self.engine, contract, self.settings.model_copy(update=changes)
        )
        started = time.monotonic()
        record = await extractor.extract(Document("note", "note", _NOTE))
        seconds = time.monotonic() - started
        if record.error:
            return Finding(
                "extraction", record.error.message, "Try a larger or instruction-tuned model."
            )
        if "/tracking_code" not in record.flagged:
            return Finding("extraction", "a forced value was not flagged", _ENGINE_REMEDY)
        right = sum(record.data[name] == value for name, value in _STATED.items())
        seen = (
            f"valid and audited in {seconds:.1f} s; {right} of {len(_STATED)} stated values are "
            "right, and the forced one is flagged"
        )
        return Finding("extraction", seen)

    async def _hot_answers(self, count: int) -> list[Attempt]:
        asked = (Message("user", "Say anything."),)
        requests = [
            Request(asked, each, _HOT, reasoning=False, caller_retries=True)
            for each in _CONSTRAINTS
        ]
        answers = await asyncio.gather(*map(self.engine.answer, requests * count))
        return [answer.final for answer in answers]
