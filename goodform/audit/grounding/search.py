"""Finds a value in a document, as a number, a date, a time or words."""

import bisect
from collections.abc import Iterator
from typing import Any

import regex

from goodform.audit.grounding.dates import find_date, find_time
from goodform.audit.grounding.numerals import find_number, page_counters
from goodform.audit.grounding.text_index import TextIndex
from goodform.audit.grounding.words import find_words
from goodform.audit.grounding.written_dates import NO_MONTHS, Months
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
        return find_number(value, text, months)
    if iso_date := _ISO_DATE.fullmatch(value):
        date, clock = iso_date.groups()
        if spans := list(find_date(date, text, months, index)):
            has_time = clock in (None, "00:00") or any(find_time(clock, text, index))
            return iter(spans if has_time else ())
    if iso_time := _ISO_TIME.fullmatch(value):
        return find_time(iso_time[1], text, index)
    copies = find_words(value, text, index)
    if value.isdecimal():
        return (span for span in copies if not _is_in_page_counter(text, span))
    return copies


def _is_in_page_counter(text: str, span: Span) -> bool:
    counters = page_counters(text)
    index = bisect.bisect(counters, span[0], key=lambda counter: counter[0])
    return index > 0 and span[1] <= counters[index - 1][1]
