"""The numbers that a conjunction allows, and their spellings."""

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

from goodform.grammar.emptiness import is_empty
from goodform.grammar.lowering.shapes import Exactly, Number
from goodform.regular import language as lang
from goodform.regular.language import EMPTY, NOTHING, Language
from goodform.schema.conjunction import Conjunction, InternalKeyword

BOUNDS = ("minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum")

# On each side of the point. The cap ends the run of zeros that a small model can fall into.
MAX_DIGITS = 30

_LARGEST = 10**MAX_DIGITS - 1
_SCALE = 10**MAX_DIGITS
# A float keeps this many digits. With more, a multiple might be read as something else.
_FLOAT_DIGITS = 15
_MAX_LISTED = 200
# llguidance walks through every remainder when it compiles a multiple.
_MAX_STEP = 1024
_MAX_EXPONENT = 99


@dataclass(frozen=True)
class Bound:
    limit: float
    is_upper: bool
    exclusive: bool

    def allows(self, value: float) -> bool:
        if value == self.limit:
            return not self.exclusive
        return (value < self.limit) == self.is_upper


def bounds(branch: Conjunction) -> Iterator[Bound]:
    for part in branch.parts:
        for plain, strict, is_upper in ((*BOUNDS[:2], False), (*BOUNDS[2:], True)):
            # In draft 4, the exclusive keyword is a switch on the plain one.
            if plain in part:
                yield Bound(part[plain], is_upper, part.get(strict) is True)
            if not isinstance(part.get(strict, False), bool):
                yield Bound(part[strict], is_upper, True)


def number_shapes(
    branch: Conjunction, deferred: set[str], *, integer: bool
) -> list[Number | Exactly]:
    """Adds to `deferred` the keywords that the shapes don't enforce."""
    fractional = bool(branch.values(InternalKeyword.NOT_INTEGER))
    steps = [Fraction(str(step)) for step in branch.values("multipleOf")]
    step = functools.reduce(_common_multiple, steps + [Fraction(1)] * integer) if steps else None
    if fractional and (integer or (step and step.denominator == 1)):
        return []
    shapes: list[Number | Exactly] = []
    for limits in _intervals(branch):
        if step and step.denominator == 1 and step > 1:
            shapes += _multiples(limits, int(step), deferred)
        elif integer:
            shapes += _integers(limits, deferred)
        else:
            shapes += _decimals(limits, step, deferred, fractional=fractional)
    return shapes


def _common_multiple(a: Fraction, b: Fraction) -> Fraction:
    return Fraction(math.lcm(a.numerator, b.numerator), math.gcd(a.denominator, b.denominator))


def _intervals(branch: Conjunction) -> Iterator[list[Bound]]:
    """The bounds, cut at each forbidden value."""
    limits = list(bounds(branch))
    identities = (item for items in branch.values(InternalKeyword.NOT_ENUM) for item in items)
    below: list[Bound] = []
    for hole in sorted({value for _, value in identities if type(value) in (int, float)}):
        yield [*limits, *below, Bound(hole, True, True)]
        below = [Bound(hole, False, True)]
    yield [*limits, *below]


def _whole_range(limits: list[Bound]) -> tuple[float, float]:
    def nearest(bound: Bound) -> int:
        whole = math.floor(bound.limit) if bound.is_upper else math.ceil(bound.limit)
        return whole if bound.allows(whole) else whole + (-1 if bound.is_upper else 1)

    low = max((nearest(b) for b in limits if not b.is_upper), default=-math.inf)
    return low, min((nearest(b) for b in limits if b.is_upper), default=math.inf)


def _float_range(limits: list[Bound]) -> tuple[float, float]:
    """An answer is read as a float, so 0.99999999999999999 is not below 1."""

    def nearest(bound: Bound) -> float:
        value = float(max(-1e308, min(bound.limit, 1e308)))
        inward = -math.inf if bound.is_upper else math.inf
        return value if bound.allows(value) else math.nextafter(value, inward)

    low = max((nearest(b) for b in limits if not b.is_upper), default=-math.inf)
    return low, min((nearest(b) for b in limits if b.is_upper), default=math.inf)


