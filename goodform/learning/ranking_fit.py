"""Fits, for each field, how much each cue says for a candidate: a conditional logit."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from goodform.contracts.locales import Conventions
from goodform.extraction.labelled import LabelledText
from goodform.extraction.learnt_files import RankingWeights
from goodform.extraction.retrieval import ExampleIndex
from goodform.extraction.staged.candidates import Candidates
from goodform.extraction.staged.learnt_priors import STARTING_WEIGHTS, Experience
from goodform.extraction.staged.lines import Lines
from goodform.extraction.staged.questions import Question
from goodform.extraction.staged.reader import candidates_and_priors
from goodform.learning.labels import spelling_it
from goodform.schema.json_pointer import MISSING

# How far a weight is expected to lie from its start. It keeps a few labels from misleading.
_SPREAD = 2.0
_MOST_RIVALS = 300
_LEAST_WEIGHT = 0.01


@dataclass(frozen=True)
class _Choice:
    """One field of one document: the cues of its options, of which the right ones come first."""

    options: list[dict[str, float]]
    right: int


def fit_ranking(
    examples: Sequence[LabelledText],
    questions: Sequence[Question],
    locale: Conventions,
    seconds: float,
) -> RankingWeights:
    """`questions` are those for single values. Once the time is up, no further example is read."""
    deadline = time.monotonic() + seconds
    index = ExampleIndex(examples)
    choices: dict[str, list[_Choice]] = defaultdict(list)
    for example in examples:
        # A new document is not among the examples either.
        others = [each for each in index.alike(example.text) if each.example is not example]
        experience = Experience({question.pattern: {} for question in questions}, others)
        for pattern, choice in _choices(example, questions, locale, experience):
            choices[pattern].append(choice)
        if time.monotonic() > deadline:
            break
    return {pattern: _fitted(of_field) for pattern, of_field in choices.items()}


def _choices(
    example: LabelledText,
    questions: Sequence[Question],
    locale: Conventions,
    experience: Experience,
) -> Iterator[tuple[str, _Choice]]:
    source = Candidates(Lines(example.text), locale)
    for question, candidates, priors in candidates_and_priors(questions, source, experience):
        label = example.label(question.pattern)
        if label is MISSING:
            continue
        right_spans = {candidate.span for candidate in spelling_it(label, candidates)}
        if label is not None and not right_spans:
            continue
        right = [priors.cues(each) for each in candidates if each.span in right_spans]
        rivals = [priors.cues(each) for each in candidates if each.span not in right_spans]
        rivals = sorted(rivals, key=priors.weighed, reverse=True)[:_MOST_RIVALS]
        (right if label is None else rivals).append(priors.null_cues())
        yield question.pattern, _Choice([*right, *rivals], len(right))


def _fitted(choices: Sequence[_Choice]) -> dict[str, float]:
    from scipy.optimize import minimize
    from sklearn.feature_extraction import DictVectorizer

    vectorizer = DictVectorizer()
    cues = vectorizer.fit_transform(option for choice in choices for option in choice.options)
    names = vectorizer.feature_names_
    start = np.array([STARTING_WEIGHTS.get(name, 0.0) for name in names])
    sizes = [len(choice.options) for choice in choices]
    firsts = np.cumsum([0, *sizes[:-1]])
    is_right = np.concatenate([np.arange(len(each.options)) < each.right for each in choices])

    def totals_and_shares(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The log of each choice's sum of odds, and each option's share of that sum."""
        totals = np.logaddexp.reduceat(scores, firsts)
        return totals, np.exp(scores - np.repeat(totals, sizes))

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        scores = cues @ weights
        of_all, shares = totals_and_shares(scores)
        of_right, right_shares = totals_and_shares(np.where(is_right, scores, -np.inf))
        distance = (weights - start) / _SPREAD
        loss = (of_all - of_right).sum() + (distance**2).sum() / 2
        return float(loss), cues.T @ (shares - right_shares) + distance / _SPREAD

    weights = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", tol=1e-5).x
    # All starting weights are stored, so that a later release's don't change this contract.
    return STARTING_WEIGHTS | {
        name: round(float(weight), 3)
        for name, weight in zip(names, weights, strict=True)
        if name in STARTING_WEIGHTS or abs(weight) >= _LEAST_WEIGHT
    }
