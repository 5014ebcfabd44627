"""The sum of a list's amounts, beside the total that it should match."""

from decimal import Decimal
from typing import Any

from goodform.contracts.rules.rule_set import SumCheck
from goodform.review.reviewed_record import ReviewedRecord
from goodform.schema import json_pointer
from goodform.wording import amounts, in_words

# Where no rule and no equal sum tells, names do. The likeliest come first.
_AMOUNT_NAMES = ("total", "amount", "sum", "net", "price", "cost")
_TOTAL_NAMES = ("subtotal", "sub total", "net", "total", "sum", "amount")
_CENT = Decimal("0.01")


def sum_of(reviewed: ReviewedRecord, pointer: str) -> SumCheck | None:
    """By a rule of the contract if one adds up this list. Without one, it is a best guess."""
    if by_rule := reviewed.policy.rules.sum_of(pointer, reviewed.data):
        return by_rule
    sums = _column_sums(json_pointer.find(reviewed.data, pointer))
    totals = _numbers_beside(reviewed.data, pointer)
    likely_total = _best_named(totals, _TOTAL_NAMES)
    for column in sorted(sums, key=lambda column: _rank(column, _AMOUNT_NAMES)):
        for total in sorted(totals, key=lambda total: _rank(total, _TOTAL_NAMES)):
            is_total = likely_total is None or _rank(total, _TOTAL_NAMES) < len(_TOTAL_NAMES)
            if is_total and sums[column] and abs(sums[column] - totals[total]) <= _CENT:
                words = _beside(sums[column], total, totals[total])
                return SumCheck(f"{pointer}/*{column}", words, True)
    if (amount := _best_named(sums, _AMOUNT_NAMES)) is None:
        return None
    if likely_total is None:
        words = f"The lines add up to {amounts(sums[amount])[0]}."
    else:
        words = _beside(sums[amount], likely_total, totals[likely_total])
    return SumCheck(f"{pointer}/*{amount}", words, None)


def _beside(lines: Decimal, pointer: str, total: Decimal) -> str:
    shown_lines, shown_total = amounts(lines, total)
    return f"The lines add up to {shown_lines}, and the {_name(pointer)} is {shown_total}."


def _column_sums(items: Any) -> dict[str, Decimal]:
    """By the pointer within an item."""
    sums: dict[str, Decimal] = {}
    for item in items or ():
        for column, number in _numbers_in(item, "").items():
            sums[column] = sums.get(column, Decimal(0)) + number
    return sums


def _numbers_beside(data: Any, pointer: str) -> dict[str, Decimal]:
    """Those of the record, or of the item that the list is in."""
    holder = json_pointer.enclosing_item(data, pointer) or ""
    return _numbers_in(json_pointer.find(data, holder), holder)


def _numbers_in(value: Any, pointer: str) -> dict[str, Decimal]:
    """Those that are in no list."""
    if type(value) in (int, float):
        return {pointer: Decimal(str(value))}
    numbers: dict[str, Decimal] = {}
    if isinstance(value, dict):
        for key, member in value.items():
            numbers |= _numbers_in(member, json_pointer.join([key], pointer))
    return numbers


def _best_named(numbers: dict[str, Decimal], names: tuple[str, ...]) -> str | None:
    named = [pointer for pointer in numbers if _rank(pointer, names) < len(names)]
    # `total` is likelier than `total tax`.
    return min(named, key=lambda pointer: (_rank(pointer, names), len(pointer)), default=None)


def _rank(pointer: str, names: tuple[str, ...]) -> int:
    words = f" {_name(pointer)} "
    return next((rank for rank, name in enumerate(names) if f" {name} " in words), len(names))


def _name(pointer: str) -> str:
    return in_words(json_pointer.steps(pointer)[-1]) if pointer else ""
