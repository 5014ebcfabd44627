"""Reads and finds dates and times of day, in the orders and languages that documents use."""

import contextlib
import datetime
import functools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TypeVar

import regex

from goodform import text_caches
from goodform.audit.grounding.digits import document_in_ascii, in_ascii
from goodform.audit.grounding.patterns import matches
from goodform.audit.grounding.text_index import TextIndex
from goodform.audit.grounding.written_dates import ENGLISH_MONTHS, Months, written_dates
from goodform.contracts.locales import Conventions
from goodform.documents.document import Span

ORDERS = ("dmy", "mdy", "ymd")
# With `re`, whose digits are all known to `int`.
NUMERIC_DATE = re.compile(
    r"(?<![\d.,/])(?:(?<!-)|(?<!\d-)|(?<=[/.]\d\d-)|(?<=[/.]\d{4}-))"
    r"(?P<first>\d\d?)(?P<gap>[-/. ])(?P<second>\d\d?)(?P=gap)"
    r"(?P<third>\d{4}|\d\d)(?!\d)"
)

_LIKELY_YEARS = range(1500, 2450)
_ORDINAL = r"(?:st|nd|rd|th)?"
_OF = r"(?:(?:of|de)\s)?"
_WORD_BETWEEN_NUMBERS = regex.compile(r"\d\D*\p{L}{3}\D*\d")
_CLOCK = re.compile(r"(?<!\d)\d\d?(?::\d\d)+")

_PRINTED_ORDER = regex.compile(
    r"(?i)\b(?:(?P<dmy>dd?(?P<gap>[-/. ])mm?(?P=gap)(?:yy){1,2}|day[-/, ]+month[-/, ]+year)"
    r"|(?P<mdy>mm?(?P<gap>[-/. ])dd?(?P=gap)(?:yy){1,2}|month[-/, ]+day[-/, ]+year)"
    r"|(?P<ymd>yy[-/.]mm[-/.]dd)"
    r"|(?P<dmy>day(?: \w+){0,2} (?:before|precedes|then)|month(?: \w+)? (?:after|follows))"
    r"(?=(?: the)? (?:month|day)\b)"
    r"|(?P<mdy>month(?: \w+){0,2} (?:before|precedes|then)|day(?: \w+)? (?:after|follows))"
    r"(?=(?: the)? (?:month|day)\b)"
    r"|(?:(?P<dmy>day)|(?P<mdy>month)|(?P<ymd>year))(?: (?:is|comes|written|printed)){0,2}[- ]first"
    r")\b"
)
_DENIED = regex.compile(r"(?i)\b(?:not|never|rather than|instead of)(?: \w+){0,2} $")

_Part = TypeVar("_Part")


def read_date(text: str, conventions: Conventions) -> str | None:
    """The one date in a short text, as YYYY-MM-DD, or None if there is none or there are several.

    The day is taken to come before the month, unless the conventions or the calendar forbid it.
    """
    text = " ".join(_CLOCK.sub(" ", in_ascii(text)).split())
    written = written_dates(text, conventions.months)
    if len({date.span for date in written}) > 1:
        return None
    if written and "" in written[0].readings:
        return written[0].readings[""]
    # A person may also select a spelling that is too loose to look for in a whole document.
    start, end = next(dates_in(text, conventions.months), (0, len(text)))
    for year, month, day in _readings(text[start:end], conventions):
        with contextlib.suppress(ValueError, OverflowError):
            full_year = int(year) + 2000 if len(year) <= 2 else int(year)
            if full_year in _LIKELY_YEARS:
                return datetime.date(full_year, int(month), int(day)).isoformat()
    return None


def dates_in(text: str, months: Months) -> Iterator[Span]:
    """Where the text has a date with a day, a month and a year."""
    names = (name for number in range(1, 13) for name in _month_names(number, months))
    month = "|".join(map(regex.escape, names))
    day = rf"\d\d?{_ORDINAL}"
    gap = rf"[-/.,\s]{{1,3}}{_OF}"
    named = rf"(?:{day}{gap}(?:{month})|\b(?:{month}){gap}{day}){gap}(?:\d\d){{1,2}}"
    numeric = r"\d\d?([-/.])\d\d?\1(?:\d\d){1,2}|\d{4}(?:[-/.年]|년 ?)\d\d?(?:[-/.月]|월 ?)\d\d?"
    return matches(rf"(?i)(?<![\d.])(?:{named}|{numeric})(?!\.?\d)", document_in_ascii(text))


def find_date(iso: str, text: str, months: Months, index: TextIndex | None) -> Iterator[Span]:
    """Where the text has this date, given as YYYY-MM-DD, in any order of its parts."""
    try:
        date = datetime.date.fromisoformat(iso)
    except ValueError:
        return iter(())
    names = "|".join(map(regex.escape, _month_names(date.month, months)))
    day = rf"0?{date.day}{_ORDINAL}"
    month = rf"(?:0?{date.month}|{names})"
    year = rf"(?:{date.year}|'?{date.year % 100:02})"
    gap = rf"(?:[-/.,年月년월\s]{{1,3}}{_OF}|(?<=[a-z])|(?=[a-z]))"
    orders = [(day, month, year), (month, day, year), (str(date.year), month, day)]
    spellings = [*(gap.join(order) for order in orders), iso.replace("-", "")]
    pattern = rf"(?i)(?<!\d)(?:{'|'.join(spellings)})(?!\d)"
    within = index.for_digits(_without_gaps(date, months)) if index else None
    spans = list(matches(pattern, document_in_ascii(text), within))
    # The pattern is looser, but knows neither eras nor days in words.
    covered = {offset for span in spans for offset in range(*span)}
    for span in _spans_by_date(text, months).get(iso, ()):
        if covered.isdisjoint(range(*span)):
            spans.append(span)
    return iter(sorted(spans))


