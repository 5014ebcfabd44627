"""Reads the sign of a number from the minus, dash or brackets around its digits."""

from dataclasses import dataclass

import regex

from goodform.audit.grounding.currencies import CURRENCY
from goodform.audit.grounding.number_words import NUMBER_WORD
from goodform.documents.document import Span

POSITIVE = (1,)
LIKELY_POSITIVE = (1, -1)
LIKELY_NEGATIVE = (-1, 1)
NEGATIVE = (-1,)

_REACH = 40
_DASH = r"[-\u2010-\u2013\u2212]"
_SPACE = r"[ \u00a0\u202f]"
_UNIT = rf"(?:{_SPACE}?(?:{CURRENCY}|%))?"

# These are matched backwards from a position, so that a number costs the same in any text.
_DASH_BEFORE = regex.compile(
    rf"(?r)(?P<dash>{_DASH})(?P<gap>{_SPACE}?)(?:{CURRENCY}{_SPACE}{{0,3}})?"
)
_OPENING = regex.compile(rf"(?r)\({_SPACE}?(?:{CURRENCY}{_SPACE}{{0,3}})?")
_AFTER_CURRENCY = regex.compile(rf"(?r){CURRENCY}{_SPACE}*")
_AFTER_NUMBER = regex.compile(rf"(?r)(?P<digits>\d[\d.,]*){_UNIT}{_SPACE}?")
_AFTER_WORDS_FOR_IT = regex.compile(
    rf"(?ri)(?:\b{NUMBER_WORD}|/100)(?: \p{{L}}+){{0,3}}\s*|\d{_UNIT} ?"
)
_MINUS_WORD = regex.compile(rf"(?ri)\b(?:minus|negative) (?:{CURRENCY} ?)?")
_CELL_START = regex.compile(r"(?r)(?:\||\t|:) +")
_RANGE_START = regex.compile(rf"(?ri)\b(?:from|between|range:?) (?:{CURRENCY} ?)?")
_LINE_START = regex.compile(r"(?r)(?:^|\n) *")

_CLOSING = regex.compile(rf"{_UNIT}{_SPACE}?\)")
_DASH_AFTER = regex.compile(rf"{_UNIT}(?P<gap>{_SPACE}?){_DASH}(?![\w\p{{Pd}}\p{{Sc}}>]|[.,]\d)")
_CREDIT = regex.compile(rf"{_SPACE}?(?:CR|Cr)\b")
_CELL_END = regex.compile(rf"{_UNIT} *(?:[\r\n|\t]|$)")
_NEXT_COLUMN = regex.compile(rf" +(?:{CURRENCY} *)?[-(]?\p{{Sc}}?\d")
_SENTENCE_GOES_ON = regex.compile(r" *\r?\n\p{Ll}")
_CURRENCY = regex.compile(CURRENCY)
_NEXT_WORD = regex.compile(r" \p{L}{2}")
_MARKED = regex.compile(r"\d[.,'\u2019 ]\d|\p{Sc}")

_NO_SIGN_ASKED = regex.compile(
    r"(?i)\b(?:positive|unsigned|absolute|magnitude|non-?negative|(?:never|not) negative"
    r"|(?:without|no|ignor\w+|drop\w*|omit\w*|remov\w+|regardless of)(?: \w+){0,2} (?:sign|minus))"
)
_MINUS_ASKED = regex.compile(r"(?i)\b(?:negative|minus)\b")
_CONDITION = regex.compile(r"(?i)\b(?:if|when|where|for|may|can|might|or|unless|means?)\b")


@dataclass(frozen=True)
class Sign:
    """How a number is signed."""

    span: Span
    """The number with its sign."""
    factors: tuple[int, ...]
    """1, -1 or both, the likelier first. A dash or brackets may be mere punctuation."""


def sign_of(text: str, span: Span) -> Sign:
    """`span` holds a number's digits and any scale word."""
    for read in (_leading_dash, _brackets, _trailing_dash):
        if sign := read(text, span):
            return sign
    if word := _before(_MINUS_WORD, text, span[0]):
        return Sign((word.start(), span[1]), LIKELY_POSITIVE)
    if credit := _CREDIT.match(text, span[1]):
        return Sign((span[0], credit.end()), LIKELY_POSITIVE)
    return Sign(span, POSITIVE)


