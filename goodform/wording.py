"""How counts and values are put to a person."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import regex

from goodform import jsontext

_WORD = regex.compile(r"\p{Lu}+(?!\p{Ll})|\p{Lu}?\p{Ll}+|\p{Lo}+|\d+")
_MOST_PLACES = 6


def counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def percent(share: float) -> str:
    """Never 0% or 100% by rounding."""
    if 0 < share < 0.01:
        return "<1%"
    if 0.99 < share < 1:
        return ">99%"
    return f"{share:.0%}"


def parse_share(written: str) -> float:
    """From `0.02` or `2%`. Raises ValueError."""
    return float(written[:-1] + "e-2" if written.endswith("%") else written)


def short_json(value: Any, most: int) -> str:
    text = jsontext.dumps(value)
    return text if len(text) <= most else text[: most - 3] + "..."


def in_words(name: str) -> str:
    """`dueDate` and `due_date` give `due date`."""
    return " ".join(_WORD.findall(name)).lower() or name


def listed(phrases: Sequence[str], last_word: str = "and") -> str:
    """As in `a, b and c`."""
    if len(phrases) < 2:
        return "".join(phrases)
    return f"{', '.join(phrases[:-1])} {last_word} {phrases[-1]}"


def amounts(*numbers: Decimal) -> list[str]:
    """With grouped digits, and all with the same decimal places: none, or at least two."""
    places = max(-int(number.normalize().as_tuple().exponent) for number in numbers)
    places = min(max(places, 2), _MOST_PLACES) if places > 0 else 0
    return [f"{number:,.{places}f}" for number in numbers]
