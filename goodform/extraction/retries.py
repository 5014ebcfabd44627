"""Asks the model until it gives a valid answer for a text, by the contract's retry options."""

import asyncio
from dataclasses import dataclass, replace

from goodform import jsontext, telemetry
from goodform.contracts.contract import Contract
from goodform.contracts.rules.rule_set import RuleSet
from goodform.engine.final_validation import cut_off_error
from goodform.engine.language_model import LanguageModel, TokenListener
from goodform.engine.requests import Attempt, Request
from goodform.engine.retries import Fallback, RetryLoop, RetryPolicy, Step
from goodform.errors import ConstraintError, MaskError, PromptTooLongError, one_line, unreadable
from goodform.extraction.answer_checker import AnswerChecker
from goodform.extraction.fallbacks import loosened, salvage
from goodform.extraction.parsing import Parsed, parse
from goodform.extraction.verbatim import CopyMask
from goodform.grammar.constraints import Constraint, JsonObject
from goodform.records.record import StoredAttempt


@dataclass(frozen=True)
class RetryResult:
    attempts: tuple[StoredAttempt, ...]
    first: Attempt | None
    """None if the first attempt's mask failed."""
    parsed: Parsed | None = None
    """The valid answer, if there is one."""
    final: Attempt | None = None
    """The attempt that gave `parsed`. None if that was salvaged from an invalid answer."""
    replaced: frozenset[str] = frozenset()
    """In a salvaged answer, the pointers of the values that are not the model's."""

    @property
    def is_cut_off(self) -> bool:
        return self.first is not None and self.first.finish_reason == "length"


class Retrier:
    """Runs the retry policy for extraction, where an answer is checked against its text too."""

    def __init__(
        self,
        model: LanguageModel,
        contract: Contract,
        checker: AnswerChecker,
        rules: RuleSet,
        copy_mask: CopyMask,
        *,
        masked: bool,
    ) -> None:
        self._model = model
        self._contract = contract
        self._checker = checker
        self._rules = rules
        self._copy_mask = copy_mask
        self._masked = masked

    async def ask(
        self, request: Request, text: str, on_tokens: TokenListener | None, *, retry_cut_off: bool
    ) -> RetryResult:
        """`on_tokens` gets the tokens of the first attempt."""
        loop = RetryLoop(self._policy(retry_cut_off))
        request = replace(request, caller_retries=True, masked=self._masked)
        attempts: list[StoredAttempt] = []
        first: Attempt | None = None
        best: tuple[Parsed, Attempt] | None = None
        last_parsed: Parsed | None = None
        for step in loop:
            try:
                constraint = await asyncio.to_thread(self._constraint, step, text)
                constrained = replace(request, constraint=constraint)
                attempt = await self._attempt(
                    constrained, loop, on_tokens if step == "first" else None
                )
            except (MaskError, ConstraintError) as cause:
                attempts.append(StoredAttempt(step, "", (one_line(cause),)))
                continue
            if step == "first":
                first = attempt
            parsed, errors = await asyncio.to_thread(self._parse_and_check, attempt, request, text)
            last_parsed = parsed or last_parsed
            if parsed and not errors:
                errors = self._broken_rules(parsed)
                # Of several answers that break a rule, the first is the least likely to be made up.
                if best is None or not errors:
                    best = parsed, attempt
            else:
                telemetry.attempt_failed("validation" if parsed else "parse")
            attempts.append(StoredAttempt(step, attempt.text, errors))
            if not errors:
                break
            loop.report_failure(replace(attempt, errors=errors), has_valid_answer=best is not None)
        if best:
            return RetryResult(tuple(attempts), first, *best)
        failed = RetryResult(tuple(attempts), first)
        if self._contract.ladder.then == "error" or (failed.is_cut_off and not retry_cut_off):
            return failed
        telemetry.fell_back("review")
        return await asyncio.to_thread(self._salvaged, failed, last_parsed, text)

    def _policy(self, retry_cut_off: bool) -> RetryPolicy:
        options = self._contract.ladder
        fallbacks: list[Fallback] = []
        if self._masked and options.looser_schema:
            fallbacks.append("looser_schema")
        if self._masked and options.json_mode:
            fallbacks.append("json_mode")
        return RetryPolicy(options.retries, retry_cut_off, tuple(fallbacks))

    def _constraint(self, step: Step, text: str) -> Constraint | None:
        if not self._masked:
            return None
        schema = self._checker.schema
        if step == "json_mode":
            return JsonObject(arrays=schema.get("type") != "object")
        if step == "looser_schema":
            schema = loosened(schema)
        return self._copy_mask.constraint(schema, text, with_defaults=step != "looser_schema")

    async def _attempt(
        self, request: Request, loop: RetryLoop, on_tokens: TokenListener | None
    ) -> Attempt:
        try:
            answer = await self._model.answer(loop.next_request(request), on_tokens)
        except PromptTooLongError:
            if not loop.failures:
                raise
            answer = await self._model.answer(loop.next_request(request, feedback=False))
        return answer.final

    def _parse_and_check(
        self, attempt: Attempt, request: Request, text: str
    ) -> tuple[Parsed | None, tuple[str, ...]]:
        is_cut_off = attempt.finish_reason == "length"
        if self._masked and is_cut_off:
            return None, attempt.errors or (cut_off_error(attempt),)
        try:
            parsed = parse(attempt.text, is_call=bool(request.tools))
        except ValueError as cause:
            return None, (cut_off_error(attempt) if is_cut_off else unreadable(cause),)
        return parsed, self._checker.errors(parsed.value, text)

    def _broken_rules(self, parsed: Parsed) -> tuple[str, ...]:
        if not self._contract.ladder.retry_rules:
            return ()
        outcomes = self._rules.check(parsed.value)
        broken = (rule for rule in self._contract.rules if outcomes[rule.name].state == "failed")
        return tuple(f"it breaks the rule {rule.name}: {rule.check}" for rule in broken)

    def _salvaged(self, failed: RetryResult, last_parsed: Parsed | None, text: str) -> RetryResult:
        salvaged = salvage(last_parsed, failed.attempts[-1].text, self._checker, text)
        if not salvaged:
            return failed
        attempts = (*failed.attempts, StoredAttempt("review", jsontext.dumps(salvaged.value)))
        parsed = Parsed(salvaged.value, (0, 0))
        return RetryResult(attempts, failed.first, parsed, replaced=salvaged.replaced)
