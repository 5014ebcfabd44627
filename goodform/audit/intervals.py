"""The confidence interval around a share, for evaluations and spot checks alike."""

import math
from statistics import NormalDist

CONFIDENCE = 0.95

_Z = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)


def wilson(share: float, size: float) -> tuple[float, float]:
    """`size` is how many independent observations would have the same variance."""
    pull = _Z**2 / size
    margin = _Z * math.sqrt(share * (1 - share) / size + pull / (4 * size))
    low = (share + pull / 2 - margin) / (1 + pull)
    high = (share + pull / 2 + margin) / (1 + pull)
    # Rounding must not put an end beyond 0 or 1, or on the wrong side of the share.
    return min(share, max(low, 0.0)), max(share, min(high, 1.0))
