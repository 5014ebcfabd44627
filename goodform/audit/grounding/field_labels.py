"""The words by which a document may label a field, from the schema and the examples."""

import enum
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import regex
from rapidfuzz import fuzz

from goodform import text_caches
from goodform.audit.grounding.columns import column_header
from goodform.audit.grounding.currencies import CURRENCY
from goodform.documents.document import Span

_WORD = regex.compile(r"\p{Lu}{2,}\d?(?!\p{Ll})|\p{Lu}?\p{Ll}+|\p{Lo}+")
_TWO_LETTERS = regex.compile(r"\p{L}{2}")
_SENTENCE_END = regex.compile(r"(?<=\p{Ll}{2}|\d)[.;!?] (?=\p{Lu})")
_CURRENCY = regex.compile(CURRENCY)
_AMOUNT_OR_BAR = regex.compile(r"\d[.,]\d+(?![\d ]*%)|\|")
_FILLER = frozenset(
    regex.split(
        " ",
        "the and for with from that this which whether when where who what its are was were has "
        "names "
        "have been being not also any all one only into out over after before than given gives "
        "text document value field name kind type such each per in of or to by on as is an at it",
    )
)
_NAME_WEIGHT = 1.0
_DESCRIPTION_WEIGHT = 0.6
_LONGEST_LABEL = 40
_NEAR_MISS_RATIO = 80
_NEAR_MISS_LIKENESS = 0.8


class Match(enum.IntEnum):
    """How clearly a label names a field. The examples are for one named `total`."""

    NONE = 0
    PARTIAL = 1
    """`Subtotal`"""
    WHOLE_WORD = 2
    """`Total before tax`"""
    EXACT = 3
    """`Total:`"""


@dataclass(frozen=True)
class FieldLabels:
    """The words that may label one field, each with how surely it means that field."""

    weights: Mapping[str, float]

    def strength(self, context: str) -> float:
        """From 0 to 1, how clearly the context speaks of the field."""
        found = (weight * _likeness(word, context) for word, weight in self.weights.items())
        return min(max(found, default=0.0), 1.0)

    def cover(self, context: str) -> float:
        """How many of the context's letters the words explain, so that `subtotal` beats `total`."""
        return sum(
            weight * len(word) * _likeness(word, context) for word, weight in self.weights.items()
        )

    def match(self, label: str) -> Match:
        if not self.strength(label):
            return Match.NONE
        # What stands before an earlier amount on the line is that amount's label.
        parts = _AMOUNT_OR_BAR.split(_CURRENCY.sub(" ", label))
        last = next((part for part in reversed(parts) if _words_in([part])), "")
        # Spaces and hyphens come and go, as in `Sub total`.
        if "".join(_WORD.findall(last)).casefold() in self.weights:
            return Match.EXACT
        words = _words_in([last])
        known = {word for word in words if self._has_word_like(word)}
        if not known:
            return Match.PARTIAL
        return Match.EXACT if known == words else Match.WHOLE_WORD

    def _has_word_like(self, word: str) -> bool:
        """Allows for a plural, or for a misread letter."""
        return any(fuzz.ratio(word, known) >= _NEAR_MISS_RATIO for known in self.weights)


def label_before(text: str, span: Span) -> str:
    """What leads up to a value on its line, or on the line before if it stands alone."""
    lead = text[max(span[0] - _LONGEST_LABEL, 0) : span[0]]
    # Above a table's cell stands its header, and not the end of the row before.
    line_count = 1 if column_header(text, span) else 2
    for line in reversed(lead.split("\n")[-line_count:]):
        if _TWO_LETTERS.search(line):
            # A label does not reach across the end of a sentence.
            return str(_SENTENCE_END.split(line)[-1])
    return ""


def distinctive_labels(
    names: Mapping[str, str],
    descriptions: Mapping[str, str],
    example_labels: Mapping[str, Iterable[str]],
) -> dict[str, FieldLabels]:
    """All are by a field's pattern. A word that several fields share counts for little."""
    name_words = {pattern: _words_in([name]) for pattern, name in names.items()}
    in_any_name = set().union(*name_words.values())
    other_words = {
        pattern: _words_in([descriptions[pattern], *example_labels.get(pattern, ())]) - in_any_name
        for pattern in names
    }
    counts = Counter(
        word for words in (*name_words.values(), *other_words.values()) for word in words
    )
    labels = {}
    for pattern in names:
        weights = {word: _NAME_WEIGHT / counts[word] for word in sorted(name_words[pattern])}
        for word in sorted(other_words[pattern]):
            if counts[word] == 1:
                weights[word] = _DESCRIPTION_WEIGHT
        labels[pattern] = FieldLabels(weights)
    return labels


def _words_in(texts: Iterable[str]) -> set[str]:
    words = {word.casefold() for text in texts for word in _WORD.findall(text)}
    return {word for word in words if len(word) > 1} - _FILLER


@text_caches.cached(1 << 14)
def _likeness(word: str, context: str) -> float:
    """Whether the context has the word, allowing for endings, lost spaces and a misread letter."""
    folded = context.casefold()
    if len(word) < 4 and word.isascii():
        return 1.0 if regex.search(rf"(?<!\p{{L}}){word}(?:s|\b|(?=\d))", folded) else 0.0
    letters = regex.sub(r"\P{L}", "", folded)
    if word in letters:
        return 1.0
    if len(word) < 5 or len(letters) < 4:
        return 0.0
    if len(letters) >= len(word) - 1 and fuzz.partial_ratio(word, letters) >= _NEAR_MISS_RATIO:
        return _NEAR_MISS_LIKENESS
    stem = word[: max(len(word) - 3, 4)]
    return _NEAR_MISS_LIKENESS if regex.search(rf"\b{stem}", folded) else 0.0
