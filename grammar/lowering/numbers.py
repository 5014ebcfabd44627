"""The numbers that a conjunction allows.

For example, the integers from 0 to 9 other than 5 become two Number shapes, for 0 to 4 and for 6 to
9. With `"multipleOf": 4` they are few enough to list, and become Exactly 0, 4 and 8.
"""

import functools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction

from goodform.grammar.emptiness import is_empty
from goodform.grammar.lowering.number_spellings import (
    ANY_NUMBER,
    FLOAT_DIGITS,
    MAX_LISTED_MULTIPLES,
    NOT_WHOLE,
    decimal_multiples,
    long_whole_numbers,
    unsigned_decimals,
    unsigned_scientific,
    whole_numbers,
)
from goodform.grammar.lowering.shapes import Exactly, Number, Shape
from goodform.regular import language as lang
from goodform.regular.language import NOTHING
from goodform.schema.conjunction import Conjunction, InternalKeyword

BOUNDS = ("minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum")

# llguidance walks through every remainder when it compiles a multiple.
_MAX_STEP = 1024
_MAX_MULTIPLE = 10**FLOAT_DIGITS


@dataclass(frozen=True)
class Bound:
    """A minimum or a maximum."""

    limit: float
    is_upper: bool
    exclusive: bool

    def allows(self, value: float) -> bool:
        if value == self.limit:
            return not self.exclusive
        return value < self.limit if self.is_upper else value > self.limit


def bounds(branch: Conjunction) -> Iterator[Bound]:
    for part in branch.parts:
        for inclusive, exclusive, is_upper in (
            ("minimum", "exclusiveMinimum", False),
            ("maximum", "exclusiveMaximum", True),
        ):
            # In draft 4, the exclusive keyword is a boolean that changes the inclusive one.
            if inclusive in part:
                yield Bound(part[inclusive], is_upper, exclusive=part.get(exclusive) is True)
            if exclusive in part and not isinstance(part[exclusive], bool):
                yield Bound(part[exclusive], is_upper, exclusive=True)


def number_shapes(
    branch: Conjunction, deferred: set[str], *, integer: bool
) -> list[Number | Exactly]:
    """Adds to `deferred` the keywords that the shapes don't enforce."""
    needs_fraction = bool(branch.values(InternalKeyword.NOT_INTEGER))
    step = _step(branch, integer=integer)
    has_whole_step = step is not None and step.denominator == 1
    if needs_fraction and (integer or has_whole_step):
        return []
    shapes: list[Number | Exactly] = []
    for limits in _intervals(branch):
        if step and has_whole_step and step > 1:
            shapes += _multiples(limits, int(step), deferred)
        elif integer:
            shapes += _integers(limits, deferred)
        else:
            shapes += _decimals(limits, step, deferred, needs_fraction=needs_fraction)
    return shapes


def without_clashing_signs(alternatives: list[Shape], deferred: set[str]) -> list[Shape]:
    """Defers `multipleOf` where negative multiples stand beside other negative numbers.

    The minus of a multiple is a separate terminal. llguidance's lexer would read on into the other
    number, whose minus is not, and never come back.
    """
    negative = [shape for shape in alternatives if _may_be_negative(shape)]
    multiples = [shape for shape in negative if isinstance(shape, Number) and shape.step]
    if not multiples or len(multiples) == len(negative):
        return alternatives
    deferred.add("multipleOf")
    return [
        replace(shape, step=None) if isinstance(shape, Number) else shape for shape in alternatives
    ]


def _may_be_negative(shape: Shape) -> bool:
    if isinstance(shape, Number):
        return shape.low is None or shape.low < 0
    return isinstance(shape, Exactly) and shape.text.startswith("-")


def _step(branch: Conjunction, *, integer: bool) -> Fraction | None:
    """The one `multipleOf` that stands for all of them, if there are any."""
    steps = [Fraction(str(step)) for step in branch.values("multipleOf")]
    if not steps:
        return None
    if integer:
        steps.append(Fraction(1))
    return functools.reduce(_common_multiple, steps)


def _common_multiple(a: Fraction, b: Fraction) -> Fraction:
    return Fraction(math.lcm(a.numerator, b.numerator), math.gcd(a.denominator, b.denominator))


def _intervals(branch: Conjunction) -> Iterator[list[Bound]]:
    """The bounds of each interval that is left once the forbidden values are cut out."""
    limits = list(bounds(branch))
    holes = set()
    for identities in branch.values(InternalKeyword.NOT_ENUM):
        holes.update([value for _, value in identities if type(value) in (int, float)])
    past_last_hole: list[Bound] = []
    for hole in sorted(holes):
        yield [*limits, *past_last_hole, Bound(hole, is_upper=True, exclusive=True)]
        past_last_hole = [Bound(hole, is_upper=False, exclusive=True)]
    yield [*limits, *past_last_hole]


