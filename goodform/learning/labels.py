"""What labels say of a document's text: which candidates spell them, and at which places."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from goodform.audit.grounding import search
from goodform.audit.grounding.words import bare, unspaced
from goodform.extraction.field_kinds import Kind
from goodform.extraction.labelled import LabelledText
from goodform.extraction.staged.candidates import Candidate
from goodform.extraction.staged.lines import Lines
from goodform.extraction.staged.place_cues import surroundings
from goodform.extraction.staged.questions import Question
from goodform.schema import json_pointer

_MOST_PLACES = 4
_LEAST_LABELS_TO_JUDGE = 5
_MOST_FOUND_IF_COMPOSED = 0.2


def spelling_it(label: Any, candidates: Iterable[Candidate]) -> list[Candidate]:
    """Those with this value. Failing that, those that differ only in punctuation."""
    if not isinstance(label, str):
        return [candidate for candidate in candidates if candidate.value == label]
    letters = bare(label)
    near = [each for each in candidates if bare(str(each.value)) == letters]
    return [each for each in near if unspaced(str(each.value)) == unspaced(label)] or near


def with_places(example: LabelledText, questions: Sequence[Question]) -> LabelledText:
    lines = Lines(example.text)
    places = {}
    for question in questions:
        label = example.label(question.pattern)
        if search.can_be_found(label):
            spans = itertools.islice(search.find_all(label, example.text), _MOST_PLACES)
            places[question.pattern] = [surroundings(lines, span) for span in spans]
    return replace(example, places=places)


def composed_fields(examples: Sequence[LabelledText], questions: Sequence[Question]) -> list[str]:
    """The patterns of fields that would be copied, although their labels are seldom in the text."""
    composed = []
    for question in questions:
        # These two are converted after they are copied, so a search need not find them.
        if question.kind in (Kind.DATE, Kind.MEASURE):
            continue
        are_found = [
            is_spelt(label, example.text)
            for example in examples
            for label in itertools.islice(_labels_of(example, question.pattern), _MOST_PLACES)
        ]
        is_seldom = sum(are_found) <= _MOST_FOUND_IF_COMPOSED * len(are_found)
        if len(are_found) >= _LEAST_LABELS_TO_JUDGE and is_seldom:
            composed.append(question.pattern)
    return composed


def _labels_of(example: LabelledText, pattern: str) -> Iterator[str | float]:
    """The checked texts and numbers of one field."""
    for pointer, _ in json_pointer.walk(example.data):
        if json_pointer.is_within(pointer, pattern):
            label = example.label(pointer)
            if search.can_be_found(label):
                yield label


def is_spelt(label: str | float, text: str) -> bool:
    """In any punctuation, or in a form that the audit knows."""
    has_its_letters = isinstance(label, str) and bare(label) in bare(text)
    return has_its_letters or search.find(label, text) is not None
