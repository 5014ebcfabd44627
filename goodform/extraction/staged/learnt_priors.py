"""Priors from labels: what the places of a field's values looked like in other documents."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from goodform.audit.grounding import search
from goodform.audit.grounding.words import bare, unspaced
from goodform.extraction.field_kinds import Kind
from goodform.extraction.retrieval import Alike
from goodform.extraction.staged.candidates import Candidate, Candidates
from goodform.extraction.staged.lines import Lines
from goodform.extraction.staged.mentions import Mentions
from goodform.extraction.staged.place_cues import PlaceCues, surroundings
from goodform.extraction.staged.priors import DEFAULT_WEIGHTS, Priors
from goodform.extraction.staged.questions import Question
from goodform.schema.json_pointer import MISSING

# What the cues count for until labels say more, in log-odds.
STARTING_WEIGHTS = DEFAULT_WEIGHTS | {
    "alike_value": 4.0,
    "alike_spelling": 3.0,
    "alike_before": 3.0,
    "alike_after": 0.5,
    "alike_header": 1.0,
    "alike_above": 1.0,
    "alike_below": 1.0,
    "alike_null": 1.0,
}
_NEAREST = 4
_MOST_PLACES_OF_A_VALUE = 20


@dataclass(frozen=True)
class Experience:
    """What a learnt contract knows that bears on one document."""

    weights: Mapping[str, Mapping[str, float]]
    """By field and then by cue."""
    alike: Sequence[Alike]

    def of(self, question: Question) -> list[Alike]:
        """Those that have a label for this field."""
        return [each for each in self.alike if each.example.label(question.pattern) is not MISSING]


def known_candidates(
    question: Question, source: Candidates, alike: Sequence[Alike]
) -> Iterator[Candidate]:
    """Where this document spells a text that an example has for the field.

    The value is taken from this document, so none of an example's can come out.
    """
    if question.kind is not Kind.TEXT:
        return
    labels = (each.example.label(question.pattern) for each in alike)
    letters = bare(source.lines.text)
    for label in dict.fromkeys(label for label in labels if isinstance(label, str)):
        if bare(label) and bare(label) in letters:
            spans = search.find_all(label, source.lines.text)
            for span in itertools.islice(spans, _MOST_PLACES_OF_A_VALUE):
                if candidate := source.text_at(span, question):
                    yield candidate


class LearntPriors(Priors):
    def __init__(
        self,
        question: Question,
        lines: Lines,
        candidates: Sequence[Candidate],
        mentions: Mentions,
        rivals: Sequence[Mentions],
        experience: Experience,
    ) -> None:
        super().__init__(question, lines, candidates, mentions, rivals)
        self._weights = STARTING_WEIGHTS | dict(experience.weights[question.pattern])
        self._place_cues = PlaceCues(question.kind, lines, candidates)
        self._known_values: dict[str, float] = {}
        self._known_spellings: set[str] = set()
        self._known_surroundings: dict[tuple[str, str], float] = {}
        self._null_likeness = 0.0
        # The most alike come last, and so have the last word.
        for rank, (example, likeness) in reversed(list(enumerate(experience.of(question)))):
            label = example.label(question.pattern)
            if isinstance(label, str) and question.kind is Kind.TEXT:
                self._known_values[bare(label)] = (1 + likeness) / 2
                self._known_spellings.add(unspaced(label))
            if rank < _NEAREST:
                self._note_places(example.places.get(question.pattern, []), likeness)
                if label is None:
                    self._null_likeness += likeness / _NEAREST

    def cues(self, candidate: Candidate) -> dict[str, float]:
        around = surroundings(self._lines, candidate.span)
        cues = super().cues(candidate) | self._place_cues.of(candidate, around)
        for side, words in around.items():
            cues[f"alike_{side}"] = self._known_surroundings.get((side, words), 0.0)
        cues["alike_value"] = self._known_values.get(bare(str(candidate.value)), 0.0)
        cues["alike_spelling"] = unspaced(str(candidate.value)) in self._known_spellings
        return cues

    def null_cues(self) -> dict[str, float]:
        return super().null_cues() | {"null": 1.0, "alike_null": self._null_likeness}

    def _note_places(self, places: Sequence[Mapping[str, str]], likeness: float) -> None:
        for around in places:
            for side, words in around.items():
                if words:
                    self._known_surroundings[side, words] = likeness
