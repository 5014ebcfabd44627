"""Keeps the values of labels few, whatever callers send."""

import bisect
import itertools
from typing import TypeAlias

OTHER = "other"
MAX_ORIGINS = 200

Origin: TypeAlias = tuple[str, str, str, str]
"""The model, contract, contract version and route."""


class LengthBuckets:
    """Names a count of tokens by its range, such as `513-2048`."""

    def __init__(self, *bounds: int) -> None:
        self._bounds = bounds
        ranges = (f"{low + 1}-{high}" for low, high in itertools.pairwise((-1, *bounds)))
        self.names = (*ranges, f"{bounds[-1] + 1}+")

    def of(self, tokens: int) -> str:
        return self.names[bisect.bisect_left(self._bounds, tokens)]


INPUT_LENGTHS = LengthBuckets(512, 2048, 8192)
OUTPUT_LENGTHS = LengthBuckets(64, 512)


class OriginLimit:
    """Counts new origins as `other` once there are too many, in case a caller's text gets in."""

    def __init__(self) -> None:
        self._known: set[Origin] = set()

    def admit(self, origin: Origin) -> Origin:
        if origin not in self._known:
            if len(self._known) >= MAX_ORIGINS:
                return OTHER, OTHER, OTHER, OTHER
            self._known.add(origin)
        return origin
