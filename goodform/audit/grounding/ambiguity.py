"""Whether a number or date, as a document spells it, can only mean the value that was read."""

import re
from decimal import Decimal
from typing import Any, Literal

import regex

from goodform.audit.grounding.numerals import has_one_reading, in_ascii
from goodform.contracts.locales import Conventions

Verdict = Literal["ambiguous", "against_locale"] | None

# With `re`, whose digits are all known to `int`.
_TWO_WAY_NUMBER = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")
_NUMERIC_DATE = re.compile(r"(?<![\d.,/-])(\d\d?)([-/. ])(\d\d?)\2(\d{4}|\d\d)(?!\d)")
_DATE_TIME_OR_ADDRESS = regex.compile(r"\d{1,4}\.\d\d?\.\d{2,4}|(?<!\d)\d+(?:\.\d+){3}(?<!\.\d{3})")
_FRACTION = regex.compile(r"\d([.,])\d\d?(?![.,]?\d)|(?<![\d.,])0([.,])\d")
_GROUPS = regex.compile(r"\d([.,])\d{3}\1\d{3}")


def of_document(text: str) -> Conventions:
    """What the document's other numbers and dates give away, where they all agree."""
    text = in_ascii(text)
    amounts = _DATE_TIME_OR_ADDRESS.sub(" ", text)
    marks = {found[1] or found[2] for found in _FRACTION.finditer(amounts)}
    marks |= {".,".replace(found[1], "") for found in _GROUPS.finditer(amounts)}
    pairs = [(int(f[1]), int(f[3])) for f in _NUMERIC_DATE.finditer(text) if f[2] != " "]
    orders = {"dmy" if a > b else "mdy" for a, b in pairs if min(a, b) <= 12 < max(a, b) <= 31}
    mark, order = (found.pop() if len(found) == 1 else None for found in (marks, orders))
    return Conventions(mark, order)


def judge(
    value: Any, spelling: str, locale: Conventions, document: Conventions, *, is_whole: bool
) -> Verdict:
    """`is_whole` says that the field takes integers only."""
    if isinstance(value, str):
        date = _NUMERIC_DATE.fullmatch(in_ascii(spelling))
        iso = re.match(r"\d\d(\d\d)-(\d\d)-(\d\d)", value)
        if not (date and iso):
            return None
        written, parts = (int(date[1]), int(date[3]), int(date[4]) % 100), map(int, iso.groups())
        by_letter = dict(zip("ymd", parts, strict=True))
        fitting = {o for o in ("dmy", "mdy", "ymd") if tuple(map(by_letter.get, o)) == written}
        if locale.date_order == "ymd" and len(date[4]) == 2:
            return None if "ymd" in fitting else "against_locale"
        if max(written[:2]) > 12 or written[0] == written[1]:
            return "ambiguous" if fitting == {"ymd"} else None
        stated = locale.date_order if locale.date_order != "ymd" else None
        return _verdict(fitting, stated, document.date_order)
    if has_one_reading(spelling) or not (number := _TWO_WAY_NUMBER.fullmatch(in_ascii(spelling))):
        return None
    is_grouped = abs(Decimal(str(value))) == int(spelling.replace(number[1], ""))
    # Nobody writes a whole number with three decimals.
    if is_whole and is_grouped:
        return None
    marks = {".,".replace(number[1], "") if is_grouped else number[1]}
    return _verdict(marks, locale.decimal_mark, None if is_whole else document.decimal_mark)


def _verdict(fitting: set[str], stated: str | None, shown: str | None) -> Verdict:
    if stated:
        return None if stated in fitting else "against_locale"
    return None if shown in fitting else "ambiguous"
