r"""The ways to write the numbers of a range, as regular languages.

For example, the whole numbers from 7 to 135 are `[7-9] | [1-9]\d | 1(3[0-5] | [0-2]\d)`.
"""

import functools
import math
from fractions import Fraction

from goodform.regular import language as lang
from goodform.regular.language import EMPTY, NOTHING, Language

# On each side of the point. The cap ends the run of zeros that a small model can fall into.
MAX_DIGITS = 30
# A float keeps this many digits. With more, a multiple might be read as something else.
FLOAT_DIGITS = 15
MAX_LISTED_MULTIPLES = 200

_ALL_NINES = 10**MAX_DIGITS - 1
_SCALE = 10**MAX_DIGITS
_MAX_EXPONENT = 99
_POWERS = {n: float(f"1e{n}") for n in range(-_MAX_EXPONENT, _MAX_EXPONENT + 2)}


def whole_numbers(low: float, high: float) -> Language:
    """Those from `low` to `high`, which are whole or infinite, that fit in MAX_DIGITS."""
    low = int(max(low, -_ALL_NINES))
    high = int(min(high, _ALL_NINES))
    from_zero = _unsigned_wholes(max(low, 0), high)
    below_zero = lang.sequence("-", _unsigned_wholes(max(-high, 1), -low))
    return lang.either(from_zero, below_zero)


def long_whole_numbers(sign: str) -> Language:
    """Whole numbers with this sign, of far more than MAX_DIGITS if need be."""
    return lang.sequence(sign, _digit("1"), _digits(0, 400))


@functools.lru_cache(maxsize=256)
def unsigned_decimals(low: float, high: float) -> Language:
    """The numbers from `low` to `high`, written with a point. `low` is not negative."""
    if low > high or low > _ALL_NINES:
        return NOTHING
    # Each end is split into its whole part and its MAX_DIGITS decimals.
    first, low_decimals = divmod(math.ceil(Fraction(str(low)) * _SCALE), _SCALE)
    last = high_decimals = _ALL_NINES
    if high < _ALL_NINES:
        last, high_decimals = divmod(math.floor(Fraction(str(high)) * _SCALE), _SCALE)
    if first >= last:
        return _with_point(first, last, low_decimals, high_decimals)
    # Only the first and the last whole part can limit the decimals.
    lowest = highest = NOTHING
    if low_decimals > 0:
        lowest = _with_point(first, first, low_decimals, _ALL_NINES)
        first += 1
    if high_decimals < _ALL_NINES:
        highest = _with_point(last, last, 0, high_decimals)
        last -= 1
    return lang.either(lowest, _with_point(first, last, 0, _ALL_NINES), highest)


def unsigned_scientific(low: float, high: float) -> Language:
    """As `json.dumps` writes small and large floats, for each power of ten that is all in range."""
    exponents = []
    for sign, powers in (("-", range(-_MAX_EXPONENT, -4)), ("+", range(16, _MAX_EXPONENT + 1))):
        fitting = [abs(n) for n in powers if low <= _POWERS[n] and _POWERS[n + 1] <= high]
        if fitting:
            digits = _digits_between(f"{min(fitting):02}", f"{max(fitting):02}")
            exponents.append(lang.sequence(sign, digits))
    return lang.sequence(
        _digit("1"), lang.optional(".", _digits(1, 16)), "e", lang.either(*exponents)
    )


def decimal_multiples(step: Fraction) -> Language | None:
    """The multiples, written with a point, of a step that divides 1. None for any other step.

    Their decimals alone tell them: those of 0.25 end in .0, .25, .5 or .75.
    """
    places = next((n for n in range(10) if (step * 10**n).denominator == 1), None)
    if step.numerator != 1 or places is None:
        return None
    if places == 0:
        decimals = lang.text("0")
    elif step.denominator == 10**places:
        decimals = lang.sequence(_digits(1, places), lang.optional("0"))
    elif step.denominator <= MAX_LISTED_MULTIPLES:
        tails = (f"{int(n * step * 10**places):0{places}}" for n in range(step.denominator))
        listed = lang.either(*(tail.rstrip("0") or "0" for tail in tails))
        decimals = lang.sequence(listed, lang.optional("0"))
    else:
        return None
    return lang.sequence(lang.optional("-"), _digits(1, FLOAT_DIGITS - places), ".", decimals)


