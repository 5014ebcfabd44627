"""Tells when a PDF page's text layer is not what the page shows.

A font draws glyphs, and a separate map says which character each one is. When the map is wrong,
the glyphs' shapes give it away in any language: a "p" has no tail, an "m" is thin, a full stop is
as tall as a capital. We probe a sample of the page's glyphs, measure the text around each one that
doesn't fit its character, and judge every font by itself.
"""

import ctypes
import functools
import itertools
import math
import re
import statistics
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import pypdfium2.raw as raw

_PROBE_STEP = 48
_FEWEST_PROBES = 12
# How many characters are measured on each side of a probe that doesn't fit, and at most in a font.
_REACH = 24
_GLYPHS_PER_FONT = 240
# A font is broken if this many of its characters, and this share of them, don't fit their glyphs.
_FEWEST_MISFITS = 3
_MISFIT_SHARE = 0.18
_HANDWRITING_MISFIT_SHARE = 0.5
# Heights of a capital in ems, the usual one first. A font is judged by the one that suits it best.
_CAP_HEIGHTS = (0.7, 0.66, 0.74, 0.62, 0.78, 0.58, 0.82, 0.54, 0.5)
# These fonts' maps are often wrong or missing, and OCR would read them no better.
_SYMBOL_FONT = re.compile(
    rb"symbol|dings|dingbat|icon|awesome|math|mt.?extra|cm(sy|ex|mi)|ms[ab]m|barcode|micr(?!o)",
    re.IGNORECASE,
)

_UNMAPPED_RUN = re.compile("[\x00-\x08\x0e-\x1f\ue000-\uf8ff\ufffd]{3,}")
# How a font draws small letters. Small capitals count as capitals.
_Style = Literal["ordinary", "capitals", "either"]


class _Glyph(NamedTuple):
    """The character that a glyph claims to be, and its ink in ems from the baseline."""

    character: str
    bottom: float
    top: float
    width: float


@dataclass(frozen=True)
class _Shape:
    """The least and most that a character measures in an ordinary font, in capitals' heights."""

    bottom: tuple[float, float] = (-0.1, 0.1)
    top: tuple[float, float] = (0.88, 1.2)
    width: tuple[float, float] = (0.3, 1.5)

    def allows(self, glyph: _Glyph, cap_height: float) -> bool:
        return (
            self.top[0] <= glyph.top / cap_height <= self.top[1]
            and self.bottom[0] <= glyph.bottom / cap_height <= self.bottom[1]
            and self.width[0] <= glyph.width / cap_height <= self.width[1]
        )


_ANY = (-math.inf, math.inf)
_DESCENDS = (-0.55, -0.1)
_MAY_DESCEND = (-0.55, 0.1)
_X_HEIGHT = (0.54, 0.87)
_SHORT_OR_TALL = (0.54, 1.2)
# ruff: noqa: RUF001
_SHAPE_GROUPS = {
    "ABCDEFGHKLNOPRSTUVXYZbdhk&%#?£€¥": _Shape(),
    "MW": _Shape(width=(0.65, 2)),
    "I!": _Shape(width=(0, 0.8)),
    "JQf$": _Shape(bottom=_MAY_DESCEND, width=(0.15, 1.7)),
    "acenorsuvxz": _Shape(top=_X_HEIGHT, width=(0.25, 1.05)),
    "mw": _Shape(top=_X_HEIGHT, width=(0.62, 1.6)),
    "gpqy": _Shape(_DESCENDS, (0.54, 0.92), (0.35, 1.15)),
    "il": _Shape(top=(0.82, 1.2), width=(0, 0.8)),
    "j": _Shape(_DESCENDS, (0.82, 1.2), (0, 0.8)),
    "t": _Shape(top=(0.7, 1.15), width=(0.2, 0.85)),
    # Old-style figures are short, or hang below the line.
    "012": _Shape(top=_SHORT_OR_TALL, width=(0.1, 1)),
    "34579": _Shape(_MAY_DESCEND, _SHORT_OR_TALL, (0.3, 1)),
    "68": _Shape(width=(0.3, 1)),
    ".": _Shape((-0.1, 0.2), (0.05, 0.48), (0, 0.45)),
    ",": _Shape((-0.45, 0.01), (0.05, 0.55), (0, 0.5)),
    ":;": _Shape((-0.45, 0.25), (0.45, 0.95), (0, 0.55)),
    "-": _Shape((0.15, 0.6), (0.25, 0.7), (0, 1.1)),
    "_": _Shape((-0.5, 0.05), (-0.4, 0.15), _ANY),
    "'\"`^*": _Shape((0.12, 1), (0.6, 1.3), (0, 0.95)),
    "+<=>~": _Shape((-0.1, 0.6), (0.4, 1.05), (0.3, 1.1)),
    "()[]{}|": _Shape((-0.55, -0.03), (0.85, 1.3), (0, 0.7)),
    "/\\": _Shape(_MAY_DESCEND, (0.85, 1.3), (0.15, 1)),
    # Cyrillic and Greek.
    "АБВГЕЖЗИКЛМНОПРСТУФХЧШЪЫЬЭЮЯбΑΒΓΔΕΖΗΘΚΛΜΝΞΟΠΡΣΤΥΦΧΨΩδθλÆØÐÞð": _Shape(width=(0.3, 2)),
    "авгежзиклмнопстхчшъыьэюяαεικνοπστυωæ": _Shape(top=_X_HEIGHT, width=(0.1, 1.7)),
    "руцщγημρςχ": _Shape((-0.55, -0.08), _X_HEIGHT, (0.3, 1.7)),
    "ДЦЩфβζξþ": _Shape((-0.55, -0.08), width=(0.3, 2)),
    # Hebrew.
    "אבגדהחטכםמסעפצרשת": _Shape((-0.25, 0.1), (0.65, 1.05)),
    "ךןףץק": _Shape(_DESCENDS, (0.65, 1.05), (0, 1.5)),
    "י": _Shape((0.15, 0.7), (0.65, 1.05), (0, 0.7)),
    # Most Arabic letters change shape with their neighbours. These keep something in every form.
    "اأإآ": _Shape(_ANY, (0.7, 1.7), (0, 0.65)),
    "رزوؤ": _Shape((-0.8, -0.08), _ANY),
    "سشصض": _Shape(_ANY, _ANY, (0.7, 2.5)),
}
_SHAPES = {character: shape for group, shape in _SHAPE_GROUPS.items() for character in group}


