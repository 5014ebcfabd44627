"""Reads all the text in an image, whichever way up it is. Import it only in a child process."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image

from goodform.documents.layout import DrawnWord
from goodform.documents.ocr import models
from goodform.documents.ocr.lines import ImageText, OcrLine, Point
from goodform.documents.ocr.models import Pixels, Quad
from goodform.documents.ocr.strips import Strip, sides
from goodform.documents.page import Box

# Lines are looked for in a small copy of the image, and again in a larger one if they are thin.
_FIRST_LOOK_PIXELS = 800_000
_CLOSEST_LOOK_PIXELS = 6_000_000
_MOST_ENLARGEMENT = 2
_THINNEST_LINE = 13
_WANTED_LINE = 18

_SAMPLED_LINES = 4
_SURE = 0.9
_LEGIBLE = 0.6
_MOST_ILLEGIBLE = 0.25
_LEAST_ILLEGIBLE_LENGTH = 12
"""In heights of a line, so that a logo or a signature does not make its page illegible."""
_BASELINE = 0.8


def recognise(image: Image.Image) -> ImageText:
    """`image` is in RGB. Boxes are in shares of it as it is given, however its text is turned."""
    pixels = np.ascontiguousarray(np.asarray(image)[:, :, ::-1])
    scale = min(_scale_for(pixels, _FIRST_LOOK_PIXELS), _MOST_ENLARGEMENT)
    quads = models.find_lines(pixels, scale)
    turns = _quarter_turns(pixels, quads)
    closer = _closer_scale(pixels, quads, scale)
    if turns or closer > scale:
        pixels = np.ascontiguousarray(np.rot90(pixels, turns))
        quads = models.find_lines(pixels, closer)
    strips = [_best_reading(pixels, quad) for quad in quads]
    legible = [strip for strip in strips if strip.confidence >= _LEGIBLE]
    lines = [line for strip in legible for line in _lines(strip, pixels, turns)]
    return ImageText(tuple(lines), _is_legible(strips))


def _scale_for(pixels: Pixels, area: int) -> float:
    return math.sqrt(area / (pixels.shape[0] * pixels.shape[1]))


def _closer_scale(pixels: Pixels, quads: Sequence[Quad], scale: float) -> float:
    """The scale that the small print needs. Where nothing was found, it may all be too small."""
    thin = np.percentile([min(sides(quad)) for quad in quads], 15) * scale if quads else 9
    if thin >= _THINNEST_LINE:
        return scale
    closest = min(_scale_for(pixels, _CLOSEST_LOOK_PIXELS), _MOST_ENLARGEMENT)
    return min(float(scale * _WANTED_LINE / thin), closest)


def _quarter_turns(pixels: Pixels, quads: Sequence[Quad]) -> int:
    """How far most of the text is turned clockwise."""
    lying = [quad for quad in quads if not _is_standing(quad)]
    standing = [quad for quad in quads if _is_standing(quad)]
    is_sideways = sum(map(_length, standing)) > sum(map(_length, lying))
    by_length = sorted(standing if is_sideways else lying, key=_length)
    # Lines of middling length say as much as the longest, and are read sooner.
    sample = by_length[len(by_length) // 2 :][:_SAMPLED_LINES]
    first, opposite = (1, 3) if is_sideways else (0, 2)
    strips = [Strip.read(pixels, quad, first) for quad in sample]
    evidence = sum(strip.evidence for strip in strips)
    if all(strip.confidence > 0.98 for strip in strips):
        return first
    flipped = sum(Strip.read(pixels, quad, opposite).evidence for quad in sample)
    return opposite if flipped > evidence else first


def _best_reading(pixels: Pixels, quad: Quad) -> Strip:
    """A line may run another way than its page, as a stamp or a narrow column's header does."""
    upright = Strip.read(pixels, quad)
    if _is_standing(quad):
        others = [Strip.read(pixels, quad, turns) for turns in (1, 3)]
    elif upright.confidence < _SURE and _length(quad) > 3:
        others = [Strip.read(pixels, quad, 2)]
    else:
        return upright
    best = max(others, key=lambda strip: strip.evidence)
    # A lone digit is taller than it is wide, and reads as some other character in any direction.
    is_better = best.confidence >= _SURE and best.evidence > 1.2 * upright.evidence + 1
    return best if is_better else upright


def _is_standing(quad: Quad) -> bool:
    width, height = sides(quad)
    return height > 1.5 * width


def _length(quad: Quad) -> float:
    """In heights of the line."""
    return max(sides(quad)) / max(min(sides(quad)), 1)


def _is_legible(strips: Sequence[Strip]) -> bool:
    lengths = [_length(strip.quad) for strip in strips]
    illegible = sum(
        length
        for strip, length in zip(strips, lengths, strict=True)
        # Printed text has about two characters for each height of its line.
        if strip.confidence < _LEGIBLE or strip.evidence < length / 2
    )
    return illegible < max(_MOST_ILLEGIBLE * sum(lengths), _LEAST_ILLEGIBLE_LENGTH)


def _lines(strip: Strip, pixels: Pixels, turns: int) -> Iterator[OcrLine]:
    """`pixels` have been turned back by `turns`, and the lines are placed as before that."""
    top_left, top_right, bottom_right, bottom_left = strip.quad / pixels.shape[1::-1]

    def point(along: float, down: float) -> Point:
        top = top_left + along * (top_right - top_left)
        bottom = bottom_left + along * (bottom_right - bottom_left)
        x, y = np.clip(top + down * (bottom - top), 0, 1).tolist()
        for _ in range(turns):
            x, y = 1 - y, x
        return Point(x, y)

    def box(start: float, end: float) -> Box:
        xs, ys = zip(point(start, 0), point(start, 1), point(end, 0), point(end, 1), strict=True)
        return Box(min(xs), min(ys), max(xs), max(ys))

    for run in strip.runs():
        words = (
            DrawnWord(word.text, box(word.start, word.end), round(word.confidence, 3))
            for word in run
        )
        start, end = run[0].start, run[-1].end
        yield OcrLine(tuple(words), point(start, _BASELINE), point(end, _BASELINE), point(start, 0))
