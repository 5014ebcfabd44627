"""The unconstrained pass: what the model writes for the same prompt with no mask."""

import asyncio
import contextlib
import contextvars
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from goodform.audit.comparison import readings
from goodform.engine.language_model import LanguageModel
from goodform.engine.requests import Answer, Attempt, Request, Sampling, Token
from goodform.records.record import Reading


@dataclass(frozen=True)
class UnconstrainedAnswer:
    text: str
    is_cut_off: bool = False

    def readings_of(self, data: Any) -> dict[str, Reading]:
        """By pointer, what this answer says of each field in `data`."""
        return readings(self.text, data, cut_off=self.is_cut_off)


def answer_budget(constrained: Attempt) -> int:
    """In tokens. It leaves room for indentation and a preamble, but not for endless talk."""
    return 2 * constrained.token_count + 64


class UnconstrainedPass:
    """Follows the constrained pass, and branches off at the first token that the mask overrides.

    Up to there, greedy decoding gives the same tokens with and without the mask. So only the rest
    is generated, while the constrained pass is still running.
    """

    def __init__(self, model: LanguageModel, request: Request) -> None:
        self._model = model
        self._request = request
        self._tokens: list[Token] = []
        self._budget = request.sampling.max_tokens or sys.maxsize
        self._branch: asyncio.Task[bool] | None = None
        # `follow` runs inside the constrained pass's trace span, which is not this one's parent.
        self._context = contextvars.copy_context()

    def follow(self, tokens: Sequence[Token]) -> None:
        """Takes the constrained pass's tokens as they come."""
        for token in tokens:
            if self._branch:
                return
            if token.id == token.alternatives[0].id:
                self._tokens.append(token)
            else:
                self._branch = asyncio.create_task(self._generate_rest(), context=self._context)

    async def result(self, constrained: Attempt) -> UnconstrainedAnswer:
        if not self._branch:
            return UnconstrainedAnswer(constrained.text, constrained.finish_reason == "length")
        self._budget = min(self._budget, answer_budget(constrained))
        has_ended = await self._branch and len(self._tokens) <= self._budget
        written = b"".join(token.piece for token in self._tokens[: self._budget])
        return UnconstrainedAnswer(written.decode(errors="replace"), is_cut_off=not has_ended)

    def close(self) -> None:
        if not self._branch:
            return
        if not self._branch.done():
            self._branch.cancel()
        elif not self._branch.cancelled():
            # Its error has failed the constrained pass too, or no longer matters. Fetching it
            # keeps asyncio from logging it.
            self._branch.exception()

    async def _generate_rest(self) -> bool:
        """Returns whether the model ended the answer itself."""
        max_tokens = self._request.sampling.max_tokens
        if max_tokens:
            max_tokens -= len(self._tokens)
        request = replace(
            self._request,
            constraint=None,
            sampling=Sampling(max_tokens, temperature=0, top_logprobs=0),
            answer_start=tuple(token.id for token in self._tokens),
            stream=True,
        )
        async with contextlib.aclosing(self._model.generate(request)) as events:
            async for event in events:
                if isinstance(event, Answer):
                    return event.final.finish_reason == "stop"
                self._tokens += event.tokens
                if len(self._tokens) > self._budget:
                    break
        return False
