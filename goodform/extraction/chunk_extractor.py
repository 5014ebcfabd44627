"""Extracts from a text that fits in one prompt, and gathers what the audit needs of the model."""

import asyncio
import contextlib
from collections.abc import Coroutine, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from goodform.audit.auditor import Auditor
from goodform.audit.reasons import Reason
from goodform.audit.signals.support import Support
from goodform.contracts.contract import Contract
from goodform.contracts.options import Example
from goodform.engine.language_model import LanguageModel
from goodform.engine.requests import Image, Request, Sampling
from goodform.errors import PromptTooLongError
from goodform.extraction import field_questions
from goodform.extraction.answer_checker import AnswerChecker
from goodform.extraction.concurrency import run_together
from goodform.extraction.example_leaks import strings_in
from goodform.extraction.prompt import ExtractionPrompt
from goodform.extraction.repair import Repair
from goodform.extraction.retries import Retrier, RetryResult
from goodform.extraction.second_request import ask_unconstrained, likelihoods_of_same_values
from goodform.extraction.token_probabilities import Likelihood, likelihoods, rounded
from goodform.extraction.unconstrained_pass import UnconstrainedAnswer, UnconstrainedPass
from goodform.extraction.verbatim import CopyMask
from goodform.records.record import FieldAudit, Reading
from goodform.schema import json_pointer
from goodform.schema.fields import Field, in_schema_order, list_fields
from goodform.settings import Settings

_TOP_LOGPROBS = 5


@dataclass(frozen=True)
class ChunkResult:
    retry_result: RetryResult
    data: Any = None
    observed: dict[str, FieldAudit] = field(default_factory=dict)
    """By pointer, what the model did at each field. The auditor adds the risks and flags."""
    unconstrained_text: str | None = None

    def written(self) -> Iterator[str]:
        """All of the model's output that a record would keep."""
        yield from (attempt.text for attempt in self.retry_result.attempts)
        yield self.unconstrained_text or ""
        yield from strings_in(self.data)
        for audit in self.observed.values():
            for reading in filter(None, (audit.unconstrained, audit.withheld)):
                yield from strings_in(reading.value)


