"""The shapes that characters have in ordinary fonts, and whether a glyph fits its character."""

import functools
import math
import unicodedata
from dataclasses import dataclass, replace
from typing import Literal

from goodform.documents.readers.pdf_glyphs import Glyph, is_full_width

FEWEST_MISFITS = 3
"""So many make a font suspect. A glyph that no lettering could explain counts for them all."""

# How a font draws small letters. Small capitals count as capitals.
Style = Literal["ordinary", "capitals", "either"]


@dataclass(frozen=True)
class _Shape:
    """The least and most that a character measures in an ordinary font, in capitals' heights."""

    bottom: tuple[float, float] = (-0.1, 0.1)
    top: tuple[float, float] = (0.88, 1.2)
    width: tuple[float, float] = (0.3, 1.5)

    def allows(self, glyph: Glyph, cap_height: float) -> bool:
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
SHAPES = {character: shape for group, shape in _SHAPE_GROUPS.items() for character in group}


def misfit_of(glyph: Glyph, style: Style, cap_height: float) -> int | None:
    """0 if a glyph could be its character, more if it couldn't, and None if we can't tell."""
    character = glyph.character
    if not glyph.width:
        # A space that claims to be something else. Beyond ASCII, the font may just lack the glyph.
        return 1 if character in SHAPES and character.isascii() else None
    shapes = _shapes(character, style)
    if any(shape.allows(glyph, cap_height) for shape in shapes):
        return 0
    # No style of lettering makes a dot of a letter, or a letter of a dot, so one is enough.
    is_dot = -0.2 < glyph.bottom < 0.03 and 0.03 < glyph.top < 0.2 and glyph.width < 0.22
    is_tall = character.isalnum() or character in "/+"
    # Arabic fonts may draw a letter's dots as glyphs of their own.
    if is_dot and is_tall and unicodedata.bidirectional(character) != "AL":
        return FEWEST_MISFITS
    if character in ".,-" and glyph.top - glyph.bottom > 0.55:
        return FEWEST_MISFITS
    if shapes or is_unmapped(character):
        return 1
    if is_full_width(character):
        is_kana = "\u3040" <= character <= "\u30ff"
        return int(glyph.width < (0.58 if is_kana else 0.72))
    if unicodedata.category(character) == "Mn":
        # An accent or a vowel sign floats above or below its letter.
        return int(abs(glyph.bottom) < 0.03 and glyph.top > 0.4)
    return None


@functools.lru_cache(maxsize=4096)
def _shapes(character: str, style: Style) -> tuple[_Shape, ...]:
    """The shapes that a character may have, or none if we don't know them."""
    if style == "either":
        return _shapes(character, "ordinary") + _shapes(character, "capitals")
    if style == "capitals" and character.islower():
        return tuple(
            replace(shape, top=(0.65, shape.top[1]), width=(0.75 * shape.width[0], shape.width[1]))
            for shape in _shapes(character.upper()[0], "ordinary")
        )
    if character in SHAPES:
        return (SHAPES[character],)
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if letter not in SHAPES or not letter.isalpha():
        return ()
    shape = SHAPES[letter]
    for mark in marks:
        if unicodedata.combining(mark) == 230:  # Above the letter.
            shape = replace(shape, top=(1.1, 1.7) if letter.isupper() else (0.86, 1.55))
        elif unicodedata.combining(mark) in (202, 220):  # Below it.
            shape = replace(shape, bottom=(-0.7, -0.1))
        else:
            return ()
    return (shape,)


def is_unmapped(character: str) -> bool:
    return character == "\ufffd" or unicodedata.category(character) in ("Cc", "Co", "Cn")