def find_time(clock: str, text: str, index: TextIndex | None) -> Iterator[Span]:
    """Where the text has this time, given as HH:MM, on a clock of 12 or 24 hours."""
    hour, minute = int(clock[:2]), clock[3:]
    short_hour = hour % 12 or 12
    half, other_half = ("p", "a") if hour >= 12 else ("a", "p")
    minutes = "(?:[:.]00)?" if minute == "00" else f"[:.]{minute}"
    twelve_hour = rf"0?{short_hour}{minutes}\s?{half}\.?m\b"
    twenty_four_hour = rf"0?{hour}[:.h]{minute}(?!\d|(?::\d\d)?\s?{other_half}\.?m\b)"
    pattern = rf"(?i)(?<!\d)(?:{twelve_hour}|{twenty_four_hour})"
    within = index.for_digits([clock, f"{short_hour}{minute}"]) if index else None
    return matches(pattern, document_in_ascii(text), within)


def year_month_day(parts: Sequence[_Part], order: str) -> tuple[_Part, _Part, _Part]:
    """Sorts the three parts of a date that is written in an order such as `dmy`."""
    return parts[order.index("y")], parts[order.index("m")], parts[order.index("d")]


def orders_in(text: str) -> set[str]:
    """The orders of those dates in the text whose day is too large to be a month."""
    orders = set()
    for found in NUMERIC_DATE.finditer(document_in_ascii(text)):
        first, second = int(found["first"]), int(found["second"])
        if found["gap"] != " " and min(first, second) <= 12 < max(first, second) <= 31:
            orders.add("dmy" if first > second else "mdy")
    return orders


@functools.lru_cache(1024)
def order_described(description: str) -> str | None:
    """The order in which a field's description says that documents print dates, such as `mdy`.

    YYYY-MM-DD is taken for the form of the answer, and says nothing of the documents.
    """
    orders = {
        order
        for found in _PRINTED_ORDER.finditer(description)
        for order in ORDERS
        if found[order] and not _DENIED.search(description, endpos=found.start())
    }
    return orders.pop() if len(orders) == 1 else None


@text_caches.cached(16)
def _spans_by_date(text: str, months: Months) -> dict[str, list[Span]]:
    spans = defaultdict(list)
    for date in written_dates(text, months):
        for iso in set(date.readings.values()):
            spans[iso].append(date.span)
    return spans


def _month_names(month: int, months: Months) -> tuple[str, ...]:
    return *ENGLISH_MONTHS[month - 1], *months[month - 1]


def _without_gaps(date: datetime.date, months: Months) -> Iterator[str]:
    """Each order of the date's parts, run together. Some languages have digits in month names."""
    for month in (date.month, ENGLISH_MONTHS[date.month - 1][0], *months[date.month - 1]):
        yield f"{date.year}{month}{date.day}"
        for year in (date.year, date.year % 100):
            yield f"{date.day}{month}{year}"
            yield f"{month}{date.day}{year}"


def _readings(spelling: str, conventions: Conventions) -> list[tuple[str, str, str]]:
    """The years, months and days that a date may stand for, the likeliest first."""
    numbers = re.findall(r"\d+", spelling)
    if month := _named_month(spelling, conventions.months):
        if len(numbers) != 2:
            return []
        day, year = sorted(numbers, key=lambda digits: len(digits) == 4)
        return [(year, str(month), day)]
    # With other numbers or words among them, it is not known which make the date.
    if len(numbers) != 3 or _WORD_BETWEEN_NUMBERS.search(spelling):
        return []
    if len(numbers[0]) == 4:
        orders = ["ymd"]
    elif conventions.date_order == "ymd" and len(numbers[2]) <= 2:
        orders = ["ymd", "dmy", "mdy"]
    elif conventions.date_order == "mdy":
        orders = ["mdy", "dmy"]
    else:
        orders = ["dmy", "mdy"]
    return [year_month_day(numbers, order) for order in orders]


def _named_month(spelling: str, months: Months) -> int | None:
    """The first month that is named. A name with digits, such as 3月, is read as its number."""
    by_name = {
        name.casefold(): month
        for table in (ENGLISH_MONTHS, months)
        for month, names in enumerate(table, 1)
        for name in names
        if not any(map(str.isdigit, name))
    }
    pattern = r"(?<![\p{L}\p{M}])\L<names>(?![\p{L}\p{M}])"
    found = regex.search(pattern, spelling.casefold(), names=list(by_name))
    return by_name[found[0]] if found else None
