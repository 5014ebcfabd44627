"""Keeps a raised mark in a text layer from being read as one more digit."""

import itertools
import re

from goodform.documents.layout.glyphs import LEAST_RAISE, Glyphs, is_raised, touch

_SUPERSCRIPT_DIGITS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
_ORDINAL_SUFFIXES = {"st", "nd", "rd", "th", "e", "er", "re", "ère", "ème", "o", "º", "ª"}
LONGEST_SUPERSCRIPT = 8
_ENDS_IN_NUMBER = re.compile(r"\d[.,]?$")


def set_superscripts_apart(glyphs: list[Glyphs]) -> None:
    """340 with a raised 2 becomes `340 ²`. Units and ordinals stay whole, as in m² and 9th."""
    steps = [n for n in range(1, len(glyphs)) if not _goes_on(glyphs[n - 1], glyphs[n])]
    for start, stop in itertools.pairwise([0, *steps, len(glyphs)]):
        mark = glyphs[start:stop]
        # A change of baseline is often reported as a space, so the gaps are measured.
        before = glyphs[start - 1] if start and touch(glyphs[start - 1], mark[0]) else None
        after = glyphs[stop] if stop < len(glyphs) and touch(mark[-1], glyphs[stop]) else None
        host = before or after
        text = "".join([glyph.text for glyph in mark])
        if not host or len(text) > LONGEST_SUPERSCRIPT or not is_raised(mark[0], host):
            continue
        for glyph in mark:
            glyph.text = glyph.text.translate(_SUPERSCRIPT_DIGITS)
        if before:
            tail = "".join(glyph.text for glyph in glyphs[max(start - 2, 0) : start])
            mark[0].follows_a_space = _stands_apart(text, tail)
        if after:
            after.follows_a_space = after.text[0].isalnum()


def _stands_apart(mark: str, before: str) -> bool:
    if _ENDS_IN_NUMBER.search(before):
        return any(map(str.isalnum, mark)) and mark.lower() not in _ORDINAL_SUFFIXES
    return mark.isalpha() and mark not in _ORDINAL_SUFFIXES


def _goes_on(before: Glyphs, glyph: Glyphs) -> bool:
    is_level = abs(glyph.baseline - before.baseline) < LEAST_RAISE * glyph.height
    return is_level and not glyph.follows_a_space