def is_nonsense(layer: Any, text: str) -> bool:
    """`layer` is pdfium's text page, and `text` is what was read from it."""
    if len(text) > 80 and 2 * text.count("\ufffd") > len(text):
        return True
    return any(_is_broken(passages) for passages in _suspect_passages(layer))


def _suspect_passages(layer: Any) -> list[list[list[_Glyph]]]:
    """For each font, the glyphs around the probes that don't fit their characters."""
    ruler = _Ruler(layer)
    passages: dict[int, list[list[_Glyph]]] = defaultdict(list)
    measured: set[int] = set()
    spent: Counter[int] = Counter()
    for index in _probes(layer):
        if index in measured:
            continue
        glyph = ruler.measure(index)
        if glyph is None or not _is_suspect(glyph):
            continue
        font = ruler.font(index)
        if not font or spent[font] >= _GLYPHS_PER_FONT or not ruler.is_text(index):
            continue
        indices = [near for near in ruler.neighbours(index) if near not in measured]
        measured.update(indices)
        spent[font] += len(indices)
        passage = ruler.measure_all(indices)
        # Bullets and tick boxes come alone, or repeat.
        if len(set(passage)) >= 3:
            passages[font].append(passage)
    return list(passages.values())


def _is_suspect(glyph: _Glyph) -> bool:
    if _is_letter_without_a_name(glyph):
        return True
    # Two sizes cover most fonts, so that an honest page is seldom measured any further.
    return bool(_misfit(glyph, "ordinary", 0.7) and _misfit(glyph, "ordinary", 0.62))


