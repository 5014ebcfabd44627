"""Gathers the characters of a PDF page's text layer into words and runs, with their boxes."""

import ctypes
import math
from collections import Counter
from dataclasses import dataclass
from typing import Any

import pypdfium2.raw as raw  # type: ignore[import-untyped, unused-ignore]

from goodform.documents.layout import DrawnWord, TextRun
from goodform.documents.page import Box

_DIRECTIONS = 24
_SAMPLED_CHARACTERS = 200
# As a share of the text's height. A wider gap begins a new run.
_WIDEST_SPACE = 0.9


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
        box = Box(
            _clamped((left - self.left) / width),
            _clamped((self.top - top) / height),
            _clamped((right - self.left) / width),
            _clamped((self.top - bottom) / height),
        )
        for _ in range(self.rotation // 90):
            box = Box(1 - box.bottom, box.left, 1 - box.top, box.right)
        return box


@dataclass(slots=True)
class _OpenWord:
    """A word while its characters are read, in the page's own coordinates."""

    text: str = ""
    left: float = math.inf
    bottom: float = math.inf
    right: float = -math.inf
    top: float = -math.inf

    def add(self, character: str, rectangle: Any) -> None:
        self.text += character
        self.left = min(self.left, rectangle.left)
        self.bottom = min(self.bottom, rectangle.bottom)
        self.right = max(self.right, rectangle.right)
        self.top = max(self.top, rectangle.top)

    def closed(self, frame: PageFrame) -> DrawnWord:
        text = self.text
        if not text.isascii():
            # Characters beyond the basic plane come in halves.
            text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        return DrawnWord(text, frame.box(self.left, self.bottom, self.right, self.top))


def read_words(layer: Any, frame: PageFrame) -> tuple[list[TextRun], list[DrawnWord]]:
    """The runs in the page's main direction, and the other words, such as a watermark's."""
    handle, count = layer.raw, layer.count_chars()
    matrix, rectangle = raw.FS_MATRIX(), raw.FS_RECTF()
    x, y = ctypes.c_double(), ctypes.c_double()
    main = _main_direction(handle, count)
    angle = main * math.pi / (_DIRECTIONS / 2)
    cos, sin = math.cos(angle), math.sin(angle)
    runs: list[tuple[TextRun, list[_OpenWord]]] = []
    slanted: list[_OpenWord] = []
    follows_a_space = False
    for index in range(count):
        character = _character(raw.FPDFText_GetUnicode(handle, index))
        if character.isspace():
            follows_a_space = True
            continue
        raw.FPDFText_GetLooseCharBox(handle, index, rectangle)
        if _direction(handle, index, matrix) == main:
            raw.FPDFText_GetCharOrigin(handle, index, x, y)
            left, right, height = _extent(rectangle, cos, sin)
            baseline = y.value * cos - x.value * sin
            if not (runs and _continues(runs[-1][0], left, right, baseline, height)):
                runs.append((TextRun([], left, right, baseline, height), []))
            run, words = runs[-1]
            run.left, run.right = min(run.left, left), max(run.right, right)
        else:
            words = slanted
        if follows_a_space or not words:
            words.append(_OpenWord())
        words[-1].add(character, rectangle)
        follows_a_space = False
    for run, words in runs:
        run.words = [word.closed(frame) for word in words]
    return [run for run, _ in runs], [word.closed(frame) for word in slanted]


def text_angle(layer: Any) -> float:
    """The page's main direction, in radians anticlockwise, by which runs' measures are turned."""
    return _main_direction(layer.raw, layer.count_chars()) * math.tau / _DIRECTIONS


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
    degrees = math.degrees(math.atan2(matrix.b, matrix.a))
    return round(degrees / (360 / _DIRECTIONS)) % _DIRECTIONS


def _extent(rectangle: Any, cos: float, sin: float) -> tuple[float, float, float]:
    """A character's two ends along the text's direction, and its height across it."""
    left, bottom, right, top = rectangle.left, rectangle.bottom, rectangle.right, rectangle.top
    start, end = sorted((left * cos + top * sin, right * cos + bottom * sin))
    return start, end, abs((top - bottom) * cos) + abs((right - left) * sin)


def _continues(run: TextRun, left: float, right: float, baseline: float, height: float) -> bool:
    height = max(height, run.height)
    gap = max(left - run.right, run.left - right)
    return abs(baseline - run.baseline) <= height / 2 and gap <= _WIDEST_SPACE * height


def _character(code: int) -> str:
    if code in (2, 0xFFFE):
        # pdfium's mark for a hyphen at the end of a line.
        return "-"
    return chr(code) if 32 <= code <= 0x10FFFF or code in (9, 10, 13) else "\ufffd"


def _clamped(share: float) -> float:
    return min(max(share, 0.0), 1.0)
