"""Finds text in a document. Case, spacing and punctuation may differ, but no letter or digit."""

import itertools
import re
import unicodedata
from collections.abc import Callable, Iterator

import regex

from goodform.audit.grounding.patterns import matches
from goodform.audit.grounding.text_index import TextIndex
from goodform.documents.document import Span

# A symbol or a sign changes what a value means, as in C++, $5 and A-. Punctuation does not.
_MEANINGFUL = regex.compile(r"[^\W_]+|[\p{S}#%]|^-(?=\d)|(?<=\w)-$")
_CASED = r"[\p{Lu}\p{Ll}]"
# A word that is split at the end of a line. In a table's wrapped cell, the break is now a space.
_BREAK = r"(?:[-\u2010]\s{1,80}|\u00ad\s{0,80})"
_BROKEN_WORD = regex.compile(rf"(?<=[\p{{L}}\p{{M}}]){_BREAK}\p{{L}}")


def bare(text: str) -> str:
    """Only its letters and digits, in lower case."""
    return re.sub(r"[\W_]+", "", text.casefold())


def unspaced(text: str) -> str:
    """In lower case, and with its punctuation."""
    return "".join(text.casefold().split())


def meaningful_parts(text: str) -> list[str]:
    """The words, numbers and symbols of a text."""
    return _MEANINGFUL.findall(text)


def find_words(value: str, text: str, index: TextIndex | None) -> Iterator[Span]:
    """Where the text has the value, exact copies first. No two spans overlap."""
    value = value.strip()
    if not value:
        return
    covered: set[int] = set()
    forms = [value, unicodedata.normalize("NFC", value), unicodedata.normalize("NFD", value)]
    for form in dict.fromkeys(forms):
        within = index.for_words(form) if index else None
        for pattern in _patterns(form, text, within):
            for start, end in matches(pattern, text, within):
                if covered.isdisjoint(range(start, end)):
                    covered.update(range(start, end))
                    yield start, end


def _patterns(value: str, text: str, within: list[Span] | None) -> Iterator[str]:
    """One for an exact copy, one for a loose copy, and one for a copy with hyphenated words."""
    yield _left_edge(value[0]) + regex.escape(value) + _right_edge(value[-1])
    if parts := meaningful_parts(value):
        yield _loose(parts, regex.escape)
        # The last is slow to compile, and few texts need it.
        stretches = [(0, len(text))] if within is None else within
        if any(_BROKEN_WORD.search(text, start, end) for start, end in stretches):
            yield _loose(parts, _breakable)


def _loose(parts: list[str], spell: Callable[[str], str]) -> str:
    pattern = spell(parts[0])
    for before, part in itertools.pairwise(parts):
        between_digits = before[-1].isdigit() and part[0].isdigit()
        gap = r"[\W_]{1,12}" if between_digits else r"[\W_]{0,80}"
        pattern += gap + spell(part)
    return f"(?if){_left_edge(parts[0][0])}{pattern}{_right_edge(parts[-1][-1])}"


def _breakable(word: str) -> str:
    """Only letters are split: a hyphen between digits belongs to the value."""
    pattern = regex.escape(word[0])
    for before, character in itertools.pairwise(word):
        if character.isalpha() and not before.isdigit():
            pattern += f"{_BREAK}?"
        pattern += regex.escape(character)
    return pattern


def _left_edge(character: str) -> str:
    """Keeps `pub` out of `republic`, and `99` out of `5.99`. Scripts without case have no edges."""
    if character.isdigit():
        return r"(?<!\d[.,]?)"
    return f"(?<!{_CASED})" if regex.match(_CASED, character) else ""


def _right_edge(character: str) -> str:
    if character.isdigit():
        return r"(?![.,]?\d)"
    return f"(?!{_CASED})" if regex.match(_CASED, character) else ""
