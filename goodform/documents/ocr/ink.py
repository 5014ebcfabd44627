"""Measures the ink itself, for two things that the detector of lines does badly.

It overlooks small print and the few lines of a nearly empty page, and it takes short lines for
level when they are askew.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from goodform.documents.ocr.models import Pixels, Quad

_PAPER_WINDOW = 31
_INK_CONTRAST = 40
_LEAST_LETTER_HEIGHT = 4
_LEAST_LETTERS_IN_A_ROW = 8
_MARGIN_LETTERS = 4
_SAMPLED_POINTS = 20_000
_ANGLES_TRIED = np.radians(np.linspace(-2.5, 2.5, 51))


class Patch(NamedTuple):
    """A part of an image that holds print, in pixels."""

    left: int
    top: int
    right: int
    bottom: int
    letter_height: float


def ink_of(pixels: Pixels) -> Pixels:
    """A mask that is 1 where the image is darker than its surroundings."""
    gray = cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY)
    return cv2.adaptiveThreshold(
        gray, 1, cv2.ADAPTIVE_THRESH_MEAN_C, cv2.THRESH_BINARY_INV, _PAPER_WINDOW, _INK_CONTRAST
    )


def mask_of(quads: Sequence[Quad], ink: Pixels) -> Pixels:
    """A mask that is 1 within these lines."""
    mask = np.zeros_like(ink)
    for quad in quads:
        cv2.fillConvexPoly(mask, quad.round().astype(np.int32), (1,))
    return mask


def print_in(ink: Pixels) -> Patch | None:
    """Around all the rows of blots that are shaped like letters."""
    blots = cv2.connectedComponentsWithStats(ink)[2][1:, :4]
    widths, heights = blots[:, 2], blots[:, 3]
    is_letter = (heights >= _LEAST_LETTER_HEIGHT) & (widths < 4 * heights) & (heights < 4 * widths)
    letters = blots[is_letter]
    # Each letter is smeared to the right, so that those of one line run together.
    smears = np.zeros_like(ink)
    for left, top, width, height in letters.tolist():
        smears[top + height // 3 : top + height, left : left + width + height] = 1
    count, rows = cv2.connectedComponents(smears)
    row_of = rows[letters[:, 1] + letters[:, 3] - 1, letters[:, 0]]
    letters = letters[np.bincount(row_of, minlength=count)[row_of] >= _LEAST_LETTERS_IN_A_ROW]
    if not len(letters):
        return None
    letter_height = float(np.median(letters[:, 3]))
    margin = round(_MARGIN_LETTERS * letter_height)
    left, top = np.maximum(letters[:, :2].min(axis=0) - margin, 0).tolist()
    right, bottom = ((letters[:, :2] + letters[:, 2:]).max(axis=0) + margin).tolist()
    return Patch(left, top, right, bottom, letter_height)


def direction_of(ink: Pixels, rough_angle: float, line_height: float) -> float:
    """The angle, near the rough one, along which the ink falls into the sharpest rows."""
    ys, xs = np.nonzero(ink)
    if not len(ys):
        return rough_angle
    chosen = np.random.default_rng(0).integers(len(ys), size=_SAMPLED_POINTS)
    # Without the jitter, the grid of pixels would itself favour a level page.
    ys, xs = ys[chosen] + np.linspace(0, 1, _SAMPLED_POINTS), xs[chosen]

    def sharpness(angle: float) -> int:
        levels = (ys * math.cos(angle) - xs * math.sin(angle)) / max(line_height / 8, 1)
        return int((np.bincount((levels - levels.min()).astype(int)) ** 2).sum())

    return float(max(rough_angle + _ANGLES_TRIED, key=sharpness))
