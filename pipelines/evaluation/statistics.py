"""Estimates with 95% intervals, in which documents are independent and their fields are not."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from goodform.audit.intervals import wilson

_BINS = 10


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float | None
    high: float | None
    n: int
    """How many things it was measured on."""


class Ratio:
    """A share, added up a document at a time."""

    def __init__(self) -> None:
        self.hits = self.total = 0.0
        self._documents = 0
        self._hits_squared = self._total_squared = self._product = 0.0

    def add(self, hits: float, total: float) -> None:
        if total:
            self._documents += 1
            self.hits += hits
            self.total += total
            self._hits_squared += hits * hits
            self._total_squared += total * total
            self._product += hits * total

    def estimate(self) -> Estimate | None:
        if not self.total:
            return None
        share, documents = self.hits / self.total, self._documents
        # Where the variance can't be estimated, a document counts as one observation.
        size = min(self.total, documents)
        if documents > 1 and 0 < share < 1:
            spread = self._hits_squared - 2 * share * self._product + share**2 * self._total_squared
            variance = documents / (documents - 1) * spread / self.total**2
            size = min(self.total, share * (1 - share) / variance) if variance > 0 else self.total
        return Estimate(share, *wilson(share, size), round(self.total))


def auroc(scores: ArrayLike, wrong: ArrayLike, documents: ArrayLike) -> Estimate | None:
    """The chance that a wrong field outscores a right one, with DeLong's variance by document."""
    values, is_wrong = np.asarray(scores, float), np.asarray(wrong, bool)
    bad, good = values[is_wrong], values[~is_wrong]
    if not len(bad) or not len(good):
        return None

    def share_below(scored: np.ndarray, others: np.ndarray) -> np.ndarray:
        """For each score, the share of the others that is below it. A tie counts as half."""
        others = np.sort(others)
        twice = np.searchsorted(others, scored, "left") + np.searchsorted(others, scored, "right")
        return np.asarray(twice / (2 * len(others)))

    beaten = share_below(bad, good)
    area = float(beaten.mean())
    influence = np.empty(len(values))
    influence[is_wrong] = (beaten - area) / len(bad)
    influence[~is_wrong] = (1 - share_below(good, bad) - area) / len(good)
    _, groups = np.unique(np.asarray(documents), return_inverse=True)
    sums = np.bincount(groups, influence)
    variance = float(sums @ sums) * len(sums) / max(len(sums) - 1, 1)
    size: float = min(len(np.unique(groups[is_wrong])), len(np.unique(groups[~is_wrong])))
    if size > 1 and variance > 1e-18:
        size = area * (1 - area) / variance
    return Estimate(area, *wilson(area, size), len(values))


@dataclass(frozen=True)
class RiskBand:
    """The fields whose risk is in one tenth of its range."""

    start: float
    fields: int
    mean_risk: float
    wrong: float


def reliability(risks: ArrayLike, wrong: ArrayLike) -> list[RiskBand]:
    values, is_wrong = np.asarray(risks, float), np.asarray(wrong, bool)
    bins = np.minimum((values * _BINS).astype(int), _BINS - 1)
    bands = []
    for number in np.unique(bins).tolist():
        in_band = bins == number
        mean_risk, share_wrong = float(values[in_band].mean()), float(is_wrong[in_band].mean())
        bands.append(RiskBand(number / _BINS, int(in_band.sum()), mean_risk, share_wrong))
    return bands


def calibration_error(bands: list[RiskBand]) -> Estimate | None:
    """It has no interval: noise can only raise this error, so an interval would mislead."""
    if not (total := sum(band.fields for band in bands)):
        return None
    gaps = sum(band.fields * abs(band.mean_risk - band.wrong) for band in bands)
    return Estimate(gaps / total, None, None, total)