def _probes(layer: Any) -> Iterator[int]:
    count = layer.count_chars()
    yield from range(0, count, min(_PROBE_STEP, 1 + count // _FEWEST_PROBES))
    # Even steps may miss a font that is little used, but its nonsense tends to hold characters
    # that the rest of the page lacks.
    characters = layer.get_text_range()
    for character in sorted(set(characters)):
        if not character.isspace() and characters.count(character) * _PROBE_STEP < 2 * count:
            yield raw.FPDFText_GetCharIndexFromTextIndex(layer.raw, characters.index(character))
    for run in itertools.islice(_UNMAPPED_RUN.finditer(characters), _FEWEST_PROBES):
        yield raw.FPDFText_GetCharIndexFromTextIndex(layer.raw, run.start())


def _is_broken(passages: list[list[_Glyph]]) -> bool:
    glyphs = _in_true_ems({glyph for passage in passages for glyph in passage})
    if not _is_writing(glyphs, passages):
        return False
    if any(map(_has_unreadable_word, passages)):
        return True
    bottoms = [glyph.bottom for glyph in glyphs if glyph.width]
    # Printed letters share a line, though round ones dip a little below it.
    is_printed = _share_in_line(bottoms, 0.03) >= 0.6
    share = _MISFIT_SHARE if is_printed else _HANDWRITING_MISFIT_SHARE
    # Some fonts are drawn a little above or below the line that they are set on.
    baseline = statistics.median_high(bottoms)
    if abs(baseline) < 0.13:
        glyphs = {g._replace(bottom=g.bottom - baseline, top=g.top - baseline) for g in glyphs}
    for style in _styles(glyphs):
        if not all(_has_many_misfits(glyphs, style, height, share) for height in _CAP_HEIGHTS):
            return False
    return not _is_in_order(glyphs)


def _is_in_order(glyphs: set[_Glyph]) -> bool:
    """Even in a signature's wild lettering, "h" rises above "n", and "g" hangs below it."""
    known = [(glyph, _SHAPES[glyph.character]) for glyph in glyphs if glyph.character in _SHAPES]
    unmapped = sum(_is_unmapped(glyph.character) for glyph in glyphs)
    if len(known) < 0.8 * len(glyphs) or unmapped >= _FEWEST_MISFITS:
        return False
    pairs = []
    for (one, its_shape), (other, other_shape) in itertools.permutations(known, 2):
        if _is_above(its_shape.top, other_shape.top):
            pairs.append(one.top > other.top + 0.02)
        if _is_above(its_shape.bottom, other_shape.bottom):
            pairs.append(one.bottom > other.bottom + 0.02)
    return len(pairs) >= 10 and statistics.mean(pairs) >= 0.88


def _is_above(one: tuple[float, float], other: tuple[float, float]) -> bool:
    """Whether one range is above the other, but for a slight overlap."""
    return one[0] > other[1] - 0.06


def _styles(glyphs: set[_Glyph]) -> list[_Style]:
    """The ways in which a font with these glyphs may be drawing its small letters."""
    small_letters = [glyph for glyph in glyphs if glyph.character.islower()]
    if len({glyph.character for glyph in small_letters}) < len(small_letters):
        return ["ordinary", "capitals", "either"]
    tops = [glyph.top for glyph in small_letters if glyph.character in _SHAPES]
    if _share_in_line(tops, 0.04) >= 0.85:
        return ["ordinary", "capitals"]
    return ["ordinary"]


def _share_in_line(heights: list[float], tolerance: float) -> float:
    if not heights:
        return 0
    line = statistics.median_high(heights)
    return sum(abs(height - line) < tolerance for height in heights) / len(heights)


def _is_writing(glyphs: set[_Glyph], passages: list[list[_Glyph]]) -> bool:
    """False for bars, icons and mathematical signs, which are seldom the characters they claim."""
    tops = [glyph.top for glyph in glyphs if glyph.width]
    # A barcode's glyphs are all as high, as are the boxes that stand in for missing glyphs.
    if len(tops) < 4 or _share_in_line(tops, 0.002) > 0.9:
        return False
    # A postal barcode has a glyph for each kind of bar.
    if all(glyph.width < 0.2 for glyph in glyphs):
        return False
    if 2 * sum(map(_stands_on_the_line, glyphs)) <= len(glyphs):
        return False
    # Icons are square, and so is Chinese, but that comes in long rows.
    if 3 * sum(glyph.width > 0.7 for glyph in glyphs) > 2 * len(glyphs):
        return any(len(set(passage)) >= 10 for passage in passages)
    return True


def _stands_on_the_line(glyph: _Glyph) -> bool:
    return -0.3 < glyph.bottom < 0.06 and glyph.top > 0.3


def _in_true_ems(glyphs: set[_Glyph]) -> set[_Glyph]:
    """A Type 3 font may be drawn at any scale, whatever size it is set in."""
    tall = sorted(glyph.top for glyph in glyphs)[len(glyphs) * 4 // 5]
    if tall <= 0 or 0.42 < tall < 1.05:
        return glyphs
    scale = _CAP_HEIGHTS[0] / tall
    return {_Glyph(g.character, g.bottom * scale, g.top * scale, g.width * scale) for g in glyphs}


def _has_unreadable_word(passage: list[_Glyph]) -> bool:
    """Finds a map that lacks only some characters, such as digits, or turns them into symbols."""
    word: set[_Glyph] = set()
    for glyph in passage:
        if _is_letter_without_a_name(glyph):
            word.add(glyph)
        elif glyph.character.isalnum():
            word.clear()
        # A legend may well hold a few symbols in a row.
        if len(word) >= 10 or sum(_is_unmapped(letter.character) for letter in word) >= 5:
            return True
    return False


def _is_letter_without_a_name(glyph: _Glyph) -> bool:
    """Whether a glyph stands like a letter or digit, but claims to be a symbol or nothing."""
    if not (abs(glyph.bottom) < 0.02 and 0.4 < glyph.top < 0.8 and 0 < glyph.width < 0.6):
        return False
    is_symbol = glyph.character > "\u2190" and unicodedata.category(glyph.character) == "So"
    return is_symbol or _is_unmapped(glyph.character)


def _has_many_misfits(glyphs: set[_Glyph], style: _Style, cap_height: float, share: float) -> bool:
    # One fitting glyph clears a character: the others may be superscripts or swashes.
    misfits: dict[str | _Glyph, int] = {}
    for glyph in glyphs:
        if (misfit := _misfit(glyph, style, cap_height)) is not None:
            key = glyph if _is_unmapped(glyph.character) else glyph.character
            misfits[key] = min(misfit, misfits.get(key, misfit))
    return sum(misfits.values()) >= max(_FEWEST_MISFITS, share * len(misfits))


def _misfit(glyph: _Glyph, style: _Style, cap_height: float) -> int | None:
    """0 if a glyph could be its character, more if it couldn't, and None if we can't tell."""
    character = glyph.character
    if not glyph.width:
        # A space that claims to be something else. Beyond ASCII, the font may just lack the glyph.
        return 1 if character in _SHAPES and character.isascii() else None
    shapes = _shapes(character, style)
    if any(shape.allows(glyph, cap_height) for shape in shapes):
        return 0
    # No style of lettering makes a dot of a letter, or a letter of a dot, so one is enough.
    is_dot = -0.2 < glyph.bottom < 0.03 and 0.03 < glyph.top < 0.2 and glyph.width < 0.22
    is_tall = character.isalnum() or character in "/+"
    # Arabic fonts may draw a letter's dots as glyphs of their own.
    if is_dot and is_tall and unicodedata.bidirectional(character) != "AL":
        return _FEWEST_MISFITS
    if character in ".,-" and glyph.top - glyph.bottom > 0.55:
        return _FEWEST_MISFITS
    if shapes or _is_unmapped(character):
        return 1
    if _is_full_width(character):
        is_kana = "\u3040" <= character <= "\u30ff"
        return int(glyph.width < (0.58 if is_kana else 0.72))
    if unicodedata.category(character) == "Mn":
        # An accent or a vowel sign floats above or below its letter.
        return int(abs(glyph.bottom) < 0.03 and glyph.top > 0.4)
    return None


@functools.lru_cache(maxsize=4096)
def _shapes(character: str, style: _Style) -> tuple[_Shape, ...]:
    """The shapes that a character may have, or none if we don't know them."""
    if style == "either":
        return _shapes(character, "ordinary") + _shapes(character, "capitals")
    if style == "capitals" and character.islower():
        return tuple(
            replace(shape, top=(0.65, shape.top[1]), width=(0.75 * shape.width[0], shape.width[1]))
            for shape in _shapes(character.upper()[0], "ordinary")
        )
    if character in _SHAPES:
        return (_SHAPES[character],)
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if letter not in _SHAPES or not letter.isalpha():
        return ()
    shape = _SHAPES[letter]
    for mark in marks:
        if unicodedata.combining(mark) == 230:  # Above the letter.
            shape = replace(shape, top=(1.1, 1.7) if letter.isupper() else (0.86, 1.55))
        elif unicodedata.combining(mark) in (202, 220):  # Below it.
            shape = replace(shape, bottom=(-0.7, -0.1))
        else:
            return ()
    return (shape,)


def _is_unmapped(character: str) -> bool:
    return character == "\ufffd" or unicodedata.category(character) in ("Cc", "Co", "Cn")


def _is_full_width(character: str) -> bool:
    return character.isalpha() and unicodedata.east_asian_width(character) == "W"


class _Ruler:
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

    def measure_all(self, indices: list[int]) -> list[_Glyph]:
        """Leaves out the characters of a ligature, which share one glyph and so one origin."""
        glyphs = []
        origin = functools.cache(self._origin)
        for index in indices:
            others = [near for near in (index - 1, index + 1) if 0 <= near < self._count]
            if any(origin(near) == origin(index) for near in others):
                continue
            if glyph := self.measure(index):
                # Rounded, so that a glyph measures the same wherever it stands.
                glyphs.append(_Glyph(glyph.character, *(round(size, 3) for size in glyph[1:])))
        return glyphs

    def measure(self, index: int) -> _Glyph | None:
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
        if code > 0xFF and _is_full_width(character):
            # Such a character's ink may be thin, but it always takes a wide place.
            box = self._rectangle
            raw.FPDFText_GetLooseCharBox(self._handle, index, box)
            left, right, bottom, top = box.left, box.right, box.bottom, box.top
        width = (abs(d) * (right - left) - abs(c) * (top - bottom)) / divisor
        if height < 0.01:
            width = 0
        return _Glyph(character, middle - height / 2, middle + height / 2, width)

    def _origin(self, index: int) -> tuple[float, float]:
        raw.FPDFText_GetCharOrigin(self._handle, index, self._x, self._y)
        return self._x.value, self._y.value
