"""Measures the ink itself, for what the detector of lines does badly.

It overlooks small print, lone digits and the few lines of a nearly empty page. And it takes short
lines for level when they are askew.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from goodform.documents.ocr.models import Pixels, Quad

_PAPER_WINDOW = 31
_INK_CONTRAST = 40
_LEAST_LETTER_HEIGHT = 4
# A blot that fills more of its box is a dot or a bar.
_SOLID = 0.75
_LEAST_LETTERS_IN_A_ROW = 8
_MARGIN_LETTERS = 4
_SAMPLED_POINTS = 20_000
_ANGLES_TRIED = np.radians(np.linspace(-2.5, 2.5, 51))

Blots: TypeAlias = NDArray[Any]
"""A row of left, top, width and height for each connected piece of ink."""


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


def letters_in(ink: Pixels) -> tuple[Blots, Blots]:
    """The blots that are shaped like letters: those that stand in rows, and all the others."""
    *_, blots, _ = cv2.connectedComponentsWithStats(ink)
    _, _, widths, heights, areas = blots[1:].T
    is_letter = (heights >= _LEAST_LETTER_HEIGHT) & (widths < 4 * heights) & (heights < 5 * widths)
    letters = blots[1:, :4][is_letter & (areas < _SOLID * widths * heights)]
    # Each letter is smeared to the right, so that those of one line run together.
    smears = np.zeros_like(ink)
    for left, top, width, height in letters.tolist():
        smears[top + height // 3 : top + height, left : left + width + height] = 1
    count, rows = cv2.connectedComponents(smears)
    row_of = rows[letters[:, 1] + letters[:, 3] - 1, letters[:, 0]]
    in_a_row = np.bincount(row_of, minlength=count)[row_of] >= _LEAST_LETTERS_IN_A_ROW
    return letters[in_a_row], letters[~in_a_row]


def short_words(letters: Blots, line_height: float, ink: Pixels) -> list[Quad]:
    """Around each group of those letters that would fit a line of this height."""
    groups = np.zeros_like(ink)
    for left, top, width, height in letters.tolist():
        if 0.3 * line_height < height < 0.9 * line_height:
            margin = round(0.4 * height)
            right, bottom = left + width + margin, top + height + margin
            groups[max(top - margin, 0) : bottom, max(left - margin, 0) : right] = 1
    boxes = cv2.connectedComponentsWithStats(groups)[2][1:, :4].tolist()
    return [
        np.array([[x, y], [x + width, y], [x + width, y + height], [x, y + height]], np.float32)
        for x, y, width, height in boxes
    ]


def patches_around(letters: Blots) -> list[Patch]:
    """One for each band of the page that has some, so that what lies between is not searched."""
    if not len(letters):
        return []
    letters = letters[letters[:, 1].argsort()]
    # The margins of two patches never meet, and so no line is found in both.
    widest_gap = (2 * _MARGIN_LETTERS + 1) * letters[:, 3].max()
    cuts = np.flatnonzero(np.diff(letters[:, 1]) > widest_gap) + 1
    return [_patch_around(band) for band in np.split(letters, cuts)]


def _patch_around(letters: Blots) -> Patch:
    letter_height = float(np.median(letters[:, 3]))
    margin = round(_MARGIN_LETTERS * letter_height)
    left, top = np.maximum(letters[:, :2].min(axis=0) - margin, 0).tolist()
    right, bottom = ((letters[:, :2] + letters[:, 2:]).max(axis=0) + margin).tolist()
    return Patch(left, top, right, bottom, letter_height)


def direction_of(ink: Pixels, rough_angle: float, line_height: float) -> float:
    """The angle, near the rough one, along which the ink falls into the sharpest rows."""
    rows, columns = np.nonzero(ink)
    if not len(rows):
        return rough_angle
    count = min(len(rows), _SAMPLED_POINTS)
    chosen = np.random.default_rng(0).integers(len(rows), size=count)
    # Without the jitter, the grid of pixels would itself favour a level page.
    ys, xs = rows[chosen] + np.linspace(0, 1, count), columns[chosen]

    def sharpness(angle: float) -> int:
        levels = (ys * math.cos(angle) - xs * math.sin(angle)) / max(line_height / 8, 1)
        return int((np.bincount((levels - levels.min()).astype(int)) ** 2).sum())

    return float(max(rough_angle + _ANGLES_TRIED, key=sharpness))