def sign_described(description: str) -> int | None:
    """1 or -1 if a field's description asks for that sign, whichever the document prints."""
    asks_positive = bool(_NO_SIGN_ASKED.search(description))
    rest = _NO_SIGN_ASKED.sub(" ", description)
    asks_negative = bool(_MINUS_ASKED.search(rest))
    if asks_positive and not (asks_negative and _CONDITION.search(rest)):
        return 1
    return -1 if asks_negative and not _CONDITION.search(rest) else None


def may_be_negated(description: str) -> bool:
    """Whether it speaks of a minus that the page may lack, as in `negative for a refund`."""
    return bool(_MINUS_ASKED.search(_NO_SIGN_ASKED.sub(" ", description)))


def _leading_dash(text: str, span: Span) -> Sign | None:
    found = _before(_DASH_BEFORE, text, span[0])
    if not found:
        return None
    start = found.start()
    previous = text[start - 1 : start]
    number = _before(_AFTER_NUMBER, text, start)
    signed = start, span[1]
    if found["dash"] == "\u2212" and not number:
        return Sign(signed, NEGATIVE)
    if previous == found["dash"] or (number and not previous.isspace()):
        return None
    if found["gap"]:
        if _before(_CELL_START, text, start):
            return Sign(signed, LIKELY_NEGATIVE)
        is_last_amount = _MARKED.search(text, *signed) and _CELL_END.match(text, span[1])
        return Sign(signed, LIKELY_POSITIVE) if is_last_amount else None
    if _before(_AFTER_CURRENCY, text, start):
        return Sign(signed, NEGATIVE)
    is_amount = _MARKED.search(text, *signed)
    if previous.isalpha() or previous in (":", ".", "/"):
        # As in `Total:-9.50`. With a whole number it is a code, such as B-52.
        return Sign(signed, LIKELY_POSITIVE) if is_amount or previous == ":" else None
    if number and not is_amount and number["digits"].isdigit():
        # A quantity and a refund, or a carelessly spaced range.
        return Sign(signed, LIKELY_NEGATIVE)
    if number and _before(_RANGE_START, text, number.start()):
        return None
    is_bullet = _before(_LINE_START, text, start) and _NEXT_WORD.match(text, span[1])
    return Sign(signed, LIKELY_POSITIVE if is_bullet and not is_amount else NEGATIVE)


def _brackets(text: str, span: Span) -> Sign | None:
    opening, closing = _before(_OPENING, text, span[0]), _CLOSING.match(text, span[1])
    if not (opening and closing):
        return None
    start, end = signed = opening.start(), closing.end()
    if _before(_AFTER_CURRENCY, text, start) and text[start - 1 : start].strip():
        return Sign(signed, NEGATIVE)
    is_amount = _MARKED.search(text, start, end) and "%" not in closing[0]
    ends_cell = _CELL_END.match(text, end)
    if ends_cell and _before(_CELL_START, text, start):
        return Sign(signed, NEGATIVE if is_amount else LIKELY_NEGATIVE)
    # As in `two (2) years`, where the brackets only say it again.
    is_repeat = _before(_AFTER_WORDS_FOR_IT, text, start)
    if not is_amount:
        is_possible = ends_cell and not is_repeat and "%" not in closing[0]
        return Sign(signed, LIKELY_POSITIVE) if is_possible else None
    if _SENTENCE_GOES_ON.match(text, end) or not (ends_cell or _NEXT_COLUMN.match(text, end)):
        return Sign(signed, LIKELY_POSITIVE)
    if _before(_AFTER_NUMBER, text, start):
        # The next column, or else the same amount in another currency.
        return Sign(signed, LIKELY_NEGATIVE if _CURRENCY.search(text, start, end) else NEGATIVE)
    return Sign(signed, LIKELY_POSITIVE if is_repeat else NEGATIVE)


def _trailing_dash(text: str, span: Span) -> Sign | None:
    found = _DASH_AFTER.match(text, span[1])
    if not found:
        return None
    signed = span[0], found.end()
    is_amount = _MARKED.search(text, *signed)
    if not _CELL_END.match(text, found.end()):
        if found["gap"] or not is_amount:
            return None
        is_range = _NEXT_COLUMN.match(text, found.end())
        return Sign(signed, LIKELY_NEGATIVE if is_range else NEGATIVE)
    return Sign(signed, NEGATIVE if is_amount and not found["gap"] else LIKELY_POSITIVE)


def _before(pattern: regex.Pattern[str], text: str, offset: int) -> regex.Match[str] | None:
    return pattern.match(text, max(offset - _REACH, 0), offset)
