"""Cuts a line of text out of an image, and reads it as words."""

import itertools
import math
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from goodform.documents.ocr import models
from goodform.documents.ocr.models import Character, Pixels, Quad

# In heights of the line. The detector sometimes joins the cells on both sides of such a gap.
_WIDEST_SPACE = 1.6
# In heights of the other digits of its word, how far a raised digit is above their baseline.
_LEAST_RAISE = 0.3
_MOST_RAISED_DIGITS = 2


class StripWord(NamedTuple):
    text: str
    start: float
    """Like `end`, a share of the strip's width."""
    end: float
    confidence: float
    """That of its least certain character."""


@dataclass(frozen=True)
class Strip:
    """A line of text as it was read in one direction."""

    quad: Quad
    pixels: Pixels
    characters: list[Character]

    @classmethod
    def read(cls, image: Pixels, quad: Quad, quarter_turns: int = 0) -> "Strip":
        """`quarter_turns` says how far the line is turned clockwise in the image."""
        quad = np.roll(quad, -quarter_turns, axis=0)
        width, height = (max(round(side), 1) for side in sides(quad))
        corners = np.array([[0, 0], [width, 0], [width, height], [0, height]], np.float32)
        pixels = cv2.warpPerspective(
            image,
            cv2.getPerspectiveTransform(quad, corners),
            (width, height),
            flags=cv2.INTER_CUBIC,
            borderMode=cv2.BORDER_REPLICATE,
        )
        return cls(quad, pixels, models.read_strip(pixels))

    @property
    def letters(self) -> list[Character]:
        return [each for each in self.characters if not each.text.isspace()]

    @property
    def confidence(self) -> float:
        return statistics.fmean([each.confidence for each in self.letters] or [0])

    @property
    def evidence(self) -> float:
        """Roughly, how many characters were read with certainty."""
        return sum(each.confidence**4 for each in self.letters)

    @property
    def is_number(self) -> bool:
        return "".join(each.text for each in self.letters).isdecimal()

    def runs(self) -> Iterator[list[StripWord]]:
        """The words, parted where there is a wide gap."""
        letters = self.letters
        if not letters:
            return
        line_height = self.pixels.shape[0] / self.pixels.shape[1]
        steps = [after.position - before.position for before, after in itertools.pairwise(letters)]
        reach = 0.6 * min(statistics.median(steps or [line_height]), line_height)
        run: list[StripWord] = []
        for word in self._words(_WIDEST_SPACE * line_height):
            start, end = word[0].position - reach, word[-1].position + reach
            if run and start - run[-1].end + 2 * reach > _WIDEST_SPACE * line_height:
                yield run
                run = []
            text = "".join(each.text for each in word)
            confidence = min(each.confidence for each in word)
            run.append(StripWord(text, max(start, 0), min(end, 1), confidence))
        yield run

    def _words(self, widest_gap: float) -> Iterator[Sequence[Character]]:
        word: list[Character] = []
        for character in self.characters:
            is_space = character.text.isspace()
            if word and (is_space or character.position - word[-1].position > widest_gap):
                yield from self._without_raised_digits(word)
                word = []
            if not is_space:
                word.append(character)
        if word:
            yield from self._without_raised_digits(word)

    def _without_raised_digits(self, word: list[Character]) -> list[list[Character]]:
        """The model reads a footnote's mark as one more digit of the number before it."""
        digits = [index for index, each in enumerate(word) if each.text.isdecimal()]
        if len(digits) < 2 or digits[-1] != len(word) - 1:
            return [word]
        shapes = self._shapes()
        extents = {index: _nearest(shapes, word[index].position) for index in digits if shapes}
        for count in range(_MOST_RAISED_DIGITS, 0, -1):
            cut = len(word) - count
            before = [index for index in extents if index < cut]
            after = [extents.get(index) for index in range(cut, len(word))]
            if before and all(each and _is_raised(each, extents[before[-1]]) for each in after):
                return [word[:cut], word[cut:]]
        return [word]

    def _shapes(self) -> list["_Shape"]:
        """The blots of ink that are large enough to be digits."""
        gray = cv2.cvtColor(self.pixels, cv2.COLOR_BGR2GRAY)
        _, ink = cv2.threshold(gray, 0, 1, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)
        height, width = gray.shape
        _, _, blots, _ = cv2.connectedComponentsWithStats(ink if ink.mean() < 0.5 else 1 - ink)
        return [
            _Shape((left + across / 2) / width, top, top + down)
            for left, top, across, down, _ in blots[1:].tolist()
            if down > height / 5
        ]


class _Shape(NamedTuple):
    position: float
    top: int
    bottom: int


def sides(quad: Quad) -> tuple[float, float]:
    """Its width and its height."""
    return float(np.linalg.norm(quad[1] - quad[0])), float(np.linalg.norm(quad[3] - quad[0]))


def angle_of(quad: Quad) -> float:
    across, down = quad[1] - quad[0]
    return math.atan2(down, across)


def _nearest(shapes: Sequence[_Shape], position: float) -> _Shape:
    return min(shapes, key=lambda shape: abs(shape.position - position))


def _is_raised(shape: _Shape, digit: _Shape) -> bool:
    """What is left of a faded digit is high too, but it is no higher than its neighbour."""
    height = digit.bottom - digit.top
    return (
        digit.bottom - shape.bottom > _LEAST_RAISE * height and digit.top - shape.top > height / 10
    )
