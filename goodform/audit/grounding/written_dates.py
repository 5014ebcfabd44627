"""Lists the whole dates that a text writes, each with what it may mean."""

import calendar
import contextlib
import datetime
import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

import regex

from goodform import text_caches
from goodform.audit.grounding.digits import document_in_ascii
from goodform.documents.document import Span

Months: TypeAlias = tuple[tuple[str, ...], ...]
"""For each month, its names in the contract's locale. The English ones are always known."""

NO_MONTHS: Months = ((),) * 12
ENGLISH_MONTHS = tuple((name, name[:4], name[:3]) for name in calendar.month_name[1:])

# The year before each era's first.
_ERAS = {"明治": 1867, "大正": 1911, "昭和": 1925, "平成": 1988, "令和": 2018}
_ERAS |= {"民國": 1911, "民国": 1911, "S": 1925, "H": 1988, "R": 2018}
_BUDDHIST_YEARS = range(2450, 2650)
_BUDDHIST_OFFSET = 543
_FIRST_SHORT_YEAR = 1950

_ORDINALS = (
    "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth "
    "fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth"
)
_DAYS = {word: day for day, word in enumerate(_ORDINALS.split(), 1)}
_DAYS |= {f"twenty{word}": 20 + day for word, day in _DAYS.items() if day < 10}
_DAYS |= {"thirtieth": 30, "thirtyfirst": 31}
_DAY_WORD = "|".join(regex.sub("(?<=ty)(?=.)", r"[-\\s]?", word) for word in _DAYS)

_DAY = rf"(?:(?P<d>[0-9]{{1,2}})(?: ?(?:st|nd|rd|th)|er|[º°])?|\b(?P<d>{_DAY_WORD}))"
_YEAR = r"(?P<y>[0-9]{4}|['\u2019]?[0-9]{2}(?![:,][0-9]))"
# Underscores are what is left of the blanks of a form.
_GAP = r"[-/.,\s_]{0,6}(?:(?:day[\s_]{1,6})?(?:of|del?)[\s_]{1,6})?"
_YEAR_GAP = rf"{_GAP}(?:in the year (?:of our lord )?|A\.?D\.?,? )?"
_MONTH = r"(?<!\p{L})(?P<m>\L<months>)(?!\p{L})"
_SPELLINGS = (
    r"(?P<era>\L<eras>) ?(?P<y>[0-9]{1,3}|元) ?[年./] ?(?P<m>[0-9]{1,2}) ?[月./] ?"
    r"(?P<d>[0-9]{1,2})(?: ?日)?",
    r"(?P<y>[0-9]{4}) ?[年년] ?(?P<m>[0-9]{1,2}) ?[月월] ?(?P<d>[0-9]{1,2})(?: ?[日일])?",
    r"(?P<y>[0-9]{4})(?P<gap>[-/.]|\. )(?P<m>[0-9]{1,2})(?P=gap)(?P<d>[0-9]{1,2})",
    r"(?P<part>[0-9]{1,2})(?P<gap>[-/.])(?P<part>[0-9]{1,2})(?P=gap)(?P<part>[0-9]{4}|[0-9]{2})",
    r"(?P<part>[0-9]{1,2}) ?(?P<gap>[-/.]) ?(?P<part>[0-9]{1,2}) ?(?P=gap) ?"
    r"(?P<part>(?:19|20)[0-9]{2})",
    rf"(?P<y>[0-9]{{4}})[-/]{_MONTH}[-/]{_DAY}",
    # A number before `June 9, 2016` is not its day.
    rf"{_DAY}{_GAP}{_MONTH}(?! [0-9]{{1,2}}(?:st|nd|rd|th)?(?:, ?| )(?:19|20)[0-9]{{2}})"
    rf"{_YEAR_GAP}{_YEAR}",
    rf"{_MONTH}{_GAP}(?:the )?{_DAY}(?![0-9]){_YEAR_GAP}{_YEAR}",
)


@dataclass(frozen=True)
class WrittenDate:
    """A day, a month and a year, as a text has them."""

    span: Span
    readings: dict[str, str]
    """The valid ones, as YYYY-MM-DD, by order such as `dmy`. A plain spelling has the key ``."""


@text_caches.cached(16)
def written_dates(text: str, months: Months) -> list[WrittenDate]:
    pattern, month_numbers = _pattern(months)
    written = []
    for found in pattern.finditer(document_in_ascii(text)):
        if readings := dict(_readings(found, month_numbers)):
            written.append(WrittenDate(found.span(), readings))
    return written


@functools.lru_cache(16)
def _pattern(months: Months) -> tuple[regex.Pattern[str], dict[str, int]]:
    numbers = {
        name.lower(): month
        for table in (ENGLISH_MONTHS, months)
        for month, names in enumerate(table, 1)
        for name in names
    }
    edge = r"(?<![0-9]\.?|[A-Z](?=[SHR][0-9]))"
    source = rf"(?i){edge}(?:{'|'.join(_SPELLINGS)})(?!\.?[0-9])"
    return regex.compile(source, months=list(numbers), eras=list(_ERAS)), numbers


def _readings(found: regex.Match[str], month_numbers: dict[str, int]) -> Iterator[tuple[str, str]]:
    if parts := found.captures("part"):
        first, second, third = parts
        orders = {"dmy": (third, second, first), "mdy": (third, first, second)}
        if len(first) == len(third):
            orders["ymd"] = first, second, third
        for order, (year, month, day) in orders.items():
            if iso := _iso(_full_year(year), int(month), int(day)):
                yield order, iso
        return
    if found["era"]:
        full_year = _ERAS.get(found["era"].upper(), 0) + int(found["y"].replace("元", "1"))
    else:
        full_year = _full_year(found["y"].lstrip("'\u2019"))
    if iso := _iso(full_year, _number(found["m"], month_numbers), _number(found["d"], _DAYS)):
        yield "", iso


def _number(spelling: str, names: dict[str, int]) -> int:
    if spelling.isdecimal():
        return int(spelling)
    name = spelling.lower()
    return names.get(name) or names.get(regex.sub(r"[-\s]", "", name), 0)


def _full_year(digits: str) -> int:
    year = int(digits)
    if len(digits) <= 2:
        return _FIRST_SHORT_YEAR + (year - _FIRST_SHORT_YEAR) % 100
    return year - _BUDDHIST_OFFSET if year in _BUDDHIST_YEARS else year


def _iso(year: int, month: int, day: int) -> str | None:
    if 1500 <= year < _BUDDHIST_YEARS.start:
        with contextlib.suppress(ValueError):
            return datetime.date(year, month, day).isoformat()
    return None
