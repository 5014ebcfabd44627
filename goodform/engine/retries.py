"""The one retry policy: whether another attempt follows a failed one, and how it differs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from goodform import telemetry
from goodform.engine.requests import Attempt, Message, Request

Fallback = Literal["looser_schema", "json_mode"]
Step = Literal["first", "retry"] | Fallback

_RETRY_TEMPERATURE = 0.7
_PENALTY_FOR_EACH_FAILURE = 0.15
# The choices of one request have consecutive seeds, which a retry must not reuse.
_SEED_SPACING = 1 << 16


@dataclass(frozen=True)
class RetryPolicy:
    retries: int = 2
    retries_cut_off: bool = False
    """Whether an answer that ran into the token limit is tried again."""
    fallbacks: tuple[Fallback, ...] = ()
    """Attempts under a looser mask, once the retries are used up."""


class RetryLoop:
    """The attempts at one answer. Iterate over its steps, and report each attempt that fails."""

    def __init__(self, policy: RetryPolicy) -> None:
        self._policy = policy
        self._has_valid_answer = False
        self.failures: list[Attempt] = []

    def __iter__(self) -> Iterator[Step]:
        yield "first"
        for _ in range(self._policy.retries):
            if self._was_cut_off and not self._policy.retries_cut_off:
                return
            telemetry.retried()
            yield "retry"
        for fallback in self._policy.fallbacks:
            # A looser mask helps neither an endless answer, nor a valid one that breaks a rule.
            if self._was_cut_off or self._has_valid_answer:
                return
            telemetry.fell_back(fallback)
            yield fallback

    def report_failure(self, attempt: Attempt, *, has_valid_answer: bool = False) -> None:
        """`has_valid_answer` says that an attempt so far was valid, and only broke a rule."""
        self.failures.append(attempt)
        self._has_valid_answer = has_valid_answer

    def next_request(self, request: Request, *, feedback: bool = True) -> Request:
        """The first request, changed so that greedy decoding does not repeat the failure.

        `feedback` shows the model its answer and the errors. Turn it off where they don't fit.
        """
        if not self.failures:
            return request
        last, count = self.failures[-1], len(self.failures)
        sampling, messages = request.sampling, request.messages
        if self._was_cut_off:
            # An answer that never ends is most often a loop.
            penalty = 1 + _PENALTY_FOR_EACH_FAILURE * count
            sampling = replace(sampling, repetition_penalty=penalty)
        elif feedback:
            errors = "; ".join(last.errors)
            complaint = f"That answer is not valid: {errors}. Write it again, corrected."
            messages += (Message("assistant", last.text), Message("user", complaint))
        if count > 1 or not feedback:
            if sampling.seed is None and not sampling.temperature:
                # A greedy request gave the same answer each time, and its retries do too.
                sampling = replace(sampling, seed=0)
            sampling = replace(
                sampling.with_shifted_seed(count * _SEED_SPACING),
                temperature=max(sampling.temperature, _RETRY_TEMPERATURE),
            )
        return replace(request, messages=messages, sampling=sampling)

    @property
    def _was_cut_off(self) -> bool:
        return bool(self.failures) and self.failures[-1].finish_reason == "length"
