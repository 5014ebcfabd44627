"""Describes a place in a document by the very words around it, for labels to give weights to."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence

import regex

from goodform.documents.document import Span
from goodform.extraction.field_kinds import Kind
from goodform.extraction.staged.candidates import Candidate
from goodform.extraction.staged.lines import Lines

_TOKEN = regex.compile(r"\p{L}+|\d[\d.,/-]*|[#%@:]")
_NEAR_CHARACTERS = 60
_NEAR_WORDS = 4
_MOST_VALUE_WORDS = 16
_MOST_AMOUNTS_TO_ADD = 60


def surroundings(lines: Lines, span: Span) -> dict[str, str]:
    """The words on each side of a place, with 9 for any number."""
    first, last = lines.number_at(span[0]), lines.number_at(span[1] - 1)
    _, header = lines.labels_at(span[0])
    before = lines.text[max(lines.spans[first][0], span[0] - _NEAR_CHARACTERS) : span[0]]
    after = lines.text[span[1] : min(lines.spans[last][1], span[1] + _NEAR_CHARACTERS)]
    sides = {
        "before": _words(before)[-_NEAR_WORDS:],
        "after": _words(after)[:_NEAR_WORDS],
        "header": _words(header)[-_NEAR_WORDS:],
        "above": _words(lines[first - 1])[:_NEAR_WORDS] if first else ["^"],
        "below": _words(lines[last + 1])[:_NEAR_WORDS] if last + 1 < len(lines) else ["$"],
    }
    return {side: " ".join(words) for side, words in sides.items()}


class PlaceCues:
    """For the candidates of one field in one document."""

    def __init__(self, kind: Kind, lines: Lines, candidates: Sequence[Candidate]) -> None:
        self._kind = kind
        self._lines = lines
        self._counts = Counter(candidate.value for candidate in candidates)
        self._in_order = sorted(self._counts) if kind in (Kind.NUMBER, Kind.DATE) else []
        self._ranks = {value: rank for rank, value in enumerate(self._in_order)}
        self._sums: set[float] = set()
        self._differences: set[float] = set()
        if kind is Kind.NUMBER and len(self._counts) <= _MOST_AMOUNTS_TO_ADD:
            amounts = [abs(value) for value in self._in_order if value]
            for one, other in itertools.combinations(amounts, 2):
                self._sums.add(round(one + other, 2))
                self._differences.add(round(abs(one - other), 2))

    def of(self, candidate: Candidate, around: dict[str, str]) -> dict[str, float]:
        """By name, each cue's strength. `around` are the candidate's `surroundings`."""
        cues = dict.fromkeys(self._of_the_value(candidate), 1.0)
        for side, text in around.items():
            cues[f"{side}={text}"] = 1.0
            cues |= _word_cues(side, text.split())
        if self._kind is Kind.TEXT:
            cues |= _word_cues("word", _words(candidate.spellings[0])[:_MOST_VALUE_WORDS])
        cues["depth"] = self._lines.number_at(candidate.span[0]) / len(self._lines)
        cues["recurs"] = math.log(self._counts[candidate.value] or 1)
        return cues

    def _of_the_value(self, candidate: Candidate) -> Iterator[str]:
        spelling, numbers = candidate.spellings[0], self._lines.numbers_of(candidate.span)
        yield f"line={min(numbers[0], 8)}"
        yield f"lines={len(numbers)}"
        yield f"length={len(spelling).bit_length()}"
        yield f"shape={_shape(spelling)[:12]}"
        if self._kind is Kind.TEXT and (words := _words(spelling)):
            yield f"first={words[0]}"
            yield f"last={words[-1]}"
            yield f"ends={_shape(spelling[-1])}"
        if (rank := self._ranks.get(candidate.value)) is not None:
            yield f"from_least={min(rank, 2)}"
            yield f"from_greatest={min(len(self._in_order) - 1 - rank, 4)}"
        if self._kind is Kind.NUMBER:
            size = round(abs(candidate.value), 2)
            yield f"is_sum={size in self._sums}"
            yield f"is_difference={size in self._differences}"
            yield f"is_zero={size == 0}"


def _word_cues(side: str, words: Sequence[str]) -> dict[str, float]:
    """A word's beginning and its end count too, as OCR joins and misreads words."""
    strength = 1 / math.sqrt(len(words) or 1)
    cues = {}
    for word in words:
        cues[f"{side}:{word}"] = strength
        if len(word) > 3:
            cues[f"{side}:{word[:3]}*"] = strength
            cues[f"{side}:*{word[-3:]}"] = strength
    return cues


def _words(text: str) -> list[str]:
    return ["9" if word[0].isdigit() else word for word in _TOKEN.findall(text.casefold())]


def _shape(spelling: str) -> str:
    """`AB-1042` gives `A-9`."""
    return regex.sub(r"\d+", "9", regex.sub(r"\p{L}+", "A", spelling))
