"""Asks the model again in other ways, so that its answer has something to be compared with."""

import asyncio
import contextlib
import contextvars
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from goodform import jsontext
from goodform.audit.comparison import readings
from goodform.audit.grounding.search import can_be_found
from goodform.engine.engine import Engine
from goodform.engine.requests import Answer, Attempt, Request, Sampling, Token
from goodform.errors import PromptTooLongError
from goodform.records.record import Reading
from goodform.schema.fields import Field

_LONGEST_VALUE = 24


@dataclass(frozen=True)
class SecondReading:
    text: str
    cut_off: bool = False

    def beside(self, data: Any) -> dict[str, Reading]:
        return readings(self.text, data, cut_off=self.cut_off)


class WithoutMask:
    """What the model writes with no mask.

    Greedy decoding gives the same tokens up to the first one that the mask overrides. Only the
    rest is generated, and it starts there and then, beside the first reading.
    """

    def __init__(self, engine: Engine, request: Request) -> None:
        self._engine, self._request = engine, request
        self._tokens: list[Token] = []
        self._budget = request.sampling.max_tokens or sys.maxsize
        self._rest: asyncio.Task[bool] | None = None
        # `follow` runs inside the first reading's span, which is not this one's parent.
        self._context = contextvars.copy_context()

    def follow(self, tokens: Sequence[Token]) -> None:
        """Takes the first reading's tokens as they come."""
        for token in tokens:
            if self._rest:
                return
            if token.id == token.alternatives[0].id:
                self._tokens.append(token)
            else:
                self._rest = asyncio.create_task(self._go_on(), context=self._context)

    async def result(self, first: Attempt) -> SecondReading:
        if not self._rest:
            return SecondReading(first.text, first.finish_reason == "length")
        # Room for indentation and a preamble, but not for endless talk.
        self._budget = min(self._budget, 2 * first.token_count + 64)
        has_ended = await self._rest and len(self._tokens) <= self._budget
        written = b"".join(token.piece for token in self._tokens[: self._budget])
        return SecondReading(written.decode(errors="replace"), not has_ended)

    def close(self) -> None:
        if self._rest and not self._rest.cancel() and not self._rest.cancelled():
            # Whatever failed it has failed the first reading too, or no longer matters.
            self._rest.exception()

    async def _go_on(self) -> bool:
        """Whether the model came to its own end."""
        most = self._request.sampling.max_tokens
        free = replace(
            self._request,
            constraint=None,
            sampling=Sampling(most and most - len(self._tokens), temperature=0, top_logprobs=0),
            answer_start=tuple(token.id for token in self._tokens),
            stream=True,
        )
        async with contextlib.aclosing(self._engine.generate(free)) as events:
            async for event in events:
                if isinstance(event, Answer):
                    return event.final.finish_reason == "stop"
                self._tokens += event.tokens
                if len(self._tokens) > self._budget:
                    break
        return False


async def answer_to(engine: Engine, question: Request, value: Any, most: int) -> SecondReading:
    """The answer for one field, of which `value` is the first reading's."""
    budget = min(2 * engine.text_size(jsontext.dumps(value)) + 48, most)
    sampling = Sampling(budget, temperature=0, stop=("\n",))
    answer = (await engine.answer(replace(question, sampling=sampling))).final
    return SecondReading(f"{question.answer_start}{answer.text}", answer.finish_reason == "length")


async def in_place_of_null(
    engine: Engine, request: Request, before: str, field: Field
) -> Reading | None:
    """The number or choice that the model goes on with from `before`, if it may not say null."""
    opening, ends = ("", (",", "}", "]")) if field.is_numeric else ('"', ('"',))
    sampling = Sampling(_LONGEST_VALUE, temperature=0, stop=ends)
    again = replace(request, constraint=None, sampling=sampling, answer_start=before + opening)
    try:
        answer = (await engine.answer(again)).final
        value = jsontext.loads(opening + answer.text + opening)
    except (PromptTooLongError, ValueError):
        return None
    return Reading(value) if answer.stop_string and can_be_found(value) else None
