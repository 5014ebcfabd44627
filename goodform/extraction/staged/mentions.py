"""How well some words of a document match those by which it may label a field."""

import functools
import itertools
import math
from collections import Counter
from collections.abc import Mapping

import regex

from goodform import abandonment, text_caches
from goodform.extraction.staged.lines import Lines

_WORD = regex.compile(r"\p{L}{2,}|#")
_NUMBER_SIGNS = {"#", "no", "nr", "num"}
_STEM = 5
_CLEAR_MENTION = 0.8
_SENTENCE_CHARACTERS = 120
_PART_OF_A_WORD = 0.6


@text_caches.cached(1 << 14)
def words_in(text: str) -> frozenset[str]:
    words = _WORD.findall(text.casefold())
    return frozenset("number" if word in _NUMBER_SIGNS else word for word in words)


class Mentions:
    """One field's words in one document."""

    def __init__(self, label_words: Mapping[str, float], lines: Lines) -> None:
        self._weights = label_words
        self._text = lines.text
        self._likeness = functools.cache(self._likeness_to_label_words)
        self._by_line = [self._found_in(lines[number]) for number in range(len(lines))]
        counts = Counter(word for found in self._by_line for word in found)
        # A word that stands on every page says little about where the value is.
        self._rarity = {word: 1 / (1 + math.log(count)) for word, count in counts.items()}
        self.in_label = functools.cache(self._in_label)

    @property
    def is_mentioned(self) -> bool:
        return bool(self._rarity)

    @property
    def clearest(self) -> float:
        """From 0 to 1, how clearly any two lines in a row speak of the field."""
        return min(self._best_weight / _CLEAR_MENTION, 1.0)

    def in_line(self, number: int) -> float:
        """From 0 to 1, beside the lines that mention the field most."""
        return self._beside_the_most(self._by_line[number])

    def in_sentence(self, end: int) -> float:
        """The same, for the words that lead up to a place in a paragraph."""
        lead = self._text[max(end - _SENTENCE_CHARACTERS, 0) : end]
        return self._beside_the_most(self._found_in(lead))

    def _in_label(self, label: str) -> float:
        """From 0 to about 1. Other words in the label take away from it."""
        found = self._found_in(label)
        if not found:
            return 0.0
        words = words_in(label)
        explained = sum(bool(self._likeness(word)) for word in words) / len(words)
        weight = sum(self._weights[word] * likeness for word, likeness in found.items())
        return math.sqrt(min(weight, 2.0)) * (1 + explained) / 2

    def _beside_the_most(self, found: Mapping[str, float]) -> float:
        return min(self._weight_of(found) / max(self._best_weight, _CLEAR_MENTION), 1.0)

    @functools.cached_property
    def _best_weight(self) -> float:
        pairs = itertools.pairwise([{}, *self._by_line])
        return max((self._weight_of(one | other) for one, other in pairs), default=0.0)

    def _weight_of(self, found: Mapping[str, float]) -> float:
        return sum(self._weights[word] * self._rarity.get(word, 0) * found[word] for word in found)

    def _found_in(self, text: str) -> dict[str, float]:
        abandonment.check()
        found: dict[str, float] = {}
        for word in words_in(text):
            for label_word, likeness in self._likeness(word).items():
                found[label_word] = max(found.get(label_word, 0), likeness)
        return found

    def _likeness_to_label_words(self, word: str) -> dict[str, float]:
        likeness = {label_word: _likeness(label_word, word) for label_word in self._weights}
        return {label_word: value for label_word, value in likeness.items() if value}


def _likeness(label_word: str, word: str) -> float:
    """Endings don't count. A part of a longer word counts for less, as `total` in `subtotal`."""
    if label_word.removesuffix("s") == word.removesuffix("s"):
        return 1.0
    if label_word[:_STEM] == word[:_STEM] and abs(len(label_word) - len(word)) <= 4:
        return 1.0 if len(label_word) >= _STEM else 0.0
    shorter, longer = sorted((label_word, word), key=len)
    is_part = shorter in longer and (len(shorter) >= 4 or not shorter.isascii())
    return _PART_OF_A_WORD if is_part or (len(shorter) == 3 and longer[:3] == label_word) else 0.0
