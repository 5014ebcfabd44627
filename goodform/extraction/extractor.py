"""The path of one document: prompt, constrained answer, second reading, audit, record."""

import asyncio
from dataclasses import dataclass, replace
from typing import Any

from goodform import jsontext
from goodform.engine.engine import Engine
from goodform.engine.requests import Attempt, Request, Sampling
from goodform.errors import InvalidAnswerError, RequestError, one_line
from goodform.extraction.audit import audit_field
from goodform.extraction.contract import Contract
from goodform.extraction.fields import Field, list_fields
from goodform.extraction.probability import value_probabilities
from goodform.extraction.prompt import ExtractionPrompt
from goodform.extraction.records import Document, Failure, FieldAudit, Record
from goodform.extraction.unconstrained import readings
from goodform.grammar.constraints import JsonSchema
from goodform.grammar.schema.document import SchemaDocument
from goodform.settings import Settings

_ALTERNATIVES = 5


@dataclass(frozen=True)
class SecondReading:
    text: str
    cut_off: bool = False


class DocumentExtractor:
    def __init__(self, engine: Engine, contract: Contract, settings: Settings) -> None:
        self._engine = engine
        self._contract = contract.name, contract.version
        self._settings = settings
        self._prompt = ExtractionPrompt(contract)
        self._own_schema = SchemaDocument(contract.json_schema)
        self._constraint = JsonSchema(contract.run_schema(settings.on_absent))

    async def extract(self, document: Document) -> Record:
        """Always gives a record, unless the engine itself has failed."""
        if document.failure:
            return self.failed(document, document.failure)
        audit = self._settings.audit
        sampling = Sampling(
            self._settings.max_tokens, temperature=0, top_logprobs=_ALTERNATIVES if audit else None
        )
        messages = self._prompt.messages(document.text)
        request = Request(
            messages,
            self._constraint,
            sampling,
            on_token_limit="retry",
            reasoning=False,
        )
        try:
            answer = await self._engine.answer(request)
            second = await self.second_reading(request, answer.attempts[0]) if audit else None
        except RequestError as cause:
            attempts = cause.attempts if isinstance(cause, InvalidAnswerError) else ()
            failure = Failure(cause.code, one_line(cause))
            return replace(self.failed(document, failure), attempts=attempts)
        return await asyncio.to_thread(self._record, document, answer.attempts, second)

    def failed(self, document: Document, failure: Failure) -> Record:
        return Record(document, self._contract, error=failure)

    async def second_reading(self, request: Request, first: Attempt) -> SecondReading:
        """What the model writes with no mask.

        Greedy decoding gives the same tokens up to the first one that the mask overrode, so only
        the rest is generated.
        """
        overridden = (n for n, t in enumerate(first.tokens) if t.id != t.alternatives[0].id)
        fork = next(overridden, None)
        if fork is None:
            return SecondReading(first.text, first.finish_reason == "length")
        shared = first.tokens[:fork]
        # Room for indentation and a preamble, but not for endless talk.
        budget = min(self._settings.max_tokens, 2 * first.token_count + 64)
        free = replace(
            request,
            constraint=None,
            sampling=Sampling(max(budget - fork, 1), temperature=0, top_logprobs=0),
            answer_start=tuple(token.id for token in shared),
        )
        rest = (await self._engine.answer(free)).final
        written = b"".join(token.piece for token in (*shared, *rest.tokens))
        return SecondReading(written.decode(errors="replace"), rest.finish_reason == "length")

    def _record(
        self, document: Document, attempts: tuple[Attempt, ...], second: SecondReading | None
    ) -> Record:
        data = jsontext.loads(attempts[-1].text)
        fields = list_fields(self._own_schema, data)
        audits = {field.pointer: FieldAudit() for field in fields}
        if second:
            audits = self._audit(fields, document.text, data, attempts[-1], second)
        nulls = tuple(f.pointer for f in fields if f.value is None and f.needs_value)
        if self._settings.on_absent == "review":
            for pointer in nulls:
                reasons = ("required_absent", *audits[pointer].reasons)
                audits[pointer] = replace(audits[pointer], flagged=True, reasons=reasons)
        return Record(
            document,
            self._contract,
            audited=second is not None,
            data=data,
            fields=audits,
            attempts=tuple((attempt.text, attempt.errors) for attempt in attempts),
            unconstrained_text=second.text if second else None,
            required_nulls=nulls,
        )

    def _audit(
        self, fields: list[Field], text: str, data: Any, final: Attempt, second: SecondReading
    ) -> dict[str, FieldAudit]:
        others = readings(second.text, data, cut_off=second.cut_off)
        probabilities = value_probabilities(final.tokens)
        return {
            field.pointer: audit_field(
                field,
                text,
                others.get(field.pointer),
                probabilities.get(field.pointer),
                self._settings.risk_threshold,
            )
            for field in fields
        }
