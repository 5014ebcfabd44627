"""Asks the model again in other ways, so that its answer has something to be compared with."""

from dataclasses import dataclass, replace
from typing import Any

from goodform import jsontext
from goodform.engine.engine import Engine
from goodform.engine.requests import Attempt, Request, Sampling
from goodform.errors import PromptTooLongError
from goodform.extraction.evidence import can_be_found
from goodform.extraction.fields import Field
from goodform.extraction.records import Reading
from goodform.extraction.unconstrained import readings

_LONGEST_VALUE = 24


@dataclass(frozen=True)
class SecondReading:
    text: str
    cut_off: bool = False

    def beside(self, data: Any) -> dict[str, Reading]:
        return readings(self.text, data, cut_off=self.cut_off)


async def without_mask(engine: Engine, request: Request, first: Attempt) -> SecondReading:
    """What the model writes with no mask.

    Greedy decoding gives the same tokens up to the first one that the mask overrode, so only the
    rest is generated.
    """
    overridden = (n for n, t in enumerate(first.tokens) if t.id != t.alternatives[0].id)
    fork = next(overridden, None)
    if fork is None:
        return SecondReading(first.text, first.finish_reason == "length")
    shared = first.tokens[:fork]
    # Room for indentation and a preamble, but not for endless talk.
    budget = 2 * first.token_count + 64
    budget = min(request.sampling.max_tokens or budget, budget)
    free = replace(
        request,
        constraint=None,
        sampling=Sampling(max(budget - fork, 1), temperature=0, top_logprobs=0),
        answer_start=tuple(token.id for token in shared),
    )
    rest = (await engine.answer(free)).final
    written = b"".join(token.piece for token in (*shared, *rest.tokens))
    return SecondReading(written.decode(errors="replace"), rest.finish_reason == "length")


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