def _integers(limits: list[Bound], deferred: set[str]) -> list[Number]:
    low, high = _whole_range(limits)
    if low > high:
        return []
    if (language := _signed_wholes(low, high)) is NOTHING:
        deferred.add("minimum" if low > 0 else "maximum")
        language = lang.sequence("" if low > 0 else "-", _digit("1"), lang.repeat(_digit(), 0, 400))
    return [Number(language, True, _finite(low), _finite(high))]


def _multiples(limits: list[Bound], step: int, deferred: set[str]) -> list[Number] | list[Exactly]:
    low, high = _whole_range(limits)
    cap = 10**_FLOAT_DIGITS
    first, last = -(-int(min(max(low, -cap), cap)) // step), int(max(min(high, cap), -cap)) // step
    is_beyond_cap = first > last and low <= high and max(-low, high) > cap
    if (
        is_beyond_cap
        or low >= cap
        or high <= -cap
        or (step > _MAX_STEP and last - first >= _MAX_LISTED)
    ):
        deferred.add("multipleOf")
        return _integers(limits, deferred)
    if last - first < _MAX_LISTED:
        return [Exactly(str(n * step)) for n in sorted(range(first, last + 1), key=abs)]
    low, high = first * step, last * step
    return [Number(_signed_wholes(low, high), True, low, high, step)]


def _decimals(
    limits: list[Bound], step: Fraction | None, deferred: set[str], *, fractional: bool
) -> list[Number]:
    low, high = _float_range(limits)
    wholes = NOTHING if fractional else _signed_wholes(*_whole_range(limits))
    if low > high and wholes is NOTHING:
        return []
    if not (limits or step or fractional):
        return [Number(_ANY_NUMBER, False)]
    positive = _pointed(max(low, 0), high)
    negative = _pointed(max(-high, 0), -low) if low < 0 else NOTHING
    language = lang.either(wholes, positive, lang.sequence("-", negative))
    endings = _endings(step) if step else None
    if step and not endings:
        deferred.add("multipleOf")
    if endings:
        language = lang.both(language, lang.either(wholes, endings))
    elif not fractional:
        negative = _scientific(max(-high, 0), -low)
        language = lang.either(language, _scientific(low, high), lang.sequence("-", negative))
    if fractional:
        language = lang.both(language, _FRACTIONAL)
    if is_empty(language):
        if (step or fractional) and max(abs(low), abs(high)) < 1e6:
            return []
        # Its numbers need more digits than the mask would write.
        deferred.update(BOUNDS[::2], ["multipleOf"] * bool(step), ["not"] * fractional)
        language = _ANY_NUMBER
    return [Number(language, False, _finite(low), _finite(high))]


def _finite(limit: float) -> float | None:
    return None if abs(limit) == math.inf else limit


def _digit(low: str = "0", high: str = "9") -> Language:
    return lang.text(low) if low == high else lang.chars([(ord(low), ord(high))] * (low < high))


def _digits(fewest: int, most: int) -> Language:
    return lang.repeat(_digit(), fewest, most)


def _between(low: str, high: str, *, may_end: bool = False) -> Language:
    """Digits from `low` to `high`, of their length. With `may_end`, zeros at the end may go."""
    size = len(low)
    if low > high or not size:
        return NOTHING if size else EMPTY
    if not low.strip("0") and not high.strip("9"):
        return _digits(0 if may_end else size, size)
    if may_end and not high.strip("0"):
        return lang.repeat(lang.text("0"), 0, size)
    rest = functools.partial(_between, may_end=may_end)
    zeros, nines = "0" * (size - 1), "9" * (size - 1)
    options = [EMPTY] if may_end and not low.strip("0") else []
    if low[0] == high[0]:
        return lang.either(*options, lang.sequence(low[0], rest(low[1:], high[1:])))
    first, last = low[0], high[0]
    if low[1:] != zeros:
        options.append(lang.sequence(first, rest(low[1:], nines)))
        first = chr(ord(first) + 1)
    if high[1:] != nines:
        options.append(lang.sequence(last, rest(zeros, high[1:])))
        last = chr(ord(last) - 1)
    return lang.either(*options, lang.sequence(_digit(first, last), rest(zeros, nines)))


@functools.lru_cache(maxsize=256)
def _wholes(low: int, high: int) -> Language:
    if low > high:
        return NOTHING
    first, last = str(low), str(high)
    if len(first) == len(last):
        return _between(first, last)
    full = not last.strip("9")
    return lang.either(
        _between(first, "9" * len(first)),
        lang.sequence(_digit("1"), _digits(len(first), len(last) - 2 + full)),
        NOTHING if full else _between("1".ljust(len(last), "0"), last),
    )


def _signed_wholes(low: float, high: float) -> Language:
    low, high = int(max(low, -_LARGEST)), int(min(high, _LARGEST))
    return lang.either(_wholes(max(low, 0), high), lang.sequence("-", _wholes(max(-high, 1), -low)))


@functools.lru_cache(maxsize=256)
def _pointed(low: float, high: float) -> Language:
    """Spellings with a point and no sign."""
    if low > high or low > _LARGEST:
        return NOTHING
    first, least = divmod(math.ceil(Fraction(str(low)) * _SCALE), _SCALE)
    last, most = _LARGEST, _LARGEST
    if high < _LARGEST:
        last, most = divmod(math.floor(Fraction(str(high)) * _SCALE), _SCALE)

    def part(first: int, last: int, least: int, most: int) -> Language:
        # The first decimal is written out, so that there always is one.
        a, b = f"{least:0{MAX_DIGITS}}", f"{most:0{MAX_DIGITS}}"
        decimals = _between(a, b, may_end=True)
        if decimals.kind == "repeat":
            decimals = lang.repeat(decimals.parts[0], 1, MAX_DIGITS)
        elif decimals.has_empty:
            decimals = lang.either(*(option for option in decimals.parts if option is not EMPTY))
        return lang.sequence(_wholes(first, last), ".", decimals)

    if first >= last:
        return part(first, last, least, most)
    return lang.either(
        part(first, first, least, _LARGEST) if least else NOTHING,
        part(first + bool(least), last - (most < _LARGEST), 0, _LARGEST),
        part(last, last, 0, most) if most < _LARGEST else NOTHING,
    )


def _scientific(low: float, high: float) -> Language:
    """As `json.dumps` writes small and large floats, for each power of ten that is all in range."""
    options = []
    for sign, powers in (("-", range(-_MAX_EXPONENT, -4)), ("+", range(16, _MAX_EXPONENT + 1))):
        fitting = [abs(n) for n in powers if low <= _POWERS[n] and _POWERS[n + 1] <= high]
        if fitting:
            options.append(
                lang.sequence(sign, _between(f"{min(fitting):02}", f"{max(fitting):02}"))
            )
    return lang.sequence(
        _digit("1"), lang.optional(".", _digits(1, 16)), "e", lang.either(*options)
    )


def _endings(step: Fraction) -> Language | None:
    """The multiples of a step that divides 1, which show in their decimals alone."""
    places = next((n for n in range(10) if (step * 10**n).denominator == 1), None)
    if step.numerator != 1 or places is None:
        return None
    if step.denominator == 10**places:
        decimals = _digits(1, places)
    elif step.denominator <= _MAX_LISTED:
        tails = (f"{int(n * step * 10**places):0{places}}" for n in range(step.denominator))
        decimals = lang.either(*(tail.rstrip("0") or "0" for tail in tails))
    else:
        return None
    whole = lang.sequence(lang.optional("-"), _digits(1, _FLOAT_DIGITS - places))
    decimals = lang.sequence(decimals, lang.optional("0")) if places else lang.text("0")
    return lang.sequence(whole, ".", decimals)


_POWERS = {n: float(f"1e{n}") for n in range(-_MAX_EXPONENT, _MAX_EXPONENT + 2)}
# Short enough that a float keeps the fraction.
_FRACTIONAL = lang.sequence(lang.optional("-"), _digits(1, 8), ".", _digits(0, 6), _digit("1"))
_ANY_NUMBER = lang.sequence(
    lang.optional("-"),
    _wholes(0, _LARGEST),
    lang.optional(".", _digits(1, MAX_DIGITS)),
    lang.optional(lang.one_of("eE"), lang.optional(lang.one_of("+-")), _digits(1, 2)),
)
