"""An upper bound on the errors in a population, from a random sample drawn without replacement.

To rule out that the population has some number of errors, we bet against it on each unit in turn.
If it were true the bets would be fair, and by Ville's inequality the stake would reach 1 / alpha
with a probability of at most alpha, however often one looks. So the bound is exact at every size of
sample, and holds when checking stops as soon as it is low enough. See Waudby-Smith and Ramdas,
"Confidence sequences for sampling without replacement" (2020).
"""

import bisect
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

# Each bet is that the true error rate is this share of the one to rule out, with this much of the
# stake. They are fixed before any sample is seen.
_BETS = {0.0: 0.3, 0.1: 0.2, 0.25: 0.2, 0.5: 0.15, 0.7: 0.1, 0.85: 0.05}


@dataclass(frozen=True)
class ErrorSample:
    population: int
    """How many units there are, such as documents."""
    errors: Sequence[int]
    """The errors in each unit that was checked, in the order in which they were drawn."""
    most_per_unit: int = 1
    is_corrected: bool = False
    """Whether the errors that were found have been put right."""


def most_errors_left(sample: ErrorSample, confidence: float) -> int:
    found = sum(sample.errors)
    unchecked = sample.most_per_unit * (sample.population - len(sample.errors))
    possible = range(found, found + unchecked + 1)
    kept = bisect.bisect(possible, False, key=lambda total: _rules_out(sample, total, confidence))
    total = possible[max(kept - 1, 0)]
    return total - found if sample.is_corrected else total


def checks_needed(
    sample: ErrorSample, allowed: int, confidence: float, errors_per_unit: float
) -> int | None:
    """How many more would show that at most `allowed` errors are left, at this error rate.

    None if not even all of them would.
    """

    def is_enough(more: int) -> bool:
        expected = np.diff(np.floor(errors_per_unit * np.arange(more + 1) + 0.5)).astype(int)
        longer = replace(sample, errors=[*sample.errors, *expected.tolist()])
        found = sum(longer.errors)
        too_many = allowed + 1 + (found if sample.is_corrected else 0)
        return too_many > found and _rules_out(longer, too_many, confidence)

    unchecked = sample.population - len(sample.errors)
    enough = 0
    while not is_enough(enough):
        if enough == unchecked:
            return None
        enough = min(2 * enough + 1, unchecked)
    return bisect.bisect(range(enough), False, lo=enough // 2, key=is_enough)


def _rules_out(sample: ErrorSample, total: int, confidence: float) -> bool:
    """Whether the sample shows that the population had fewer errors than `total`."""
    seen = np.asarray(sample.errors, float) / sample.most_per_unit
    left = total / sample.most_per_unit - np.concatenate([[0], np.cumsum(seen)])
    undrawn = sample.population - np.arange(len(seen) + 1)
    if left[-1] > undrawn[-1] + 1e-9:
        return True
    # What each draw is expected to hold, if `total` is right.
    expected = np.clip(left[:-1] / undrawn[:-1], 0, 1 - 1e-12)
    shares = np.array(list(_BETS))[:, None]
    gains = seen * shares + (1 - seen) * (1 - shares * expected) / (1 - expected)
    with np.errstate(divide="ignore"):
        stakes = np.log(list(_BETS.values())) + np.log(gains).sum(axis=1)
    return bool(np.logaddexp.reduce(stakes) >= -np.log(1 - confidence))
