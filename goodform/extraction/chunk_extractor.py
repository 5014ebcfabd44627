"""Reads one text that fits in a prompt: the answer, the second readings, and what they show."""

import asyncio
import contextlib
from collections.abc import Coroutine, Iterable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from goodform.audit.auditor import Auditor
from goodform.audit.signals.support import Support
from goodform.contracts.contract import Contract
from goodform.engine.engine import Engine
from goodform.engine.requests import Request, Sampling
from goodform.errors import PromptTooLongError
from goodform.extraction import unconstrained_pass
from goodform.extraction.prompt import ExtractionPrompt
from goodform.extraction.repair import Repair
from goodform.extraction.retries import Ladder, RetryResult
from goodform.extraction.token_probabilities import Likelihood, likelihoods
from goodform.extraction.unconstrained_pass import SecondReading, WithoutMask
from goodform.records.record import FieldAudit, Reading
from goodform.schema import json_pointer
from goodform.schema.fields import Field, in_schema_order, list_fields
from goodform.settings import Settings

_ALTERNATIVES = 5

_T = TypeVar("_T")


@dataclass(frozen=True)
class TextReading:
    climb: RetryResult
    data: Any = None
    seen: dict[str, FieldAudit] | None = None
    """What the model did at each field. None if there is no valid answer."""
    second: SecondReading | None = None


class TextReader:
    def __init__(
        self, engine: Engine, contract: Contract, settings: Settings, auditor: Auditor
    ) -> None:
        self._engine, self._settings, self._auditor = engine, settings, auditor
        self._masked = contract.mask and settings.method == "constrained"
        self._prompt = ExtractionPrompt(contract, settings.method)
        schema = contract.run_schema(settings.on_absent)
        self.ladder = Ladder(engine, contract, schema, auditor.rules, masked=self._masked)

    def request(self, text: str) -> Request:
        count = _ALTERNATIVES if self._settings.audit else None
        sampling = Sampling(self._settings.max_tokens, temperature=0, top_logprobs=count)
        return replace(self._prompt.request(text), sampling=sampling)

    async def read(self, text: str, *, stop_if_cut_off: bool) -> TextReading:
        request = self.request(text)
        with contextlib.closing(WithoutMask(self._engine, request)) as unmasked:
            watch = unmasked.follow if self._masked and self._settings.audit else None
            climb = await self.ladder.climb(request, text, watch, stop_if_cut_off=stop_if_cut_off)
            return await self._examined(request, text, climb, unmasked)

    async def _examined(
        self, request: Request, text: str, climb: RetryResult, unmasked: WithoutMask
    ) -> TextReading:
        if not climb.parsed:
            return TextReading(climb)
        data = climb.parsed.value
        data = data if self._masked else in_schema_order(self._auditor.schema, data)
        fields = await asyncio.to_thread(list_fields, self._auditor.schema, data)
        seen = _marked(fields, climb)
        if not self._settings.audit:
            return TextReading(climb, data, seen)
        chances = {}
        if climb.final:
            chances = await asyncio.to_thread(likelihoods, climb.final.tokens, climb.parsed.span)
        for at in chances.keys() & seen.keys():
            value, null = (float(f"{p:.4g}") for p in (chances[at].value, chances[at].null))
            seen[at] = replace(seen[at], probability=value, null_probability=null)
        work: list[Coroutine[Any, Any, Any]] = [
            self._revised(request, text, climb, seen, chances),
            self._without_mask(unmasked, climb),
            self._one_by_one(text, data, fields),
        ]
        revised, second, independent = await at_once(work)
        others = await asyncio.to_thread(second.beside, data) if second else {}
        data, seen = (revised.data, revised.seen) if revised else (data, seen)
        for at, own in seen.items():
            seen[at] = replace(own, unconstrained=others.get(at), independent=independent.get(at))
        return TextReading(climb, data, seen, second)

    async def _without_mask(
        self, unmasked: WithoutMask, climb: RetryResult
    ) -> SecondReading | None:
        return await unmasked.result(climb.first) if self._masked and climb.first else None

    async def _one_by_one(self, text: str, data: Any, fields: list[Field]) -> dict[str, Reading]:
        async def ask(name: str) -> dict[str, Reading]:
            question, value = self._prompt.question(text, name), data.get(name)
            try:
                answer = await unconstrained_pass.answer_to(
                    self._engine, question, value, self._settings.max_tokens
                )
            except PromptTooLongError:
                return {}
            return answer.beside({name: value})

        if not (self._settings.thorough and isinstance(data, dict)):
            return {}
        names = dict.fromkeys(json_pointer.steps(own.pointer)[0] for own in fields if own.pointer)
        return {at: r for answer in await at_once(map(ask, names)) for at, r in answer.items()}

    async def _revised(
        self,
        request: Request,
        text: str,
        climb: RetryResult,
        seen: dict[str, FieldAudit],
        chances: dict[str, Likelihood],
    ) -> Repair | None:
        def weigh(data: Any) -> tuple[list[Field], dict[str, Support]]:
            fields = list_fields(self._auditor.schema, data)
            return fields, self._auditor.reader.supports(text, fields)

        def begin(data: Any) -> Repair:
            revision = Repair(data, seen, weigh, lambda own: not self.ladder.faults(own, text))
            revision.withhold_inventions()
            return revision

        if not (self._masked and climb.final and climb.parsed):
            return None
        revision = await asyncio.to_thread(begin, climb.parsed.value)
        written, nulls = climb.final.text.encode(), revision.doubtful_nulls()
        looks = await at_once(
            unconstrained_pass.in_place_of_null(
                self._engine, request, written[: chances[own.pointer].start].decode(), own
            )
            for own in nulls
        )
        values = {f.pointer: look.value for f, look in zip(nulls, looks, strict=True) if look}
        await asyncio.to_thread(revision.fill_in, values)
        return revision


def _marked(fields: list[Field], climb: RetryResult) -> dict[str, FieldAudit]:
    pointers = [own.pointer for own in fields]
    # Where something was dropped, no field is left to point at, so all are in doubt.
    replaced = [at * any(json_pointer.is_within(p, at) for p in pointers) for at in climb.replaced]
    marks = (any(json_pointer.is_within(at, own) for own in replaced) for at in pointers)
    return {
        at: FieldAudit(reasons=("invalid_answer",) * mark)
        for at, mark in zip(pointers, marks, strict=True)
    }


async def at_once(work: Iterable[Coroutine[Any, Any, _T]]) -> list[_T]:
    """The first to fail ends the others."""
    tasks = list(map(asyncio.create_task, work))
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
