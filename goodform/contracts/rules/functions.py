"""The functions that rules may call, as `f(x, y)` or as `x.f(y)`."""

import functools
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from decimal import ROUND_DOWN, ROUND_HALF_UP, Decimal, InvalidOperation
from typing import Any

import re2  # type: ignore[import-untyped]
from celpy.celtypes import DurationType

from goodform.contracts.rules.values import (
    Absent,
    as_datetime,
    as_list,
    as_number,
    kind,
    why_unknown,
)

_CENT = Decimal("0.01")


@functools.lru_cache(maxsize=256)
def pattern(source: str) -> Any:
    """RE2 takes linear time, so no pattern can hang a job."""
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(source, options)
    except re2.error as cause:
        reason = cause.args[0].decode(errors="replace")
        raise ValueError(f"the pattern {source[:60]!r} can't be used: {reason}") from None


def _as_string(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{kind(value)} is not a string")
    return value


def _size(value: Any) -> Decimal:
    if not isinstance(value, str | list | dict):
        raise TypeError(f"{kind(value)} has no size")
    return Decimal(len(value))


def _sum(values: Any) -> Any:
    items = as_list(values)
    if reason := why_unknown(items):
        return reason
    return sum(map(as_number, items), Decimal(0))


def _extreme(pick: Callable[..., Any]) -> Callable[..., Any]:
    """`min` or `max`, of numbers or of dates, given as one list or as several arguments."""

    def apply(first: Any, *others: Any) -> Any:
        items = [first, *others] if others else as_list(first)
        if not items:
            return Absent("an empty list")
        if reason := why_unknown(items):
            return reason
        return pick(items, key=as_number if isinstance(items[0], Decimal) else as_datetime)

    return apply


def _distinct(values: Any) -> Any:
    items = as_list(values)
    if any(isinstance(item, list | dict) for item in items):
        raise TypeError("distinct needs plain values, such as items.map(i, i.code)")
    if reason := why_unknown(items):
        return reason
    # The kind keeps true apart from 1.
    return list({(kind(item), item): item for item in items}.values())


def _approx(left: Any, right: Any, tolerance: Any = _CENT) -> bool:
    return abs(as_number(left) - as_number(right)) <= as_number(tolerance)


def _round(value: Any, places: Any = Decimal(0)) -> Decimal:
    return as_number(value).quantize(Decimal(1).scaleb(-as_number(places)), ROUND_HALF_UP)


def _double(value: Any) -> Decimal:
    try:
        parsed = Decimal(value) if isinstance(value, str) else as_number(value)
        if parsed.is_finite():
            # The plus sign rounds to the precision that rules work in.
            return +parsed
    except InvalidOperation:
        pass
    raise ValueError(f"{str(value)[:40]!r} is not a number")


def _string(value: Any) -> str:
    if isinstance(value, Decimal):
        return format(value.normalize(), "f")
    if isinstance(value, datetime):
        return value.isoformat().replace("+00:00", "Z")
    return str(value).lower() if isinstance(value, bool) else _as_string(value)


def _date(value: Any) -> datetime:
    return as_datetime(as_datetime(value).date().isoformat())


def _coalesce(first: Any, second: Any, *others: Any) -> Any:
    values = (first, second, *others)
    return next((value for value in values if not isinstance(value, Absent | None)), first)


LENIENT_FUNCTIONS: dict[str, Callable[..., Any]] = {"coalesce": _coalesce}
"""These may give an answer although an argument has no value."""

# The message about a missing argument shows the name of its parameter.
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "size": _size,
    "sum": _sum,
    "min": _extreme(min),
    "max": _extreme(max),
    "distinct": _distinct,
    "approx": _approx,
    "abs": lambda value: abs(as_number(value)),
    "round": _round,
    "double": _double,
    "int": lambda value: _double(value).to_integral_value(ROUND_DOWN),
    "string": _string,
    "contains": lambda text, part: _as_string(part) in _as_string(text),
    "startsWith": lambda text, part: _as_string(text).startswith(_as_string(part)),
    "endsWith": lambda text, part: _as_string(text).endswith(_as_string(part)),
    "matches": lambda text, source: bool(pattern(_as_string(source)).search(_as_string(text))),
    "lower": lambda text: _as_string(text).lower(),
    "upper": lambda text: _as_string(text).upper(),
    "trim": lambda text: _as_string(text).strip(),
    "date": _date,
    "timestamp": as_datetime,
    "today": lambda: _date(datetime.now(UTC)),
    "days": lambda count: timedelta(days=float(as_number(count))),
    "duration": lambda text: timedelta(seconds=DurationType(_as_string(text)).total_seconds()),
    "getFullYear": lambda value: Decimal(as_datetime(value).year),
    "getMonth": lambda value: Decimal(as_datetime(value).month - 1),
    "getDate": lambda value: Decimal(as_datetime(value).day),
    "getDayOfWeek": lambda value: Decimal(as_datetime(value).isoweekday() % 7),
}

MACROS = ("map", "filter", "all", "exists", "exists_one")
ROOT = "self"
"""The name by which a rule refers to the whole answer."""