def _digit(low: str = "0", high: str = "9") -> Language:
    if low > high:
        return NOTHING
    return lang.text(low) if low == high else lang.chars([(ord(low), ord(high))])


def _digits(fewest: int, most: int) -> Language:
    return lang.repeat(_digit(), fewest, most)


def _digits_between(low: str, high: str, *, may_end: bool = False) -> Language:
    """Runs of digits from `low` to `high`, which have the same length.

    With `may_end`, zeros at the end may be left out, as they may after a point.
    """
    size = len(low)
    if size == 0:
        return EMPTY
    if low > high:
        return NOTHING
    if _is_all(low, "0") and _is_all(high, "9"):
        return _digits(0 if may_end else size, size)
    if may_end and _is_all(high, "0"):
        return lang.repeat(lang.text("0"), 0, size)
    rest = functools.partial(_digits_between, may_end=may_end)
    options = [EMPTY] if may_end and _is_all(low, "0") else []
    first, last = low[0], high[0]
    if first == last:
        return lang.either(*options, lang.sequence(first, rest(low[1:], high[1:])))
    # Only the lowest and the highest leading digit can limit the digits that follow.
    zeros, nines = "0" * (size - 1), "9" * (size - 1)
    if low[1:] != zeros:
        options.append(lang.sequence(first, rest(low[1:], nines)))
        first = chr(ord(first) + 1)
    if high[1:] != nines:
        options.append(lang.sequence(last, rest(zeros, high[1:])))
        last = chr(ord(last) - 1)
    return lang.either(*options, lang.sequence(_digit(first, last), rest(zeros, nines)))


def _is_all(digits: str, digit: str) -> bool:
    return not digits.strip(digit)


@functools.lru_cache(maxsize=256)
def _unsigned_wholes(low: int, high: int) -> Language:
    if low > high:
        return NOTHING
    first, last = str(low), str(high)
    if len(first) == len(last):
        return _digits_between(first, last)
    as_short_as_low = _digits_between(first, "9" * len(first))
    if _is_all(last, "9"):
        return lang.either(as_short_as_low, _wholes_of_length(len(first) + 1, len(last)))
    in_between = _wholes_of_length(len(first) + 1, len(last) - 1)
    as_long_as_high = _digits_between("1".ljust(len(last), "0"), last)
    return lang.either(as_short_as_low, in_between, as_long_as_high)


def _wholes_of_length(shortest: int, longest: int) -> Language:
    return lang.sequence(_digit("1"), _digits(shortest - 1, longest - 1))


def _with_point(first: int, last: int, low_decimals: int, high_decimals: int) -> Language:
    """A whole part from `first` to `last`, a point, and decimals in the given range."""
    decimals = _digits_between(
        f"{low_decimals:0{MAX_DIGITS}}", f"{high_decimals:0{MAX_DIGITS}}", may_end=True
    )
    # JSON wants a digit after the point, so the empty text is taken out.
    if decimals.kind == "repeat":
        decimals = lang.repeat(decimals.parts[0], 1, MAX_DIGITS)
    elif decimals.has_empty:
        decimals = lang.either(*(option for option in decimals.parts if option is not EMPTY))
    return lang.sequence(_unsigned_wholes(first, last), ".", decimals)


NOT_WHOLE = lang.sequence(lang.optional("-"), _digits(1, 8), ".", _digits(0, 6), _digit("1"))
"""Numbers with a fraction, short enough that a float keeps it."""

ANY_NUMBER = lang.sequence(
    lang.optional("-"),
    _unsigned_wholes(0, _ALL_NINES),
    lang.optional(".", _digits(1, MAX_DIGITS)),
    lang.optional(lang.one_of("eE"), lang.optional(lang.one_of("+-")), _digits(1, 2)),
)
