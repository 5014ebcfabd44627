"""Finds the strips of white space that run down between text."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from goodform.documents.layout.lines import Line

_NARROWEST = 0.6
# No page has more columns of text, and following more would take quadratic time.
_MOST_OPEN = 24


class Gutter(NamedTuple):
    left: float
    right: float
    start: int
    """The index of its first line."""
    stop: int

    @property
    def width(self) -> float:
        return self.right - self.left


def gutters_in(lines: Sequence[Line], band: range) -> Iterator[Gutter]:
    """Each strip that has text on both sides, from where it opens to where a cell closes it."""
    strips: list[Gutter] = []
    for index in band:
        spaces = _spaces(lines[index])
        narrowest = _NARROWEST * lines[index].height
        # By its edges, the line from which each strip is open.
        starts = dict.fromkeys(spaces, index)
        closed = []
        for strip in strips:
            parts = _parts(strip, spaces, narrowest)
            for part in parts:
                starts[part] = min(starts.get(part, index), strip.start)
            if not parts:
                closed.append(strip)
        yield from _longest(closed, strips)
        strips = [Gutter(*edges, start, index + 1) for edges, start in starts.items()]
        strips.sort(key=lambda strip: (strip.start, -strip.width))
        del strips[_MOST_OPEN:]
    yield from _longest(strips, strips)


def _longest(closed: list[Gutter], strips: list[Gutter]) -> Iterator[Gutter]:
    """Leaves out the margins, and any strip that is only the wider lower end of another."""
    for strip in closed:
        if math.isfinite(strip.width) and not any(
            other.start < strip.start and strip.left <= other.left and other.right <= strip.right
            for other in strips
        ):
            yield strip


def extended(gutter: Gutter, lines: Sequence[Line], band: range) -> Gutter | None:
    """The gutter, run on through the band next to it. None if a cell is in its way."""
    for index in band:
        parts = _parts(gutter, _spaces(lines[index]), _NARROWEST * lines[index].height)
        if len(parts) != 1:
            return None
        gutter = Gutter(*parts[0], min(gutter.start, index), max(gutter.stop, index + 1))
    return gutter


def _spaces(line: Line) -> list[tuple[float, float]]:
    """The white space between its cells, and in both margins."""
    lefts = itertools.accumulate((cell.right for cell in line.cells), max, initial=-math.inf)
    rights = [cell.left for cell in line.cells] + [math.inf]
    narrowest = _NARROWEST * line.height
    spaces = zip(lefts, rights, strict=True)
    return [(left, right) for left, right in spaces if right - left > narrowest]


def _parts(
    strip: Gutter, spaces: list[tuple[float, float]], narrowest: float
) -> list[tuple[float, float]]:
    shared = [
        (max(left, strip.left), min(right, strip.right))
        for left, right in spaces
        if left < strip.right and right > strip.left
    ]
    return [(left, right) for left, right in shared if right - left > narrowest]