class ChunkExtractor:
    def __init__(
        self, model: LanguageModel, contract: Contract, settings: Settings, auditor: Auditor
    ) -> None:
        self._model = model
        self._settings = settings
        self._auditor = auditor
        wants_mask = contract.mask and settings.method == "constrained"
        self._masked = wants_mask and model.capabilities.takes_constraints
        self._has_our_mask = self._masked and not model.capabilities.is_remote
        self._prompt = ExtractionPrompt(contract, settings.method, settings.prompting)
        self.checker = AnswerChecker(contract, contract.run_schema(settings.on_absent))
        self._copy_mask = CopyMask(contract, settings)
        self._retrier = Retrier(
            model, contract, self.checker, auditor.rules, self._copy_mask, masked=self._masked
        )

    def request(
        self, text: str, images: tuple[Image, ...] = (), retrieved: Sequence[Example] = ()
    ) -> Request:
        top_logprobs = _TOP_LOGPROBS if self._settings.audit else None
        sampling = Sampling(self._settings.max_tokens, temperature=0, top_logprobs=top_logprobs)
        return replace(self._prompt.request(text, images, retrieved), sampling=sampling)

    async def extract(
        self,
        text: str,
        images: tuple[Image, ...] = (),
        retrieved: Sequence[Example] = (),
        *,
        retry_cut_off: bool,
    ) -> ChunkResult:
        """Every request for this chunk shows `images`, and the audit looks only at `text`."""
        request = self.request(text, images, retrieved)
        with contextlib.closing(UnconstrainedPass(self._model, request)) as unconstrained:
            on_tokens = (
                unconstrained.follow if self._has_our_mask and self._settings.audit else None
            )
            result = await self._retrier.ask(request, text, on_tokens, retry_cut_off=retry_cut_off)
            if not result.parsed:
                return ChunkResult(result)
            data = result.parsed.value
            if not self._has_our_mask:
                data = in_schema_order(self._auditor.schema, data)
            fields = await asyncio.to_thread(list_fields, self._auditor.schema, data)
            chunk = ChunkResult(result, data, _mark_replaced(fields, result.replaced))
            if not self._settings.audit:
                return chunk
            return await self._with_evidence(chunk, request, text, unconstrained)

    async def _with_evidence(
        self, chunk: ChunkResult, request: Request, text: str, unconstrained: UnconstrainedPass
    ) -> ChunkResult:
        """Adds each field's probability and other readings, and repairs the data."""
        result, data, observed = chunk.retry_result, chunk.data, dict(chunk.observed)
        by_pointer: dict[str, Likelihood] = {}
        answer = None
        if self._masked and not self._has_our_mask and result.first:
            second = await ask_unconstrained(self._model, request, result.final or result.first)
            answer = UnconstrainedAnswer(second.text, second.finish_reason == "length")
            by_pointer = await asyncio.to_thread(likelihoods_of_same_values, second, data)
        elif result.final and result.final.tokens and result.parsed:
            tokens, span = result.final.tokens, result.parsed.span
            by_pointer = await asyncio.to_thread(likelihoods, tokens, span)
        for pointer in by_pointer.keys() & observed.keys():
            observed[pointer] = replace(
                observed[pointer],
                probability=rounded(by_pointer[pointer].value),
                null_probability=rounded(by_pointer[pointer].null),
            )
        work: list[Coroutine[Any, Any, Any]] = [
            self._repair(request, text, result, observed, by_pointer),
            self._unconstrained_answer(unconstrained, result),
            self._ask_each_field(text, request.images, data, list(observed)),
        ]
        repair, branch, independent = await run_together(work)
        answer = answer or branch
        readings = await asyncio.to_thread(answer.readings_of, data) if answer else {}
        if repair:
            data, observed = repair.data, repair.observed
        observed = {
            pointer: replace(
                audit, unconstrained=readings.get(pointer), independent=independent.get(pointer)
            )
            for pointer, audit in observed.items()
        }
        return ChunkResult(result, data, observed, answer.text if answer else None)

    async def _unconstrained_answer(
        self, unconstrained: UnconstrainedPass, result: RetryResult
    ) -> UnconstrainedAnswer | None:
        if not (self._has_our_mask and result.first):
            return None
        return await unconstrained.result(result.first)

    async def _ask_each_field(
        self, text: str, images: tuple[Image, ...], data: Any, pointers: list[str]
    ) -> dict[str, Reading]:
        """For a thorough audit: what the model says of each top-level field when asked alone."""
        if not (self._settings.thorough and isinstance(data, dict)):
            return {}

        async def ask(name: str) -> dict[str, Reading]:
            question, value = self._prompt.question(text, name, images), data.get(name)
            try:
                answer = await field_questions.ask_alone(
                    self._model, question, value, self._settings.max_tokens
                )
            except PromptTooLongError:
                return {}
            return answer.readings_of({name: value})

        names = dict.fromkeys(json_pointer.steps(pointer)[0] for pointer in pointers if pointer)
        readings: dict[str, Reading] = {}
        for answer in await run_together(map(ask, names)):
            readings |= answer
        return readings

    async def _repair(
        self,
        request: Request,
        text: str,
        result: RetryResult,
        observed: dict[str, FieldAudit],
        by_pointer: dict[str, Likelihood],
    ) -> Repair | None:
        """Withholds values that seem invented, and asks again for nulls that seem stated."""
        if not (self._masked and result.final and result.parsed):
            return None
        overridden = {pointer for pointer, each in by_pointer.items() if each.is_overridden}
        repair = await asyncio.to_thread(
            self._begin_repair, result.parsed.value, observed, text, overridden
        )
        written = result.final.text.encode()
        # The second look goes on from the middle of an answer, which another server can't do.
        nulls = repair.doubtful_nulls() if self._has_our_mask else []
        readings = await run_together(
            field_questions.ask_without_null(
                self._model, request, written[: by_pointer[null.pointer].start].decode(), null
            )
            for null in nulls
        )
        answered = zip(nulls, readings, strict=True)
        values = {null.pointer: reading.value for null, reading in answered if reading}
        await asyncio.to_thread(repair.fill_in, values)
        if self._settings.prompting != "whole":
            await asyncio.to_thread(repair.drop_leaked_items)
        return repair

    def _begin_repair(
        self, data: Any, observed: dict[str, FieldAudit], text: str, overridden: set[str]
    ) -> Repair:
        def weigh(candidate: Any) -> tuple[list[Field], dict[str, Support]]:
            fields = list_fields(self._auditor.schema, candidate)
            return fields, self._auditor.supports(text, fields)

        def is_valid(candidate: Any) -> bool:
            return not self.checker.errors(candidate, text)

        repair = Repair(data, observed, weigh, is_valid)
        repair.withhold_inventions(overridden, self._copy_mask.by_default.keys())
        return repair


def _mark_replaced(fields: list[Field], replaced: frozenset[str]) -> dict[str, FieldAudit]:
    """An audit for each field, with a reason where its value was put in place of an invalid one."""
    pointers = [field.pointer for field in fields]
    doubtful: set[str] = set()
    for above in replaced:
        inside = [pointer for pointer in pointers if json_pointer.is_within(pointer, above)]
        # Where something was dropped, no field is left to point at, so all are in doubt.
        doubtful.update(inside or pointers)
    return {
        pointer: FieldAudit(reasons=(Reason.INVALID_ANSWER.code,) if pointer in doubtful else ())
        for pointer in pointers
    }
