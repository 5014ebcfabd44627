"""Whether a number or date, as a document spells it, can only mean the value that was read."""

import enum
import re
from collections.abc import Collection

from goodform.audit.grounding import dates, numerals
from goodform.audit.grounding.digits import in_ascii
from goodform.audit.grounding.spelt_number import SpeltNumber
from goodform.contracts.locales import Conventions

_ISO_DATE = re.compile(r"\d\d(\d\d)-(\d\d)-(\d\d)")
_SPACED_MARK = re.compile(r" ?([-/.]) ?")


class Ambiguity(enum.Enum):
    """What is wrong with the reading that was taken of a spelling that has two."""

    UNSETTLED = enum.auto()
    """The contract has no locale to settle it, and the rest of the document does not."""
    AGAINST_LOCALE = enum.auto()


def conventions_in(text: str) -> Conventions:
    """The conventions that a document's numbers and dates give away, where they all agree."""
    return Conventions(_only(numerals.decimal_marks_in(text)), _only(dates.orders_in(text)))


def of_date(
    value: str, spelling: str, locale: Conventions, document: Conventions
) -> Ambiguity | None:
    """None also for a value that is no date."""
    date = dates.NUMERIC_DATE.fullmatch(_SPACED_MARK.sub(r"\1", in_ascii(spelling)))
    iso = _ISO_DATE.match(value)
    if not (date and iso):
        return None
    first, second = int(date["first"]), int(date["second"])
    written = first, second, int(date["third"]) % 100
    meant = tuple(map(int, iso.groups()))
    fitting = {order for order in dates.ORDERS if dates.year_month_day(written, order) == meant}
    if locale.date_order == "ymd" and len(date["third"]) == 2:
        return None if "ymd" in fitting else Ambiguity.AGAINST_LOCALE
    if max(first, second) > 12 or first == second:
        # The day and the month can't be confused, but a short year seldom comes first.
        return Ambiguity.UNSETTLED if fitting == {"ymd"} else None
    stated = None if locale.date_order == "ymd" else locale.date_order
    return _unless_settled(fitting, stated, document.date_order)


def of_number(
    value: float, number: SpeltNumber, locale: Conventions, document: Conventions, *, is_whole: bool
) -> Ambiguity | None:
    """`is_whole` says that the field takes integers only."""
    readings = numerals.readings_of(number.spelling)
    if len(set(readings.values())) < 2:
        return None
    as_fraction, as_thousands = sorted(readings, key=readings.__getitem__)
    scale = number.scale_in(value)
    is_thousands = numerals.means(value, {readings[as_thousands] * scale})
    # The 1.250 of `1.250 million` need not be whole for the value to be.
    is_whole = is_whole and scale == 1
    # Nobody writes a whole number with three decimals.
    if is_whole and is_thousands:
        return None
    mark = as_thousands if is_thousands else as_fraction
    shown = None if is_whole else document.decimal_mark
    return _unless_settled({mark}, locale.decimal_mark, shown)


def _unless_settled(
    fitting: Collection[str], stated: str | None, shown: str | None
) -> Ambiguity | None:
    """Tests the conventions that fit the value against the locale's, or else the document's."""
    if stated:
        return None if stated in fitting else Ambiguity.AGAINST_LOCALE
    return None if shown in fitting else Ambiguity.UNSETTLED


def _only(candidates: set[str]) -> str | None:
    return next(iter(candidates)) if len(candidates) == 1 else None
