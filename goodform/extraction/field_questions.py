"""Asks the model again about a single field."""

from dataclasses import replace
from typing import Any

from goodform import jsontext
from goodform.audit.grounding.search import can_be_found
from goodform.engine.language_model import LanguageModel
from goodform.engine.prompting import with_instruction
from goodform.engine.requests import Request, Sampling
from goodform.errors import PromptTooLongError
from goodform.extraction.unconstrained_pass import UnconstrainedAnswer
from goodform.records.record import Reading
from goodform.schema.fields import Field

_MOST_VALUE_TOKENS = 24


async def ask_alone(
    model: LanguageModel, question: Request, first_value: Any, max_tokens: int
) -> UnconstrainedAnswer:
    """The answer to a question about one field. The length of `first_value` bounds it."""
    budget = min(2 * model.count_tokens(jsontext.dumps(first_value)) + 48, max_tokens)
    sampling = Sampling(budget, temperature=0, stop=("\n",))
    if model.capabilities.is_remote:
        # Its answer can't be begun for it, so it is told how to begin.
        form = f"Answer with JSON: {question.answer_start} ...}}"
        question = replace(
            question, messages=with_instruction(question.messages, form), answer_start=""
        )
    attempt = (await model.answer(replace(question, sampling=sampling))).final
    text = f"{question.answer_start}{attempt.text}"
    return UnconstrainedAnswer(text, is_cut_off=attempt.finish_reason == "length")


async def ask_without_null(
    model: LanguageModel, request: Request, written: str, field: Field
) -> Reading | None:
    """The number or choice that the model gives for a field when it may not say null.

    `written` is its first answer, up to that null.
    """
    if field.is_numeric:
        quote, stops = "", [",", "}", "]"]
    else:
        quote, stops = '"', ['"']
    sampling = Sampling(_MOST_VALUE_TOKENS, temperature=0, stop=tuple(stops))
    again = replace(request, constraint=None, sampling=sampling, answer_start=written + quote)
    try:
        attempt = (await model.answer(again)).final
        value = jsontext.loads(quote + attempt.text + quote)
    except (PromptTooLongError, ValueError):
        return None
    return Reading(value) if attempt.stop_string and can_be_found(value) else None
