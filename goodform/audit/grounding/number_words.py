"""Reads numbers that are written out in English, such as `twenty-five`."""

import re

from goodform import text_caches
from goodform.documents.document import Span

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_VALUES = {word: value for value, word in enumerate(_SMALL.split())} | {
    word: 10 * tens for tens, word in enumerate(_TENS.split(), 2)
}
_SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9}

NUMBER_WORD = f"(?:{'|'.join([*_VALUES, 'hundred', *_SCALES])})"

_UNIT = f"(?:{'|'.join(_SMALL.split()[1:10])})"
_BELOW_100 = rf"(?:(?:{_TENS.replace(' ', '|')})(?:[-\s]{_UNIT})?|{_SMALL.replace(' ', '|')})\b"
_BELOW_1000 = rf"{_BELOW_100}(?:\shundred\b(?:\s(?:and\s)?{_BELOW_100})?)?"
_SCALE = rf"\s(?:{'|'.join(_SCALES)})\b"
_PHRASE = re.compile(
    rf"(?<!-)(?<!\bno )\b{_BELOW_1000}(?:{_SCALE}\s(?:and\s)?{_BELOW_1000}){{0,3}}(?:{_SCALE})?"
    # Neither `twenty-first` nor `two-thirds` counts anything, but `two-year` does.
    r"(?!-(?:first|second|third|fourth|fifth|sixth|seventh|eighth|ninth|half|quarter)s?\b)",
    re.IGNORECASE | re.ASCII,
)


@text_caches.cached(16)
def number_words_in(text: str) -> list[tuple[Span, int]]:
    return [(found.span(), _value(found[0])) for found in _PHRASE.finditer(text)]


def _value(phrase: str) -> int:
    total = group = 0
    for word in re.findall("[a-z]+", phrase.lower()):
        if word in _SCALES:
            total += group * _SCALES[word]
            group = 0
        elif word == "hundred":
            group *= 100
        else:
            group += _VALUES.get(word, 0)
    return total + group
