"""Puts the questions about one field and one passage to the model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from goodform.engine.language_model import LanguageModel
from goodform.engine.requests import Attempt, Request, Sampling
from goodform.extraction.concurrency import run_together
from goodform.extraction.staged.prompts import FieldPrompts
from goodform.grammar.constraints import DocumentLark

_TOP_LOGPROBS = 20
_MOST_VALUE_TOKENS = 96
_MOST_FREE_TOKENS = 16


@dataclass(frozen=True)
class Copies:
    """What the model wrote for a field."""

    attempts: list[Attempt]
    """Under the mask, for each wording of the question."""
    unconstrained: str | None
    """Without the mask, for the first wording. None if that was not asked."""


def copied_text(attempt: Attempt) -> str:
    """Empty for an answer that ran into the token limit."""
    return attempt.text.rpartition('"')[0] if attempt.finish_reason == "stop" else ""


async def ask_for_copies(
    model: LanguageModel, requests: Sequence[Request], grammar: DocumentLark, *, audit: bool
) -> Copies:
    sampling = Sampling(_MOST_VALUE_TOKENS, temperature=0, top_logprobs=_TOP_LOGPROBS)
    answers = await run_together(
        model.answer(replace(request, constraint=grammar, sampling=sampling))
        for request in requests
    )
    attempts = [answer.final for answer in answers]
    return Copies(attempts, await _unmasked(model, requests[0], attempts[0]) if audit else None)


async def self_check(model: LanguageModel, prompts: FieldPrompts, spelling: str) -> float | None:
    """The model's probability that a value is right."""
    return await _odds(model, prompts.self_check(spelling), b"yes", b"no")


async def list_goes_on(
    model: LanguageModel, prompts: FieldPrompts, items: tuple[str, ...]
) -> float:
    """The model's probability that another item follows these."""
    return await _odds(model, prompts.list_so_far(items), b'",', b'"]') or 0.0


async def _unmasked(model: LanguageModel, request: Request, masked: Attempt) -> str:
    """Up to the first token that the mask overrode, the model wrote what it wanted."""
    kept: list[int] = []
    written = b""
    for token in masked.tokens:
        wanted = token.alternatives[0]
        if b'"' in wanted.piece:
            return (written + wanted.piece).partition(b'"')[0].decode(errors="replace")
        if wanted.id != token.id:
            break
        kept.append(token.id)
        written += token.piece
    sampling = Sampling(_MOST_FREE_TOKENS, temperature=0, stop=('"', "\n"))
    rest = await model.answer(replace(request, sampling=sampling, answer_start=tuple(kept)))
    return written.decode(errors="replace") + rest.final.text


async def _odds(
    model: LanguageModel, request: Request, wanted: bytes, rival: bytes
) -> float | None:
    """Of the next token beginning one way and not the other. None if it begins in neither."""
    sampling = Sampling(1, temperature=0, top_logprobs=_TOP_LOGPROBS)
    tokens = (await model.answer(replace(request, sampling=sampling))).final.tokens

    def probability(start: bytes) -> float:
        others = tokens[0].alternatives if tokens else ()
        fitting = (other for other in others if other.piece.strip().lower().startswith(start))
        return sum(math.exp(other.logprob) for other in fitting)

    either = probability(wanted) + probability(rival)
    return probability(wanted) / either if either else None
