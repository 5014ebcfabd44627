"""Tells when a PDF page's text layer is not what the page shows.

A font draws glyphs, and a separate map says which character each one is. When the map is wrong,
the glyphs' shapes give it away in any language: a "p" has no tail, an "m" is thin, a full stop is
as tall as a capital. We probe a sample of the page's glyphs, measure the text around each one that
doesn't fit its character, and judge every font by itself.
"""

import itertools
import re
import statistics
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import pypdfium2.raw as raw

from goodform.documents.readers.glyph_shapes import (
    FEWEST_MISFITS,
    SHAPES,
    Style,
    is_unmapped,
    misfit_of,
)
from goodform.documents.readers.pdf_glyphs import Glyph, Ruler

_PROBE_STEP = 48
_FEWEST_PROBES = 12
# The most characters that are measured in one font.
_GLYPHS_PER_FONT = 240
# A font is broken if at least this share of its characters don't fit their glyphs.
_MISFIT_SHARE = 0.18
_HANDWRITING_MISFIT_SHARE = 0.5
# Heights of a capital in ems, the usual one first. A font is judged by the one that suits it best.
_CAP_HEIGHTS = (0.7, 0.66, 0.74, 0.62, 0.78, 0.58, 0.82, 0.54, 0.5)

_UNMAPPED_RUN = re.compile("[\x00-\x08\x0e-\x1f\ue000-\uf8ff\ufffd]{3,}")


def is_nonsense(layer: Any, text: str) -> bool:
    """`layer` is pdfium's text page, and `text` is what was read from it."""
    if len(text) > 80 and 2 * text.count("\ufffd") > len(text):
        return True
    return any(_is_broken(passages) for passages in _suspect_passages(layer))


def _suspect_passages(layer: Any) -> list[list[list[Glyph]]]:
    """For each font, the glyphs around the probes that don't fit their characters."""
    ruler = Ruler(layer)
    passages: dict[int, list[list[Glyph]]] = defaultdict(list)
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


def _is_suspect(glyph: Glyph) -> bool:
    if _is_letter_without_a_name(glyph):
        return True
    # Two sizes cover most fonts, so that an honest page is seldom measured any further.
    return bool(misfit_of(glyph, "ordinary", 0.7) and misfit_of(glyph, "ordinary", 0.62))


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


def _is_broken(passages: list[list[Glyph]]) -> bool:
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


def _is_in_order(glyphs: set[Glyph]) -> bool:
    """Even in a signature's wild lettering, "h" rises above "n", and "g" hangs below it."""
    known = [(glyph, SHAPES[glyph.character]) for glyph in glyphs if glyph.character in SHAPES]
    unmapped = sum(is_unmapped(glyph.character) for glyph in glyphs)
    if len(known) < 0.8 * len(glyphs) or unmapped >= FEWEST_MISFITS:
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


def _styles(glyphs: set[Glyph]) -> list[Style]:
    """The ways in which a font with these glyphs may be drawing its small letters."""
    small_letters = [glyph for glyph in glyphs if glyph.character.islower()]
    if len({glyph.character for glyph in small_letters}) < len(small_letters):
        return ["ordinary", "capitals", "either"]
    tops = [glyph.top for glyph in small_letters if glyph.character in SHAPES]
    if _share_in_line(tops, 0.04) >= 0.85:
        return ["ordinary", "capitals"]
    return ["ordinary"]


def _share_in_line(heights: list[float], tolerance: float) -> float:
    if not heights:
        return 0
    line = statistics.median_high(heights)
    return sum(abs(height - line) < tolerance for height in heights) / len(heights)


def _is_writing(glyphs: set[Glyph], passages: list[list[Glyph]]) -> bool:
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


def _stands_on_the_line(glyph: Glyph) -> bool:
    return -0.3 < glyph.bottom < 0.06 and glyph.top > 0.3


def _in_true_ems(glyphs: set[Glyph]) -> set[Glyph]:
    """A Type 3 font may be drawn at any scale, whatever size it is set in."""
    tall = sorted(glyph.top for glyph in glyphs)[len(glyphs) * 4 // 5]
    if tall <= 0 or 0.42 < tall < 1.05:
        return glyphs
    scale = _CAP_HEIGHTS[0] / tall
    return {Glyph(g.character, g.bottom * scale, g.top * scale, g.width * scale) for g in glyphs}


def _has_unreadable_word(passage: list[Glyph]) -> bool:
    """Finds a map that lacks only some characters, such as digits, or turns them into symbols."""
    word: set[Glyph] = set()
    for glyph in passage:
        if _is_letter_without_a_name(glyph):
            word.add(glyph)
        elif glyph.character.isalnum():
            word.clear()
        # A legend may well hold a few symbols in a row.
        if len(word) >= 10 or sum(is_unmapped(letter.character) for letter in word) >= 5:
            return True
    return False


def _is_letter_without_a_name(glyph: Glyph) -> bool:
    """Whether a glyph stands like a letter or digit, but claims to be a symbol or nothing."""
    if not (abs(glyph.bottom) < 0.02 and 0.4 < glyph.top < 0.8 and 0 < glyph.width < 0.6):
        return False
    is_symbol = glyph.character > "\u2190" and unicodedata.category(glyph.character) == "So"
    return is_symbol or is_unmapped(glyph.character)


def _has_many_misfits(glyphs: set[Glyph], style: Style, cap_height: float, share: float) -> bool:
    # One fitting glyph clears a character: the others may be superscripts or swashes.
    misfits: dict[str | Glyph, int] = {}
    for glyph in glyphs:
        if (misfit := misfit_of(glyph, style, cap_height)) is not None:
            key = glyph if is_unmapped(glyph.character) else glyph.character
            misfits[key] = min(misfit, misfits.get(key, misfit))
    return sum(misfits.values()) >= max(FEWEST_MISFITS, share * len(misfits))
