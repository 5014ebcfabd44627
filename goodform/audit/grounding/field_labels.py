"""The words by which a document may label a field, from the schema and the examples."""

import functools
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import regex
from rapidfuzz import fuzz

from goodform.documents.document import Span

_WORD = regex.compile(r"\p{Lu}{2,}\d?(?!\p{Ll})|\p{Lu}?\p{Ll}+|\p{Lo}+")
_FILLER = frozenset(
    regex.split(
        " ",
        "the and for with from that this which whether when where who what its are was were has "
        "have been being not also any all one only into out over after before than given gives "
        "text document value field name kind type such each per in of or to by on as is an at it",
    )
)
_NAMED, _DESCRIBED = 1.0, 0.6
_REACH = 40
_NEAR_MISS = 80


def words_in(text: str) -> list[str]:
    found = (word.casefold() for word in _WORD.findall(text))
    return [word for word in found if len(word) > 1 and word not in _FILLER]


def label_before(text: str, span: Span) -> str:
    """What leads up to a value on its line, or on the line before if it stands alone."""
    lead = text[max(span[0] - _REACH, 0) : span[0]]
    lines = (line for line in reversed(lead.split("\n")[-2:]) if regex.search(r"\p{L}{2}", line))
    own = next(lines, "")
    # A label does not reach across the end of a sentence.
    return str(regex.split(r"(?<=\p{Ll}{2}|\d)[.;!?] (?=\p{Lu})", own)[-1])


@dataclass(frozen=True)
class FieldLabels:
    weights: Mapping[str, float]

    def strength(self, context: str) -> float:
        """From 0 to 1, how well these words say that the field is meant."""
        found = (self.weights[word] * _likeness(word, context) for word in self.weights)
        return min(max(found, default=0.0), 1.0)

    def cover(self, context: str) -> float:
        """How much of the context they explain, so that `subtotal` beats `total`."""
        return sum(w * len(word) * _likeness(word, context) for word, w in self.weights.items())


def distinctive(
    names: Mapping[str, str], descriptions: Mapping[str, str], seen: Mapping[str, Iterable[str]]
) -> dict[str, FieldLabels]:
    """By field. `seen` has the labels in the examples. A word that many share counts for little."""
    named = {at: set(words_in(name)) for at, name in names.items()}
    taken = set().union(*named.values())
    others = {
        at: {w for text in (descriptions[at], *seen.get(at, ())) for w in words_in(text)} - taken
        for at in names
    }
    counts = Counter(word for at in names for word in named[at] | others[at])
    return {
        at: FieldLabels(
            {word: _NAMED / counts[word] for word in sorted(named[at])}
            | {word: _DESCRIBED for word in sorted(others[at]) if counts[word] == 1}
        )
        for at in names
    }


@functools.lru_cache(1 << 14)
def _likeness(word: str, context: str) -> float:
    """Allows for endings, run-together words and a misread letter."""
    folded = context.casefold()
    if len(word) < 4 and word.isascii():
        return float(bool(regex.search(rf"(?<!\p{{L}}){word}(?:s|\b|(?=\d))", folded)))
    letters = regex.sub(r"\P{L}", "", folded)
    if word in letters:
        return 1.0
    if len(word) < 5 or len(letters) < 4:
        return 0.0
    stem = word[: max(len(word) - 3, 4)]
    is_near = len(letters) >= len(word) - 1 and fuzz.partial_ratio(word, letters) >= _NEAR_MISS
    return 0.8 if is_near or regex.search(rf"\b{stem}", folded) else 0.0
