"""Measures the characters of a PDF page's text layer, and gives them as words and runs."""

import ctypes
import itertools
import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pypdfium2.raw as raw

from goodform.documents.layout import DrawnWord, TextRun, bidi
from goodform.documents.layout.glyphs import Edges, Glyphs, union
from goodform.documents.layout.words import runs_of, words_of
from goodform.documents.page import Box

_DIRECTIONS = 24
_SAMPLED_CHARACTERS = 200
# Calls to pdfium take most of the time, so these are measured by their two ends alone.
_MEASURED_TOGETHER = re.compile(r"[A-Za-z]+|[0-9]+|\S")
_ONE_BY_ONE = re.compile(r"\S")
# The characters of one font and size have the same top and bottom, to within this many points.
_LEVEL = 0.05


@dataclass(frozen=True)
class PageFrame:
    """The visible part of a page in its own coordinates, and how far it is turned clockwise."""

    left: float
    bottom: float
    right: float
    top: float
    rotation: int

    def box(self, left: float, bottom: float, right: float, top: float) -> Box:
        width = (self.right - self.left) or 1
        height = (self.top - self.bottom) or 1
        shares = (
            (left - self.left) / width,
            (self.top - top) / height,
            (right - self.left) / width,
            (self.top - bottom) / height,
        )
        is_on_page = min(shares) >= 0 and max(shares) <= 1
        box = Box(*shares) if is_on_page else Box(*map(_clamped, shares))
        for _ in range(self.rotation // 90):
            box = Box(1 - box.bottom, box.left, 1 - box.top, box.right)
        return box


def read_words(layer: Any, frame: PageFrame) -> tuple[list[TextRun], list[DrawnWord]]:
    """The runs in the page's main direction, and the other words, such as a watermark's."""
    handle, count = layer.raw, layer.count_chars()
    matrix, x, y = raw.FS_MATRIX(), ctypes.c_double(), ctypes.c_double()
    main = _main_direction(handle, count)
    angle = main * math.tau / _DIRECTIONS
    cos, sin = math.cos(angle), math.sin(angle)
    codes = list(map(raw.FPDFText_GetUnicode, itertools.repeat(handle), range(count)))
    characters = {code: _character(code) for code in set(codes)}
    text = "".join(map(characters.__getitem__, codes))
    upright: list[Glyphs] = []
    slanted: list[Glyphs] = []
    full_heights: dict[float, float] = {}
    for start, stop, edges in _stretches(handle, text):
        piece, follows_a_space = text[start:stop], text[start - 1].isspace()
        if _direction(handle, start, matrix) != main:
            slanted.append(Glyphs(piece, follows_a_space, edges))
            continue
        raw.FPDFText_GetCharOrigin(handle, start, x, y)
        left, right, height = _extent(edges, cos, sin)
        if height not in full_heights:
            full_heights[height] = _full_height(handle, start, matrix, height)
        height = full_heights[height]
        baseline = y.value * cos - x.value * sin
        upright.append(Glyphs(piece, follows_a_space, edges, left, right, baseline, height))
    return runs_of(upright, frame.box), words_of(slanted, frame.box)


def text_angle(layer: Any) -> float:
    """The page's main direction, in radians anticlockwise, by which runs' measures are turned."""
    return _main_direction(layer.raw, layer.count_chars()) * math.tau / _DIRECTIONS


def _stretches(handle: Any, text: str) -> Iterator[tuple[int, int, Edges]]:
    """The start, stop and edges of each character, or of several that stand level in a row."""
    rectangle = raw.FS_RECTF()

    def edges_at(index: int) -> Edges:
        raw.FPDFText_GetLooseCharBox(handle, index, rectangle)
        return rectangle.left, rectangle.bottom, rectangle.right, rectangle.top

    pattern = _ONE_BY_ONE if bidi.has_right_to_left(text) else _MEASURED_TOGETHER
    for found in pattern.finditer(text):
        start, stop = found.span()
        first = edges_at(start)
        if stop - start == 1:
            yield start, stop, first
        elif _are_in_a_row(first, last := edges_at(stop - 1), stop - start):
            yield start, stop, union(first, last)
        else:
            yield from ((index, index + 1, edges_at(index)) for index in range(start, stop))


def _are_in_a_row(first: Edges, last: Edges, count: int) -> bool:
    """Whether these can be the two ends of so many upright characters."""
    left, bottom, _, top = first
    is_level = abs(last[1] - bottom) < _LEVEL and abs(last[3] - top) < _LEVEL
    return is_level and 0 < last[0] - left < (count - 1) * (top - bottom)


def _main_direction(handle: Any, count: int) -> int:
    matrix = raw.FS_MATRIX()
    sampled = Counter(
        _direction(handle, index, matrix)
        for index in range(0, count, 1 + count // _SAMPLED_CHARACTERS)
        if not raw.FPDFText_IsGenerated(handle, index)
    )
    return max(sampled, key=sampled.__getitem__, default=0)


def _direction(handle: Any, index: int, matrix: Any) -> int:
    """In steps of 15 degrees. `matrix` is scratch space."""
    raw.FPDFText_GetMatrix(handle, index, matrix)
    if matrix.b == 0 and matrix.a > 0:
        return 0
    degrees = math.degrees(math.atan2(matrix.b, matrix.a))
    return round(degrees / (360 / _DIRECTIONS)) % _DIRECTIONS


def _extent(edges: Edges, cos: float, sin: float) -> tuple[float, float, float]:
    """The two ends along the text's direction, and the height across it."""
    left, bottom, right, top = edges
    if cos == 1:
        return left, right, top - bottom
    start, end = sorted((left * cos + top * sin, right * cos + bottom * sin))
    return start, end, abs((top - bottom) * cos) + abs((right - left) * sin)


def _full_height(handle: Any, index: int, matrix: Any, height: float) -> float:
    """If a font states no ascent and descent, its boxes are only as high as its letters."""
    size: float = raw.FPDFText_GetFontSize(handle, index) * math.hypot(matrix.c, matrix.d)
    # The size of a Type 3 font may be in any unit.
    return size if height < size < 2 * height else height


def _character(code: int) -> str:
    if code in (2, 0xFFFE):
        # pdfium's mark for a hyphen at the end of a line.
        return "-"
    return chr(code) if 32 <= code <= 0x10FFFF or code in (9, 10, 13) else "\ufffd"


def _clamped(share: float) -> float:
    return min(max(share, 0.0), 1.0)
