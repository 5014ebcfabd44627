"""Finds a value in a document, as a number, a date, a time or words."""

from collections.abc import Iterator
from typing import Any

import regex

from goodform.audit.grounding.dates import NO_MONTHS, Months, find_date, find_time
from goodform.audit.grounding.numerals import find_number
from goodform.audit.grounding.text_index import TextIndex
from goodform.audit.grounding.words import find_words
from goodform.documents.document import Span

_ISO_DATE = regex.compile(r"(\d{4}-\d\d-\d\d)(?:T(\d\d:\d\d).*)?")
_ISO_TIME = regex.compile(r"(\d\d:\d\d):\d\d(?:\.\d+)?(?:Z|[+-]\d\d:\d\d)")


def can_be_found(value: Any) -> bool:
    """Booleans, nulls and containers are judgements about a text, not parts of it."""
    return isinstance(value, str | int | float) and not isinstance(value, bool)


def find(value: str | float, text: str) -> Span | None:
    return next(find_all(value, text), None)


def find_all(
    value: str | float, text: str, months: Months = NO_MONTHS, index: TextIndex | None = None
) -> Iterator[Span]:
    """The closest spellings come first. The text's `index` only makes many searches faster."""
    if not isinstance(value, str):
        return find_number(value, text)
    if iso_date := _ISO_DATE.fullmatch(value):
        date, clock = iso_date.groups()
        if spans := list(find_date(date, text, months, index)):
            has_time = clock in (None, "00:00") or any(find_time(clock, text, index))
            return iter(spans if has_time else ())
    if iso_time := _ISO_TIME.fullmatch(value):
        return find_time(iso_time[1], text, index)
    return find_words(value, text, index)
