"""The lines of text that OCR found in an image. They hold no pixels, and can be saved."""

import math
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from goodform.documents.layout import DrawnWord, TextRun
from goodform.documents.page import Box

# A line that is further from the page's direction is set apart, like a note up the margin.
_MOST_SLANT = math.radians(25)
_MOST_SKEW = math.radians(1)
_PLACES = 5


class Point(NamedTuple):
    """In shares of the image, from its top left."""

    x: float
    y: float

    def moved(self, old: Box, new: Box) -> "Point":
        """By as much as lies between the middles of two boxes."""
        return Point(
            self.x + (new.left + new.right - old.left - old.right) / 2,
            self.y + (new.top + new.bottom - old.top - old.bottom) / 2,
        )


@dataclass(frozen=True)
class OcrLine:
    """Words that follow one another closely. `start` and `end` lie on their baseline."""

    words: tuple[DrawnWord, ...]
    start: Point
    end: Point
    top: Point
    """The top of the line, above `start`."""

    def with_only(self, words: tuple[DrawnWord, ...]) -> "OcrLine":
        """Shortened to some of its words."""
        first, last = self.words[0].box, self.words[-1].box
        start, top = (point.moved(first, words[0].box) for point in (self.start, self.top))
        end = self.end.moved(last, words[-1].box)
        return OcrLine(words, start, end, top)


@dataclass(frozen=True)
class ImageText:
    lines: tuple[OcrLine, ...] = ()
    is_legible: bool = True
    """False if much of what looks like text could not be read, as in an unknown script."""

    def placed_in(self, region: Box) -> "ImageText":
        """In shares of the page, given the image's place on it."""

        def point(x: float, y: float) -> Point:
            return Point(
                round(region.left + x * (region.right - region.left), _PLACES),
                round(region.top + y * (region.bottom - region.top), _PLACES),
            )

        def word(found: DrawnWord) -> DrawnWord:
            return replace(found, box=Box(*point(*found.box[:2]), *point(*found.box[2:])))

        lines = (
            OcrLine(
                tuple(map(word, line.words)), point(*line.start), point(*line.end), point(*line.top)
            )
            for line in self.lines
        )
        return replace(self, lines=tuple(lines))


@dataclass(frozen=True)
class TextAxes:
    """Measures a point of a page along the direction of its text, and across it."""

    along: tuple[float, float, float]
    """The factors of x and y, and a constant."""
    across: tuple[float, float, float]
    """The same. It grows towards the top of the text."""

    @classmethod
    def fitted_to(cls, lines: Sequence[OcrLine], size: tuple[float, float]) -> "TextAxes":
        """Follows most of the text, so a page that is turned or askew is laid out as if upright."""
        width, height = size
        angles = [
            math.atan2((line.end.y - line.start.y) * height, (line.end.x - line.start.x) * width)
            for line in lines
            for word in line.words
            for _ in word.text
        ] or [0.0]
        # A median needs an order, so the circle is cut opposite the mean direction.
        mean = math.atan2(sum(map(math.sin, angles)), sum(map(math.cos, angles)))
        angle = mean + statistics.median(math.remainder(each - mean, math.tau) for each in angles)
        cos, sin = math.cos(angle), math.sin(angle)
        return cls((width * cos, height * sin, 0), (width * sin, -height * cos, 0))

    @classmethod
    def through(cls, measure: Callable[[float, float], tuple[float, float]]) -> "TextAxes":
        """The axes of a linear function of x and y."""
        origin, right, down = measure(0, 0), measure(1, 0), measure(0, 1)
        along, across = ((right[n] - origin[n], down[n] - origin[n], origin[n]) for n in (0, 1))
        return cls(along, across)

    def is_parallel_to(self, other: "TextAxes") -> bool:
        first, second = (math.atan2(axes.along[1], axes.along[0]) for axes in (self, other))
        return abs(math.remainder(first - second, math.tau)) < _MOST_SKEW

    def measure(self, point: Point) -> tuple[float, float]:
        along, across = self.along, self.across
        return (
            along[0] * point.x + along[1] * point.y + along[2],
            across[0] * point.x + across[1] * point.y + across[2],
        )


def to_runs(lines: Sequence[OcrLine], axes: TextAxes) -> tuple[list[TextRun], list[DrawnWord]]:
    """The runs in the page's direction, from top to bottom, and the words of all other lines."""
    runs: list[TextRun] = []
    slanted: list[DrawnWord] = []
    for line in lines:
        left, left_level = axes.measure(line.start)
        right, right_level = axes.measure(line.end)
        if abs(math.atan2(right_level - left_level, right - left)) > _MOST_SLANT:
            slanted += line.words
            continue
        height = axes.measure(line.top)[1] - left_level
        runs.append(TextRun(list(line.words), left, right, (left_level + right_level) / 2, height))
    runs.sort(key=lambda run: -run.baseline)
    return runs, slanted
