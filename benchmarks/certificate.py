"""Counts how often a certificate's bound fails, in simulated runs with clustered errors.

    python -m benchmarks.certificate

The user looks again after every batch of checks, and a run counts as failed if any look gave a
bound below the true error rate. The peer is Wilson's interval, with fields taken as independent.
"""

import sys
from collections.abc import Iterator

import numpy as np

from goodform.audit.intervals import wilson
from goodform.learning.error_bound import ErrorSample, checks_needed, most_errors_left

RUNS = 1000
CONFIDENCE = 0.95
BATCH = 20
LOOKS = 25


def simulated_run(random: np.random.Generator) -> list[np.ndarray]:
    """For each document, which of its fields are wrong. A bad document has many."""
    count = int(random.integers(600, 3000))
    is_bad = random.random(count) < random.uniform(0.01, 0.12)
    sizes = random.integers(4, 13, count)
    return [
        random.random(size) < (0.6 if bad else 0.001)
        for size, bad in zip(sizes, is_bad, strict=True)
    ]


def looks(errors: list[int], most_per_unit: int, *, is_corrected: bool) -> Iterator[ErrorSample]:
    for checked in range(BATCH, BATCH * LOOKS + 1, BATCH):
        yield ErrorSample(len(errors), errors[:checked], most_per_unit, is_corrected)


def fails(errors: list[int], most_per_unit: int = 1, *, is_corrected: bool) -> bool:
    """`errors` are those of every unit, in a random order."""
    for sample in looks(errors, most_per_unit, is_corrected=is_corrected):
        left = sum(errors) - (sum(sample.errors) if is_corrected else 0)
        if most_errors_left(sample, CONFIDENCE) < left:
            return True
    return False


def wilson_fails(documents: list[np.ndarray]) -> bool:
    truth = np.concatenate(documents).mean()
    seen = (np.concatenate(documents[: BATCH * look]) for look in range(1, LOOKS + 1))
    return any(wilson(fields.mean(), len(fields))[1] < truth for fields in seen)


def failures(runs: int, seed: int = 0) -> dict[str, float]:
    random = np.random.default_rng(seed)
    outcomes: dict[str, list[bool]] = {}
    for _ in range(runs):
        documents = simulated_run(random)
        counts = [int(wrong.sum()) for wrong in documents]
        fields = random.permutation(np.concatenate(documents)).astype(int).tolist()
        found = {
            "per document, by review": fails([min(n, 1) for n in counts], is_corrected=True),
            "per field, by review": fails(fields, is_corrected=True),
            "per field, by gold": fails(counts, max(map(len, documents)), is_corrected=False),
            "Wilson's interval": wilson_fails(documents),
        }
        for name, has_failed in found.items():
            outcomes.setdefault(name, []).append(has_failed)
    return {name: float(np.mean(failed)) for name, failed in outcomes.items()}


def main() -> None:
    rates = failures(RUNS)
    for name, rate in rates.items():
        print(f"{name}: fails in {rate:.1%} of {RUNS:,} runs")
    for limit in (0.05, 0.02, 0.01):
        empty = ErrorSample(100_000, [], is_corrected=True)
        allowed = round(limit * empty.population)
        needed = [
            checks_needed(empty, allowed, CONFIDENCE, limit * share) for share in (0, 0.25, 0.5)
        ]
        print(f"Checks for {limit:.0%}, at a true rate of 0, a quarter and half of that: {needed}")
    if max(rate for name, rate in rates.items() if "Wilson" not in name) > 1 - CONFIDENCE:
        sys.exit(f"The target is at most {1 - CONFIDENCE:.0%}.")


if __name__ == "__main__":
    main()
