"""Measures the ink of the glyphs in a PDF page's text layer."""

import ctypes
import functools
import re
import unicodedata
from typing import Any, NamedTuple

import pypdfium2.raw as raw

# How many characters on each side of one are its neighbours.
_REACH = 24
# These fonts' maps are often wrong or missing, and OCR would read them no better.
_SYMBOL_FONT = re.compile(
    rb"symbol|dings|dingbat|icon|awesome|math|mt.?extra|cm(sy|ex|mi)|ms[ab]m|barcode|micr(?!o)",
    re.IGNORECASE,
)


class Glyph(NamedTuple):
    """The character that a glyph claims to be, and its ink in ems from the baseline."""

    character: str
    bottom: float
    top: float
    width: float


def is_full_width(character: str) -> bool:
    return character.isalpha() and unicodedata.east_asian_width(character) == "W"


class Ruler:
    """Measures a text page's characters by their index, reusing the buffers that pdfium fills."""

    def __init__(self, layer: Any) -> None:
        self._handle = layer.raw
        self._count: int = layer.count_chars()
        self._matrix, self._rectangle = raw.FS_MATRIX(), raw.FS_RECTF()
        self._x, self._y = ctypes.c_double(), ctypes.c_double()
        self._edges = [ctypes.c_double() for _ in range(4)]

    def font(self, index: int) -> int:
        """The font's address, or 0 for the spaces and line breaks that pdfium adds."""
        if raw.FPDFText_IsGenerated(self._handle, index):
            return 0
        font = raw.FPDFTextObj_GetFont(raw.FPDFText_GetTextObject(self._handle, index))
        return ctypes.addressof(font.contents) if font else 0

    def is_text(self, index: int) -> bool:
        """False for a symbol font, and for a scan's hidden text, whose glyphs mean nothing."""
        item = raw.FPDFText_GetTextObject(self._handle, index)
        if raw.FPDFTextObj_GetTextRenderMode(item) == raw.FPDF_TEXTRENDERMODE_INVISIBLE:
            return False
        name = ctypes.create_string_buffer(256)
        raw.FPDFText_GetFontInfo(self._handle, index, name, len(name), None)
        return not _SYMBOL_FONT.search(name.value)

    def neighbours(self, index: int) -> list[int]:
        """The character and those around it, as far as they are in its font."""
        font = self.font(index)
        found = [index]
        before = range(index - 1, max(index - _REACH, -1), -1)
        after = range(index + 1, min(index + _REACH, self._count))
        for side in (before, after):
            for near in side:
                other = self.font(near)
                if other == font:
                    found.append(near)
                elif other:
                    break
        return sorted(found)

    def measure_all(self, indices: list[int]) -> list[Glyph]:
        """Leaves out the characters of a ligature, which share one glyph and so one origin."""
        glyphs = []
        origin = functools.cache(self._origin)
        for index in indices:
            others = [near for near in (index - 1, index + 1) if 0 <= near < self._count]
            if any(origin(near) == origin(index) for near in others):
                continue
            if glyph := self.measure(index):
                # Rounded, so that a glyph measures the same wherever it stands.
                glyphs.append(Glyph(glyph.character, *(round(size, 3) for size in glyph[1:])))
        return glyphs

    def measure(self, index: int) -> Glyph | None:
        code = raw.FPDFText_GetUnicode(self._handle, index)
        character = chr(code) if code <= 0x10FFFF else "\ufffd"
        if character in " \r\n\x02":  # The last is pdfium's mark for a hyphen that ends a line.
            return None
        raw.FPDFText_GetMatrix(self._handle, index, self._matrix)
        size, matrix = raw.FPDFText_GetFontSize(self._handle, index), self._matrix
        a, b, c, d = matrix.a * size, matrix.b * size, matrix.c * size, matrix.d * size
        # pdfium gives the upright box around a glyph's own, turned box. At about 45 degrees the
        # one can't be worked out from the other.
        divisor = abs(a * d) - abs(b * c)
        if not abs(divisor) > 0.3 * (abs(a * d) + abs(b * c)):
            return None
        raw.FPDFText_GetCharBox(self._handle, index, *self._edges)
        left, right, bottom, top = [edge.value for edge in self._edges]
        x, y = self._origin(index)
        middle = (a * ((bottom + top) / 2 - y) - b * ((left + right) / 2 - x)) / (a * d - b * c)
        height = (abs(a) * (top - bottom) - abs(b) * (right - left)) / divisor
        if code > 0xFF and is_full_width(character):
            # Such a character's ink may be thin, but it always takes a wide place.
            box = self._rectangle
            raw.FPDFText_GetLooseCharBox(self._handle, index, box)
            left, right, bottom, top = box.left, box.right, box.bottom, box.top
        width = (abs(d) * (right - left) - abs(c) * (top - bottom)) / divisor
        if height < 0.01:
            width = 0
        return Glyph(character, middle - height / 2, middle + height / 2, width)

    def _origin(self, index: int) -> tuple[float, float]:
        raw.FPDFText_GetCharOrigin(self._handle, index, self._x, self._y)
        return self._x.value, self._y.value
