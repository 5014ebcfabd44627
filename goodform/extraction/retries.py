"""Gets one valid answer for a text, trying more when the first fails."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from goodform import jsontext, telemetry
from goodform.audit.grounding import numerals, search
from goodform.contracts.contract import Contract
from goodform.contracts.rules.rule_set import RuleSet
from goodform.engine.engine import Engine
from goodform.engine.requests import Attempt, Request, Watch
from goodform.engine.retries import next_try
from goodform.errors import ConstraintError, MaskError, PromptTooLongError, one_line, unreadable
from goodform.extraction.fallbacks import loosened, salvaged
from goodform.extraction.parsing import Parsed, parse
from goodform.grammar.checking import Checker
from goodform.grammar.constraints import Constraint, JsonObject, JsonSchema, Verbatim
from goodform.records.record import Step, StoredAttempt
from goodform.schema import json_pointer
from goodform.schema.document import SchemaDocument
from goodform.schema.validation import Validator

_MOST_NUMBERS = 2000
_LARGEST = 10**40


@dataclass(frozen=True)
class RetryResult:
    tries: tuple[StoredAttempt, ...]
    first: Attempt | None
    final: Attempt | None = None
    """The one that `parsed` is from. None, with `parsed`, for a salvaged value."""
    parsed: Parsed | None = None
    """None if no valid value came of it."""
    replaced: frozenset[str] = frozenset()
    is_cut_off: bool = False


class Ladder:
    def __init__(
        self, engine: Engine, contract: Contract, schema: Any, rules: RuleSet, *, masked: bool
    ) -> None:
        self._validator = Validator(SchemaDocument(schema))
        self._engine, self._contract, self._schema, self._rules = engine, contract, schema, rules
        self._masked = masked
        options = contract.fields.items()
        self._copied = tuple(
            (at, o.verbatim) for at, o in options if "verbatim" in o.model_fields_set
        )
        self._has_verbatim = any(on for _, on in self._copied)

    async def climb(
        self, request: Request, text: str, watch: Watch | None, *, stop_if_cut_off: bool
    ) -> RetryResult:
        """`watch` gets the tokens of the first attempt."""
        tries: list[StoredAttempt] = []
        failed: list[Attempt] = []
        first: Attempt | None = None
        best: RetryResult | None = None
        draft: Parsed | None = None
        for step, constraint in self._steps(text):
            is_cut_off = bool(failed) and failed[-1].finish_reason == "length"
            # Neither a rule nor an endless answer is helped by a looser mask.
            if step not in ("first", "retry") and (best or is_cut_off):
                break
            if step == "retry":
                telemetry.retried()
            elif step != "first":
                telemetry.fell_back(step)
            try:
                attempt = await self._attempt(
                    replace(request, constraint=constraint),
                    failed,
                    watch if step == "first" else None,
                )
            except (MaskError, ConstraintError) as cause:
                tries.append(StoredAttempt(step, "", (one_line(cause),)))
                continue
            first = first or (attempt if step == "first" else None)
            parsed, errors = await asyncio.to_thread(self._checked, attempt, request, text)
            if errors:
                telemetry.attempt_failed("validation" if parsed else "parse")
            broken = self._broken_rules(parsed.value) if parsed and not errors else ()
            tries.append(StoredAttempt(step, attempt.text, errors or broken))
            if parsed and not errors and not (broken and best):
                best = RetryResult((), first, attempt, parsed)
            if not (errors or broken) or (stop_if_cut_off and attempt.finish_reason == "length"):
                break
            draft = parsed or draft
            failed.append(replace(attempt, errors=errors or broken))
        if best:
            return replace(best, tries=tuple(tries))
        is_cut_off = bool(first and first.finish_reason == "length")
        ended = RetryResult(tuple(tries), first, is_cut_off=is_cut_off)
        if self._contract.ladder.then == "error" or (is_cut_off and stop_if_cut_off):
            return ended
        telemetry.fell_back("review")
        return await asyncio.to_thread(self._for_review, ended, draft, text)

    def _steps(self, text: str) -> Iterator[tuple[Step, Constraint | None]]:
        ladder = self._contract.ladder
        own = self._narrowed(self._schema, text) if self._masked else None
        yield "first", own
        for _ in range(ladder.retries):
            yield "retry", own
        if self._masked and ladder.looser_schema:
            yield "looser_schema", self._narrowed(loosened(self._schema), text)
        if self._masked and ladder.json_mode:
            yield "json_mode", JsonObject(arrays=self._schema.get("type") != "object")

    def _narrowed(self, schema: Any, text: str) -> Constraint:
        if not self._has_verbatim:
            return JsonSchema(schema)
        meanings = sorted({m for _, own in numerals.amounts_in(text)[:_MOST_NUMBERS] for m in own})
        near = ((int(m) if m == int(m) else float(m), m) for m in meanings if m < _LARGEST)
        # A float that has lost digits is no copy.
        numbers = [number for number, meant in near if numerals.means(number, {meant})]
        signs = (1, -1) if set(text) & set("-(\u2212\uff0d\uff08") else (1,)
        written = dict.fromkeys(jsontext.dumps(sign * n) for n in numbers for sign in signs)
        return Verbatim(schema, self._copied, text, tuple(written))

    async def _attempt(
        self, request: Request, failed: list[Attempt], watch: Watch | None
    ) -> Attempt:
        request = replace(request, attempts=1, keeps_failure=True, masked=self._masked)
        if not failed:
            return (await self._engine.answer(request, watch)).final
        try:
            return (await self._engine.answer(next_try(request, failed))).final
        except PromptTooLongError:
            return (await self._engine.answer(next_try(request, failed, feedback=False))).final

    def _checked(
        self, attempt: Attempt, request: Request, text: str
    ) -> tuple[Parsed | None, tuple[str, ...]]:
        if self._masked and attempt.finish_reason == "length":
            return None, attempt.errors
        try:
            parsed = parse(attempt.text, is_call=bool(request.tools))
        except ValueError as cause:
            cut = f"the answer was cut off at the limit of {attempt.token_count} tokens"
            return None, (cut if attempt.finish_reason == "length" else unreadable(cause),)
        return parsed, self.faults(parsed.value, text)

    def faults(self, data: Any, text: str) -> tuple[str, ...]:
        uncopied = (f"{at}: not copied from the document" for at in self._uncopied(data, text))
        return *self._validator.errors(data), *uncopied

    def _uncopied(self, data: Any, text: str) -> Iterator[str]:
        for at, value in json_pointer.walk(data) if self._has_verbatim else ():
            if search.can_be_found(value) and self._contract.options(at).verbatim:
                is_copy = value in text if isinstance(value, str) else search.find(value, text)
                yield from [at] * (not is_copy)

    def _broken_rules(self, data: Any) -> tuple[str, ...]:
        if not self._contract.ladder.retry_rules:
            return ()
        outcomes = self._rules.check(data)
        broken = (rule for rule in self._contract.rules if outcomes[rule.name].state == "failed")
        return tuple(f"it breaks the rule {rule.name}: {rule.check}" for rule in broken)

    def _for_review(self, ended: RetryResult, draft: Parsed | None, text: str) -> RetryResult:
        checker = Checker(JsonSchema(self._schema))
        value, emptied = draft.value if draft else {}, []
        if not draft and (ending := checker.close(partial := ended.tries[-1].text)):
            value, emptied = jsontext.loads(partial + ending.text), [*ending.fields]
        for at in list(self._uncopied(value, text)):
            value, emptied = json_pointer.put(value, at, None), [*emptied, at]
        if not (found := salvaged(value, self._validator, checker)) or any(
            self._uncopied(found[0], text)
        ):
            return ended
        tries = (*ended.tries, StoredAttempt("review", jsontext.dumps(found[0])))
        # With nothing to point at, the whole answer is in doubt.
        replaced = found[1].union(emptied) or frozenset([""])
        return RetryResult(tries, ended.first, None, Parsed(found[0], (0, 0)), replaced)
