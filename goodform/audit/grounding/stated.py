"""Lists the numbers and dates that a document states, for a value to be chosen from."""

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import regex

from goodform import abandonment
from goodform.audit.grounding import ambiguity, numerals
from goodform.audit.grounding.columns import column_header
from goodform.audit.grounding.currencies import CURRENCY
from goodform.audit.grounding.digits import document_in_ascii
from goodform.audit.grounding.number_words import number_words_in
from goodform.audit.grounding.scales import scale_of
from goodform.audit.grounding.signs import sign_of
from goodform.audit.grounding.written_dates import written_dates
from goodform.contracts.locales import Conventions
from goodform.documents.document import Span

__all__ = ["Stated", "column_header", "stated_dates", "stated_numbers"]

# Digits that are joined to letters, as in INV-2024/7, but for a currency or the x of `x2`.
_CODE = regex.compile(
    rf"(?<![\p{{L}}\d])(?!{CURRENCY}-?\d|[xX]\d)[\p{{Lu}}\p{{Ll}}]++[-/_]?\d++(?![.,]\d)"
    r"(?:[-/_]?[\p{Lu}\p{Ll}\d]++)*+"
)
_PERCENT = regex.compile(" ?%")


@dataclass(frozen=True)
class Stated:
    """A number or a date in a document."""

    span: Span
    """As it is spelt. That of a number takes in its sign, brackets and scale word."""
    values: tuple[Any, ...]
    """The JSON values that it may mean, the likeliest first."""


def stated_numbers(text: str, locale: Conventions) -> list[Stated]:
    """In the order of the text. Spans overlap where `1 234` may be one number or two."""
    plain = document_in_ascii(text)
    others = [found.span() for found in _CODE.finditer(plain)]
    others += [date.span for date in written_dates(text, locale.months)]
    others += numerals.not_amounts(text)
    taken = {offset for span in others for offset in range(*span)}
    mark = locale.decimal_mark or ambiguity.conventions_in(text).decimal_mark
    stated = []
    for span, value in number_words_in(text):
        stated.append(_stated_number(plain, span, {".": Decimal(value)}, mark))
    for span, readings in numerals.readings_in(text):
        abandonment.check()
        if span[0] not in taken and span[1] - span[0] <= numerals.LONGEST_NUMBER:
            stated.append(_stated_number(plain, span, readings, mark))
    return sorted(stated, key=lambda number: (number.span[0], -number.span[1]))


def stated_dates(text: str, locale: Conventions) -> list[Stated]:
    """In the order of the text, each with all its valid readings as YYYY-MM-DD."""
    likeliest = locale.date_order or ambiguity.conventions_in(text).date_order
    stated = []
    for date in written_dates(text, locale.months):
        orders = sorted(date.readings, key=lambda order: order != likeliest)
        values = dict.fromkeys(date.readings[order] for order in orders)
        stated.append(Stated(date.span, tuple(values)))
    return stated


def _stated_number(
    plain: str, span: Span, readings: dict[str, Decimal], mark: str | None
) -> Stated:
    scale = scale_of(plain, span)
    sign = sign_of(plain, scale.span)
    # Three digits after a mark are a group, but not in `1.250 million` or `7.125%`.
    is_fraction = scale.factors[0] > 1 or _PERCENT.match(plain, span[1])
    sizes = sorted(readings.values(), reverse=not is_fraction)
    if mark in readings:
        sizes.insert(0, readings[mark])
    factors = [one * factor for one in sign.factors for factor in scale.factors]
    return Stated(sign.span, tuple(dict.fromkeys(_products(sizes, factors))))


def _products(sizes: list[Decimal], factors: list[int]) -> Iterator[int | float]:
    for factor in factors:
        for size in sizes:
            numerator, denominator = size.as_integer_ratio()
            whole, rest = divmod(numerator * factor, denominator)
            yield numerator * factor / denominator if rest else whole
