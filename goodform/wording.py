"""How counts and values are put to a person."""

from typing import Any

from goodform import jsontext


def counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def percent(share: float) -> str:
    """Never 0% or 100% by rounding."""
    if 0 < share < 0.01:
        return "<1%"
    if 0.99 < share < 1:
        return ">99%"
    return f"{share:.0%}"


def short_json(value: Any, most: int) -> str:
    text = jsontext.dumps(value)
    return text if len(text) <= most else text[: most - 3] + "..."