def _range(limits: list[Bound], nearest: Callable[[Bound], float]) -> tuple[float, float]:
    """The lowest and the highest value allowed, given the nearest one that each bound allows."""
    low = max((nearest(bound) for bound in limits if not bound.is_upper), default=-math.inf)
    high = min((nearest(bound) for bound in limits if bound.is_upper), default=math.inf)
    return low, high


def _nearest_whole(bound: Bound) -> int:
    whole = math.floor(bound.limit) if bound.is_upper else math.ceil(bound.limit)
    inward = -1 if bound.is_upper else 1
    return whole if bound.allows(whole) else whole + inward


def _nearest_float(bound: Bound) -> float:
    """An answer is read as a float, so 0.99999999999999999 is not below 1."""
    value = float(_clamped(bound.limit, 1e308))
    inward = -math.inf if bound.is_upper else math.inf
    return value if bound.allows(value) else math.nextafter(value, inward)


def _integers(limits: list[Bound], deferred: set[str]) -> list[Number]:
    low, high = _range(limits, _nearest_whole)
    if low > high:
        return []
    language = whole_numbers(low, high)
    if language is NOTHING:
        # Every number in the range has more digits than the mask keeps track of.
        deferred.add("minimum" if low > 0 else "maximum")
        language = long_whole_numbers("" if low > 0 else "-")
    return [Number(language, integer=True, low=_finite(low), high=_finite(high))]


def _multiples(limits: list[Bound], step: int, deferred: set[str]) -> list[Number] | list[Exactly]:
    low, high = _range(limits, _nearest_whole)
    # The mask writes the multiples from `first * step` to `last * step`.
    first = math.ceil(Fraction(_clamped(low, _MAX_MULTIPLE)) / step)
    last = math.floor(Fraction(_clamped(high, _MAX_MULTIPLE)) / step)
    are_few = last - first < MAX_LISTED_MULTIPLES
    is_all_beyond_cap = low >= _MAX_MULTIPLE or high <= -_MAX_MULTIPLE
    reaches_beyond_cap = low <= high and max(-low, high) > _MAX_MULTIPLE
    needs_longer_numbers = is_all_beyond_cap or (reaches_beyond_cap and first > last)
    if needs_longer_numbers or (step > _MAX_STEP and not are_few):
        deferred.add("multipleOf")
        return _integers(limits, deferred)
    if are_few:
        return [Exactly(str(n * step)) for n in sorted(range(first, last + 1), key=abs)]
    low, high = first * step, last * step
    return [Number(whole_numbers(low, high), integer=True, low=low, high=high, step=step)]


def _decimals(
    limits: list[Bound], step: Fraction | None, deferred: set[str], *, needs_fraction: bool
) -> list[Number]:
    low, high = _range(limits, _nearest_float)
    wholes = NOTHING if needs_fraction else whole_numbers(*_range(limits, _nearest_whole))
    if low > high and wholes is NOTHING:
        return []
    if not (limits or step or needs_fraction):
        return [Number(ANY_NUMBER, integer=False)]
    positive = unsigned_decimals(max(low, 0), high)
    negative = unsigned_decimals(max(-high, 0), -low) if low < 0 else NOTHING
    language = lang.either(wholes, positive, lang.sequence("-", negative))
    multiples = decimal_multiples(step) if step else None
    if step and not multiples:
        deferred.add("multipleOf")
    if multiples:
        language = lang.both(language, lang.either(wholes, multiples))
    elif not needs_fraction:
        negative = lang.sequence("-", unsigned_scientific(max(-high, 0), -low))
        language = lang.either(language, unsigned_scientific(low, high), negative)
    if needs_fraction:
        language = lang.both(language, NOT_WHOLE)
    if is_empty(language):
        if (step or needs_fraction) and max(abs(low), abs(high)) < 1e6:
            return []
        # Its numbers need more digits than the mask would write.
        deferred.update(("minimum", "maximum"))
        if step:
            deferred.add("multipleOf")
        if needs_fraction:
            deferred.add("not")
        language = ANY_NUMBER
    return [Number(language, integer=False, low=_finite(low), high=_finite(high))]


def _clamped(value: float, size: float) -> float:
    return max(-size, min(value, size))


def _finite(limit: float) -> float | None:
    return None if abs(limit) == math.inf else limit
