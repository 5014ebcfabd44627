"""The work that a run has left."""

import bisect
from dataclasses import dataclass, field


@dataclass
class NumberRanges:
    """A set of whole numbers that is small however many of them are consecutive."""

    edges: list[int] = field(default_factory=list)
    """The start and the end of each range, in turn."""

    def add(self, number: int) -> None:
        """Numbers must be added in rising order."""
        if self.edges and self.edges[-1] == number:
            self.edges[-1] += 1
        else:
            self.edges += [number, number + 1]

    def __contains__(self, number: object) -> bool:
        return isinstance(number, int) and bisect.bisect_right(self.edges, number) % 2 == 1


@dataclass
class Backlog:
    documents: int = 0
    """In the whole plan."""
    left: int = 0
    """The documents in the units that are not finished."""
    units: int = 0
    """Those that are not finished."""
    sections: dict[int, NumberRanges] = field(default_factory=dict)
    """By the number of each section that has work left, its finished units."""
