"""Narrows the search for a value to the stretches of a text that could spell it.

A regular expression over the whole text, for each item of a long list, would take quadratic time.
"""

import functools
import itertools
from array import array
from collections.abc import Callable, Iterable

import regex

from goodform.audit.grounding.digits import in_ascii
from goodform.documents.document import Span

# As far as any pattern looks beyond its match.
_MARGIN = 16
# The four letters i of Turkish match one another in ways that `casefold` does not follow.
_IGNORED = regex.compile(r"[\W_\p{M}i\u0131]+")
_NO_DIGIT_ABOVE_ZERO = regex.compile("[^1-9]+")


class TextIndex:
    """Says where in a text a search is worth making. The stretches are in order, and apart."""

    def __init__(self, text: str) -> None:
        self._text = text

    def for_words(self, value: str) -> list[Span]:
        """Wherever the value's letters and digits stand in a row, in either case."""
        return self._letters.around([value])

    def for_digits(self, spellings: Iterable[str]) -> list[Span]:
        """Wherever the digits of one of these stand in a row, with or without zeros."""
        return self._digits.around(spellings)

    @functools.cached_property
    def _letters(self) -> "_StrippedText":
        return _StrippedText(self._text, lambda text: _IGNORED.sub("", text.casefold()))

    @functools.cached_property
    def _digits(self) -> "_StrippedText":
        return _StrippedText(self._text, lambda text: _NO_DIGIT_ABOVE_ZERO.sub("", in_ascii(text)))


class _StrippedText:
    """A text without the characters that may differ between two spellings of a value."""

    def __init__(self, text: str, strip: Callable[[str], str]) -> None:
        self._strip = strip
        kept = {character: strip(character) for character in set(text)}
        self._stripped = "".join(map(kept.__getitem__, text))
        # Where in the text each kept character was, between the text's start and its end.
        offsets = (offset for offset, character in enumerate(text) for _ in kept[character])
        self._offsets = array("L", itertools.chain([0], offsets, [len(text)]))

    def around(self, spellings: Iterable[str]) -> list[Span]:
        """Each stretch reaches from the kept character before a match to the one after it."""
        stretches = []
        for wanted in set(map(self._strip, spellings)):
            if not wanted:
                return [(0, self._offsets[-1])]
            index = self._stripped.find(wanted)
            while index >= 0:
                start, end = self._offsets[index], self._offsets[index + len(wanted) + 1]
                stretches.append((max(start - _MARGIN, 0), end + _MARGIN))
                index = self._stripped.find(wanted, index + 1)
        return _merged(stretches)


def _merged(spans: list[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            last_start, last_end = merged[-1]
            merged[-1] = last_start, max(end, last_end)
        else:
            merged.append((start, end))
    return merged
