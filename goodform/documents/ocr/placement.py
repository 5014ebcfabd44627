"""Places the words of a line in the image as it was given, before it was turned to be read."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from goodform.documents.layout import DrawnWord
from goodform.documents.ocr.lines import OcrLine, Point
from goodform.documents.ocr.models import Quad
from goodform.documents.ocr.strips import StripWord, angle_of
from goodform.documents.page import Box

_BASELINE = 0.8
_MOST_LEVELLING = math.radians(5)


@dataclass(frozen=True)
class Placement:
    """The size is that of the upright image, in pixels."""

    width: int
    height: int
    quarter_turns: int
    """How far the text is turned clockwise in the image as it was given."""
    direction: float
    """Of the text in the upright image."""

    def line(self, quad: Quad, words: Sequence[StripWord]) -> OcrLine:
        drawn = (
            DrawnWord(word.text, self._box(quad, word.start, word.end), round(word.confidence, 3))
            for word in words
        )
        level = self._levelled(quad)
        start, end = words[0].start, words[-1].end
        return OcrLine(
            tuple(drawn),
            self._point(level, start, _BASELINE),
            self._point(level, end, _BASELINE),
            self._point(level, start, 0),
        )

    def _levelled(self, quad: Quad) -> Quad:
        """Turned about its middle to the direction of the page, which is known more exactly."""
        angle = self.direction - angle_of(quad)
        if abs(angle) > _MOST_LEVELLING:
            return quad
        cos, sin = math.cos(angle), math.sin(angle)
        middle = quad.mean(axis=0)
        levelled: Quad = middle + (quad - middle) @ np.array([[cos, sin], [-sin, cos]])
        return levelled

    def _box(self, quad: Quad, start: float, end: float) -> Box:
        corners = [self._point(quad, along, down) for along in (start, end) for down in (0, 1)]
        xs, ys = np.clip(corners, 0, 1).T.tolist()
        return Box(min(xs), min(ys), max(xs), max(ys))

    def _point(self, quad: Quad, along: float, down: float) -> Point:
        top_left, top_right, bottom_right, bottom_left = quad
        top = top_left + along * (top_right - top_left)
        bottom = bottom_left + along * (bottom_right - bottom_left)
        x, y = ((top + down * (bottom - top)) / (self.width, self.height)).tolist()
        for _ in range(self.quarter_turns):
            x, y = 1 - y, x
        return Point(x, y)
