"""One pass of the engine over one prompt: its span, its timings and its place in the queue."""

import contextlib
import time
from collections.abc import Iterator
from typing import Self

from goodform.telemetry import catalog, runtime
from goodform.telemetry.context import current
from goodform.telemetry.events import record
from goodform.telemetry.spans import note, span


class Generation:
    """Measures one generation. Get one from `of`."""

    def __init__(self, input_tokens: int) -> None:
        self._context = current()
        self._input_tokens = input_tokens
        self._output_tokens = 0
        self._first_tokens = 0
        self._finish_reason: str | None = None
        self._begun = self._first = self._last = time.monotonic()

    @classmethod
    @contextlib.contextmanager
    def of(
        cls, input_tokens: int, *, max_tokens: int | None = None, temperature: float | None = None
    ) -> Iterator[Self]:
        generation = cls(input_tokens)
        context = generation._context
        model = context.model
        if not model and runtime.active:
            model = runtime.active.meters.model
        operation = "text_completion" if context.route == "/v1/completions" else "chat"
        with span(f"{operation} {model}".strip()):
            record(catalog.QUEUE_DEPTH, 1, context)
            try:
                yield generation
            finally:
                generation._end()
                reason = generation._finish_reason
                note(
                    {
                        "gen_ai.operation.name": operation,
                        "gen_ai.provider.name": "goodform",
                        "gen_ai.request.model": model,
                        "gen_ai.request.max_tokens": max_tokens,
                        "gen_ai.request.temperature": temperature,
                        "gen_ai.response.finish_reasons": [reason] if reason else None,
                        "gen_ai.usage.input_tokens": input_tokens,
                        "gen_ai.usage.output_tokens": generation._output_tokens,
                    }
                )

    def wrote(self, tokens: int, finish_reason: str | None = None) -> None:
        """Call as tokens arrive. After the first time it only reads the clock."""
        self._last = time.monotonic()
        self._finish_reason = finish_reason
        if tokens and not self._output_tokens:
            self._first = self._last
            self._first_tokens = tokens
            record(catalog.QUEUE_DEPTH, -1, self._context)
            record(catalog.RUNNING, 1, self._context)
            # An answer that arrives whole says nothing of when its first token was ready.
            if tokens == 1 or not finish_reason:
                record(catalog.FIRST_TOKEN_TIME, self._first - self._begun, self._context)
        self._output_tokens += tokens

    def _end(self) -> None:
        context = self._context
        context.input_tokens = max(context.input_tokens, self._input_tokens)
        context.output_tokens = max(context.output_tokens, self._output_tokens)
        record(catalog.RUNNING if self._output_tokens else catalog.QUEUE_DEPTH, -1, context)
        record(catalog.TOKENS, self._input_tokens, context, direction="input")
        record(catalog.TOKENS, self._output_tokens, context, direction="output")
        later_tokens = self._output_tokens - self._first_tokens
        if later_tokens:
            record(catalog.TOKEN_TIME, (self._last - self._first) / later_tokens, context)
