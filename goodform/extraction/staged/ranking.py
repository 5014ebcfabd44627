"""Weighs the model's answers and the document's layout into one ranking of a field's values."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from goodform.documents.document import Span
from goodform.extraction.staged.candidates import Candidate
from goodform.extraction.staged.copy_grammar import NO_VALUE
from goodform.extraction.staged.prompts import FieldPrompts
from goodform.extraction.staged.token_shares import SpellingProbability
from goodform.extraction.token_probabilities import rounded
from goodform.records.record import Alternative, FieldAudit, Reading

_SHARED_PLACE_PENALTY = 6.0
_MOST_ALTERNATIVES = 3
_LEAST_ALTERNATIVE_SHARE = 0.001


@dataclass(frozen=True)
class Trust:
    """How far the model's answers count, beside a prior's log-odds."""

    weight: float = 0.75
    least_share: float = 0.01
    """No value is ruled out by the model alone."""
    refusal_weight: float = 4.0
    """An untrained model would rather copy something, so a firm refusal says more."""
    is_trained: bool = False
    """Whether an adapter was trained on the JSON wording, which is then the only one asked."""

    @classmethod
    def in_adapter(cls, weight: float) -> "Trust":
        return cls(weight, least_share=0.001, refusal_weight=0.0, is_trained=True)


@dataclass(frozen=True)
class PassageAnswer:
    """What the model said of one field in one passage."""

    prompts: FieldPrompts
    unconstrained: Reading | None
    independent: Reading | None
    """Its answer to the second wording."""
    null_probability: float


@dataclass(frozen=True)
class Option:
    candidate: Candidate | None
    """None stands for null."""
    score: float
    """In log-odds."""
    probability: float
    """The model's, before the mask."""
    answer: PassageAnswer

    @property
    def value(self) -> Any:
        return self.candidate.value if self.candidate else None


def model_scores(
    candidates: Sequence[Candidate],
    wordings: Sequence[Mapping[str, SpellingProbability]],
    trust: Trust,
) -> list[float]:
    """For each candidate, the model's log-odds of it against null, over all the wordings."""
    scores = [0.0] * len(candidates)
    for by_spelling in wordings:
        null = by_spelling.get(NO_VALUE, SpellingProbability()).share
        for index, share in enumerate(_shares(candidates, by_spelling, trust)):
            scores[index] += math.log((share + trust.least_share) / (null + trust.least_share))
            scores[index] -= trust.refusal_weight * null**2
    return [trust.weight * score / len(wordings) for score in scores]


def _shares(
    candidates: Sequence[Candidate], by_spelling: Mapping[str, SpellingProbability], trust: Trust
) -> list[float]:
    """Untrained, a model finds a place better than its ends, so overlapping spans share credit."""
    own = [
        sum(
            by_spelling.get(spelling, SpellingProbability()).share
            for spelling in candidate.spellings
        )
        for candidate in candidates
    ]
    if trust.is_trained:
        return own
    liked = [(other, share) for other, share in zip(candidates, own, strict=True) if share > 1e-3]
    return [
        max((share * _likeness(candidate, other) for other, share in liked), default=0.0)
        for candidate in candidates
    ]


def _likeness(one: Candidate, other: Candidate) -> float:
    if one.value == other.value:
        return 1.0
    if isinstance(one.value, str) and one.value.startswith(f"{other.value} "):
        return len(other.value) / len(one.value)
    starts, ends = zip(one.span, other.span, strict=True)
    return max(min(ends) - max(starts), 0) / (max(ends) - min(starts))


def overlap(one: Span, other: Span) -> bool:
    return one[0] < other[1] and other[0] < one[1]


def assign_places(fields: Sequence[list[Option]]) -> list[list[Option]]:
    """Each field's options, best first, where two fields shun one place in the text.

    The fields take their places in turn, in whichever of a few orders suits them all best.
    """
    in_order = list(range(len(fields)))
    surest_first = sorted(in_order, key=lambda index: -_lead(fields[index]))
    outcomes = (_in_turn(fields, order) for order in (surest_first, in_order, in_order[::-1]))
    return max(outcomes, key=lambda rankings: sum(ranked[0].score for ranked in rankings))


def _in_turn(fields: Sequence[list[Option]], order: Sequence[int]) -> list[list[Option]]:
    rankings: list[list[Option]] = [[] for _ in fields]
    taken: list[Span] = []
    for index in order:
        options = [_shunning(option, taken) for option in fields[index]]
        rankings[index] = sorted(options, key=lambda option: -option.score)
        if chosen := rankings[index][0].candidate:
            taken.append(chosen.span)
    return rankings


def _lead(options: Sequence[Option]) -> float:
    """How far the best option is ahead of the next."""
    best, *others = sorted((option.score for option in options), reverse=True)
    return best - max(others, default=best)


def _shunning(option: Option, taken: Sequence[Span]) -> Option:
    candidate = option.candidate
    if candidate and any(overlap(candidate.span, span) for span in taken):
        return replace(option, score=option.score - _SHARED_PLACE_PENALTY)
    return option


def observed(ranked: Sequence[Option]) -> FieldAudit:
    """What the audit needs to know of the first of these options."""
    best_by_value: dict[Any, Option] = {}
    for option in ranked:
        best_by_value.setdefault(option.value, option)
    chosen, *others = best_by_value.values()
    total = sum(math.exp(option.score - chosen.score) for option in best_by_value.values())
    wanted = chosen.answer.unconstrained
    alternatives = []
    for rank, option in enumerate(each for each in others if each.candidate):
        share = math.exp(option.score - chosen.score) / total
        is_likely = rank < _MOST_ALTERNATIVES and share >= _LEAST_ALTERNATIVE_SHARE
        if option.candidate and (is_likely or wanted == Reading(option.value)):
            alternatives.append(Alternative(option.value, rounded(share), option.candidate.span))
    return FieldAudit(
        span=chosen.candidate.span if chosen.candidate else None,
        probability=rounded(chosen.probability),
        null_probability=rounded(chosen.answer.null_probability),
        unconstrained=chosen.answer.unconstrained,
        independent=chosen.answer.independent,
        share=rounded(1 / total),
        alternatives=tuple(alternatives),
    )
