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
    def __init__(self, text: str) -> None:
        self._text = text

    def for_words(self, value: str) -> list[Span]:
        """Wherever its letters and digits stand in a row, in either case."""
        return self._letters.around([value])

    def for_digits(self, spellings: Iterable[str]) -> list[Span]:
        """Wherever the digits of one of these stand in a row, with or without zeros."""
        return self._digits.around(spellings)

    @functools.cached_property
    def _letters(self) -> "_Skeleton":
        return _Skeleton(self._text, lambda text: _IGNORED.sub("", text.casefold()))

    @functools.cached_property
    def _digits(self) -> "_Skeleton":
        return _Skeleton(self._text, lambda text: _NO_DIGIT_ABOVE_ZERO.sub("", in_ascii(text)))


class _Skeleton:
    """What is left of a text without all that may differ between two spellings."""

    def __init__(self, text: str, strip: Callable[[str], str]) -> None:
        self._strip = strip
        left = {character: strip(character) for character in set(text)}
        self._bones = "".join(map(left.__getitem__, text))
        places = (at for at, own in enumerate(text) for _ in left[own])
        self._places = array("L", itertools.chain([0], places, [len(text)]))

    def around(self, spellings: Iterable[str]) -> list[Span]:
        """In order, and without overlaps. Each runs from the bone before to the bone after."""
        found = []
        for bones in set(map(self._strip, spellings)):
            if not bones:
                return [(0, self._places[-1])]
            at = -1
            while (at := self._bones.find(bones, at + 1)) >= 0:
                found.append((self._places[at], self._places[at + len(bones) + 1]))
        joined: list[Span] = []
        for start, end in sorted(found):
            start, end = max(start - _MARGIN, 0), end + _MARGIN
            if joined and start <= joined[-1][1]:
                start, end = joined[-1][0], max(end, joined.pop()[1])
            joined.append((start, end))
        return joined
