"""The unconstrained pass on another server: the same prompt again, without the schema."""

from dataclasses import replace
from typing import Any

from goodform.audit.comparison import agree
from goodform.engine.language_model import LanguageModel
from goodform.engine.requests import Attempt, Request
from goodform.extraction.parsing import parse
from goodform.extraction.token_probabilities import Likelihood, likelihoods
from goodform.extraction.unconstrained_pass import answer_budget
from goodform.schema import json_pointer
from goodform.schema.json_pointer import MISSING


async def ask_unconstrained(
    model: LanguageModel, request: Request, constrained: Attempt
) -> Attempt:
    budget = answer_budget(constrained)
    sampling = replace(
        request.sampling, max_tokens=min(request.sampling.max_tokens or budget, budget)
    )
    return (await model.answer(replace(request, constraint=None, sampling=sampling))).final


def likelihoods_of_same_values(unconstrained: Attempt, data: Any) -> dict[str, Likelihood]:
    """By pointer. Only this answer's probabilities are from before any mask."""
    if not unconstrained.tokens:
        return {}
    try:
        parsed = parse(unconstrained.text)
    except ValueError:
        return {}
    found = {}
    for pointer, likelihood in likelihoods(unconstrained.tokens, parsed.span).items():
        value = json_pointer.find(data, pointer, MISSING)
        if value is not MISSING and agree(value, json_pointer.find(parsed.value, pointer)):
            found[pointer] = likelihood
    return found
