"""Reads the word or letter that multiplies a number, as in `3.4 million` and `$5k`."""

from dataclasses import dataclass

import regex

from goodform.audit.grounding.currencies import CURRENCY
from goodform.documents.document import Span

_WORDS_BY_POWER = {
    2: "hundred",
    3: "thousand thousands tausend tsd mille ribu rb тыс",
    4: "万 萬",
    5: "lakh lakhs lac lacs",
    6: "million millions millionen millón millones milhão milhões milione milioni miljoen "
    "mio mln mn juta млн 百万 百萬",
    7: "crore crores 千万 千萬",
    8: "億 亿",
    9: "billion billions milliard milliards milliarde milliarden miliardi miljard miliar "
    "mrd mld bln bn млрд",
    12: "trillion trillions tn 兆",
}
_WORDS = {word: power for power, words in _WORDS_BY_POWER.items() for word in words.split()}
_LETTERS = {"k": 3, "m": 6, "mm": 6, "b": 9}
_WORD = regex.compile(r"(?i)[-\s]?(\L<words>)(?:(?<=\p{Han})|(?![\p{L}\d]))", words=list(_WORDS))
_LETTER = regex.compile(rf"(?P<gap> ?)(?P<letter>[kKmMbB]|MM)(?:(?={CURRENCY})|(?![\w/]|[.-]\w))")
_DESCRIBED = regex.compile(
    r"(?i)(?<![\d.,] ?|\p{L})(?:\L<words>|[kmb]|mm)s?(?!\p{L})|\b000s\b", words=list(_WORDS)
)
_CURRENCY_BEFORE = regex.compile(rf"(?r){CURRENCY} ?")
_CURRENCY_AFTER = regex.compile(rf" ?{CURRENCY}")


@dataclass(frozen=True)
class Scale:
    """How a number is scaled."""

    span: Span
    """The number with its scale word."""
    factors: tuple[int, ...]
    """The likelier first. A letter may be a unit instead, so that 1 is among them."""


def is_scale_described(description: str) -> bool:
    """Whether a field's wording asks for its number in thousands, millions or the like."""
    return bool(_DESCRIBED.search(description.replace("_", " ")))


def scale_of(text: str, span: Span) -> Scale:
    """`span` holds a number's digits."""
    start, end = span
    if word := _WORD.match(text, end):
        power = _WORDS.get(word[1].lower(), 0)
        # Some abbreviations are also names, such as MN for a state.
        is_doubtful = len(word[1]) <= 3 and word[1].isupper()
        return Scale((start, word.end()), (1, 10**power) if is_doubtful else (10**power,))
    letter = _LETTER.match(text, end)
    if not letter:
        return Scale(span, (1,))
    scaled, factor = (start, letter.end()), 10 ** _LETTERS[letter["letter"].lower()]
    if _CURRENCY_AFTER.match(text, letter.end()):
        return Scale(scaled, (factor,))
    # Tills print a letter for the tax rate after a price with cents.
    has_cents = text[start:end][-3:-2] in (".", ",")
    is_money = _CURRENCY_BEFORE.match(text, max(start - 8, 0), start)
    if letter["gap"]:
        return Scale(scaled, (1, factor)) if is_money and not has_cents else Scale(span, (1,))
    if is_money:
        return Scale(scaled, (factor, 1) if has_cents and letter["letter"] == "B" else (factor,))
    if letter["letter"] in ("k", "K", "M"):
        return Scale(scaled, (1, factor))
    return Scale(span, (1,))
