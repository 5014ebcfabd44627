"""Reads the numbers in a text, in any script's digits and with any usual separators."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal

import regex

from goodform.documents.document import Span

# `regex` may know digits of a newer Unicode than `Decimal` does, and `re` never does.
_DIGIT_RUN = re.compile(r"\d+(?:[.,]\d+)*|(?<![\w.])\.\d+")
_DIGITS = re.compile(r"\d+")
# Full-width marks, and then Arabic ones.
_MARKS = dict(
    zip("\uff0c\uff0e\uff0f\uff1a\uff0d\uff05\u066c\u066b\u066a", ",./:-%,.%", strict=True)
)
_FOREIGN = re.compile(
    r"[^\D0-9]|[\uff0f\uff1a\uff0d\uff05\u066a]"
    r"|(?:[\uff0e\u066b\u066c]|(?<=[^\D0-9])\uff0c)(?=\d)"
)
_ONE_WAY_MARK = re.compile("[\uff0c\uff0e\u066b\u066c]")
# A space, or the comma of a Chinese or Arabic sentence, may part two numbers or group one.
_SPACED_NUMBER = re.compile(
    r"(?<![\d.,])\d{1,3}(?:[ \u00a0\u2009\u202f'\u2019\uff0c\u060c]\d{3})+(?:[.,]\d+)?(?!\d)"
)
# Groups of two digits are Indian usage: 1,20,000.
_GROUPED = {
    mark: regex.compile(
        rf"(?:[1-9]\d{{0,2}}(?:(?:[{mark}]\d\d)*[{mark}]\d{{3}})+|\d*)([{other}]\d+)?"
    )
    for mark, other in (",.", ".,")
}
_DATE_TIME_OR_CODE = regex.compile(
    r"\d{1,4}([-/.])\d\d?\1\d{2,4}|\d\d?(?::\d\d)+|[A-Z]\d+(?=[A-Z])"
)


def in_ascii(text: str) -> str:
    """With the digits, and the marks that go with them, in ASCII. Each stays in its place."""
    return _FOREIGN.sub(lambda found: _MARKS.get(found[0]) or str(int(found[0])), text)


document_in_ascii = functools.lru_cache(16)(in_ascii)
"""Apart from `in_ascii`, whose many short texts would push a document out."""


def has_one_reading(spelling: str) -> bool:
    """Full-width and Arabic marks don't swap their roles from one country to the next."""
    return bool(_ONE_WAY_MARK.search(spelling))


def numbers_in(text: str) -> Iterator[tuple[Span, set[Decimal]]]:
    """Each number in the text with all that it may mean: 15.000 is 15 or 15000."""
    plain = document_in_ascii(text)

    def meanings_of(digits: str, span: Span) -> set[Decimal]:
        marks = "," if has_one_reading(text[slice(*span)]) else ",."
        fitting = (mark for mark in marks if _GROUPED[mark].fullmatch(digits))
        return {Decimal(digits.replace(mark, "").replace(",", ".")) for mark in fitting}

    for found in _SPACED_NUMBER.finditer(plain):
        yield found.span(), meanings_of(re.sub(r"[^\d.,]", "", found[0]), found.span())
    for found in _DIGIT_RUN.finditer(plain):
        if meanings := meanings_of(found[0], found.span()):
            if plain.startswith(("%", " %"), found.end()):
                meanings |= {meaning / 100 for meaning in meanings}
            yield found.span(), meanings
        else:
            parts = _DIGITS.finditer(plain, *found.span())
            yield from ((part.span(), {Decimal(part[0])}) for part in parts)


@functools.lru_cache(16)
def amounts_in(text: str) -> list[tuple[Span, set[Decimal]]]:
    """The 3 in 03/04/2025 is no amount, though the year may be wanted as a number."""
    others = _DATE_TIME_OR_CODE.finditer(document_in_ascii(text))
    taken = {n for found in others for n in range(*found.span())}
    return [(s, m) for s, m in numbers_in(text) if s[1] - s[0] == 4 or s[0] not in taken]


def means(value: float, meanings: set[Decimal]) -> bool:
    return _size(value) in meanings


def spans_of(value: float, text: str) -> list[Span]:
    return _by_meaning(text).get(_size(value), [])


def _size(value: float) -> Decimal:
    # Documents mark a negative amount in many ways, or by its label alone.
    return Decimal(str(value)).copy_abs()


@functools.lru_cache(16)
def _by_meaning(text: str) -> dict[Decimal, list[Span]]:
    spans = defaultdict(list)
    for span, meanings in amounts_in(text):
        for meaning in meanings:
            spans[meaning].append(span)
    return spans
