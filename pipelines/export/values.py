"""Converts JSON values to other types. A conversion that would change the value gives None."""

import contextlib
import re
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from goodform import jsontext

_NUMERAL = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,3})?")
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_FINER_THAN_MICROSECONDS = re.compile(r"\.[0-9]{6}0*[1-9]")


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else jsontext.dumps(value)


def as_decimal(value: Any) -> Decimal | None:
    # A float's shortest digits are those that its record holds.
    if type(value) in (int, float) or (isinstance(value, str) and _NUMERAL.fullmatch(value)):
        return Decimal(str(value))
    return None


def as_date(value: Any) -> date | None:
    if isinstance(value, str) and _DATE.fullmatch(value):
        with contextlib.suppress(ValueError):
            return date.fromisoformat(value)
    return None


def as_instant(value: Any) -> datetime | None:
    if isinstance(value, str) and not _FINER_THAN_MICROSECONDS.search(value):
        with contextlib.suppress(ValueError):
            moment = datetime.fromisoformat(value.upper())
            return moment if moment.tzinfo else None
    return None
