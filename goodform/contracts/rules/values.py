"""The values that rules work on, and CEL's operators over them.

Unlike in standard CEL, there is one kind of number, a decimal, so 7 / 2 is 3.5 and 0.1 + 0.2 is
0.3. A null field is `Absent`, and only the literal `null` is None.
"""

import operator
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([Tt ]\d\d:\d\d.*)?")


@dataclass(frozen=True)
class Absent:
    """A field that is null or left out. A rule that depends on one is skipped."""

    name: str


@dataclass(frozen=True)
class Fault:
    """An error as a value, such as of a division by zero. A rule that depends on one fails."""

    reason: str


class ListLiteral(list[Any]):
    """A list that the rule spells out, in which None is the literal and not a missing value."""


_KINDS: dict[type, str] = {
    bool: "a boolean",
    Decimal: "a number",
    str: "a string",
    list: "a list",
    dict: "an object",
    datetime: "a date",
    timedelta: "a duration",
}


def kind(value: Any) -> str:
    """The type of a value, in the words of a message."""
    return next((name for base, name in _KINDS.items() if isinstance(value, base)), "null")


def from_json(value: Any, name: str) -> Any:
    """Converts a value from the data. What is inside it is converted when the rule reaches it."""
    if value is None:
        return Absent(name)
    return Decimal(str(value)) if type(value) in (int, float) else value


def as_list(value: Any) -> list[Any]:
    if not isinstance(value, list):
        raise TypeError(f"{kind(value)} is not a list")
    return [from_json(item, "an item") for item in value]


def why_unknown(values: Iterable[Any]) -> Absent | Fault | None:
    """The first absent value among these, or else the first fault, or else None."""
    found = [value for value in values if isinstance(value, Absent | Fault)]
    return min(found, key=lambda value: isinstance(value, Fault), default=None)


def as_number(value: Any) -> Decimal:
    if not isinstance(value, Decimal):
        raise TypeError(f"{kind(value)} is not a number")
    return value


def as_datetime(value: Any) -> datetime:
    if isinstance(value, datetime):
        return value
    if not isinstance(value, str) or not _ISO_DATE.fullmatch(value):
        shown = repr(value[:40]) if isinstance(value, str) else kind(value)
        raise ValueError(f"{shown} is not a date such as 2025-01-31")
    parsed = datetime.fromisoformat(value.upper())
    return parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)


def as_boolean(value: Any) -> bool | Absent | Fault:
    if isinstance(value, bool | Absent | Fault):
        return value
    return Fault(f"{kind(value)} is not true or false")


def any_true(values: Iterable[Any]) -> bool | Absent | Fault:
    """One true value decides it, even if others are unknown."""
    return _decided_by(True, values)


def all_true(values: Iterable[Any]) -> bool | Absent | Fault:
    """One false value decides it, even if others are unknown."""
    return _decided_by(False, values)


def _decided_by(decisive: bool, values: Iterable[Any]) -> bool | Absent | Fault:
    seen = []
    for value in values:
        if value is decisive:
            return bool(decisive)
        seen.append(as_boolean(value))
    if reason := why_unknown(seen):
        return reason
    return not decisive


def equal(left: Any, right: Any) -> bool | Absent | Fault:
    if left is None or right is None:
        other = right if left is None else left
        if isinstance(other, Fault):
            return other
        return isinstance(other, Absent | None)
    if reason := why_unknown((left, right)):
        return reason
    if isinstance(left, datetime) or isinstance(right, datetime):
        return as_datetime(left) == as_datetime(right)
    if isinstance(left, list) and isinstance(right, list):
        if len(left) != len(right):
            return False
        return all_true(map(equal, as_list(left), as_list(right)))
    if isinstance(left, dict) and isinstance(right, dict):
        return all_true(equal(member(left, key), member(right, key)) for key in {*left, *right})
    return kind(left) == kind(right) and bool(left == right)


def member(value: Any, key: Any) -> Any:
    if reason := why_unknown((value, key)):
        return reason
    if isinstance(value, dict):
        return from_json(value.get(key), str(key))
    if isinstance(value, list) and isinstance(key, Decimal) and key >= 0 and key == int(key):
        return from_json(value[int(key)] if key < len(value) else None, f"item {key}")
    return Fault(f"{kind(value)} has no {key}")


def _negate(value: Any) -> bool | Absent | Fault:
    value = as_boolean(value)
    return not value if isinstance(value, bool) else value


def _is_in(value: Any, container: Any) -> bool | Absent | Fault:
    if isinstance(container, list):
        if not container:
            return why_unknown([value]) or False
        choices = container if isinstance(container, ListLiteral) else as_list(container)
        return any_true(equal(value, choice) for choice in choices)
    if reason := why_unknown((value, container)):
        return reason
    if isinstance(container, dict):
        return container.get(value) is not None
    raise TypeError(f"`in` needs a list or an object, not {kind(container)}")


def _choose(condition: Any, first: Any, second: Any) -> Any:
    if reason := why_unknown([as_boolean(condition)]):
        return reason
    return first if condition else second


def _ordered(compare: Callable[[Any, Any], bool]) -> Callable[[Any, Any], bool]:
    def apply(left: Any, right: Any) -> bool:
        # As text, times in different zones would be out of order.
        are_dates = all(isinstance(x, str) and _ISO_DATE.fullmatch(x) for x in (left, right))
        if are_dates or isinstance(left, datetime) or isinstance(right, datetime):
            left, right = as_datetime(left), as_datetime(right)
        if kind(left) != kind(right) or isinstance(left, list | dict | None):
            raise TypeError(f"can't compare {kind(left)} with {kind(right)}")
        return compare(left, right)

    return apply


def _add(left: Any, right: Any) -> Any:
    if isinstance(left, timedelta):
        left, right = right, left
    if isinstance(right, timedelta):
        return (left if isinstance(left, timedelta) else as_datetime(left)) + right
    if kind(left) != kind(right) or not isinstance(left, Decimal | str | list):
        raise TypeError(f"can't add {kind(left)} and {kind(right)}")
    return [*left, *right] if isinstance(left, list) else left + right


def _subtract(left: Any, right: Any) -> Any:
    if isinstance(right, timedelta):
        return _add(left, -right)
    if isinstance(left, str | datetime) and isinstance(right, str | datetime):
        return as_datetime(left) - as_datetime(right)
    return as_number(left) - as_number(right)


def _divisor(value: Any) -> Decimal:
    if not as_number(value):
        raise ValueError("it divides by zero")
    return as_number(value)


# The keys are cel-python's names for the operators, with an underscore for each operand.
LENIENT_OPERATORS: dict[str, Callable[..., Any]] = {
    "_||_": lambda left, right: any_true((left, right)),
    "_&&_": lambda left, right: all_true((left, right)),
    "!_": _negate,
    "_?_:_": _choose,
    "_[_]": member,
    "_==_": equal,
    "_!=_": lambda left, right: _negate(equal(left, right)),
    "_in_": _is_in,
}
"""These may give an answer although an operand has no value."""

OPERATORS: dict[str, Callable[..., Any]] = {
    "_<_": _ordered(operator.lt),
    "_<=_": _ordered(operator.le),
    "_>_": _ordered(operator.gt),
    "_>=_": _ordered(operator.ge),
    "-_": lambda value: -(value if isinstance(value, timedelta) else as_number(value)),
    "_+_": _add,
    "_-_": _subtract,
    "_*_": lambda left, right: as_number(left) * as_number(right),
    "_/_": lambda left, right: as_number(left) / _divisor(right),
    "_%_": lambda left, right: as_number(left) % _divisor(right),
}
