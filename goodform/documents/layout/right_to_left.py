"""Puts the glyphs of Hebrew and Arabic lines in reading order, from their places alone."""

import itertools
import re
import unicodedata
from collections.abc import Iterator

from goodform.documents.layout import bidi
from goodform.documents.layout.glyphs import NARROWEST_SPACE, Glyphs, is_raised, neighbours
from goodform.documents.layout.lines import INTERLEAVED

# Lam with each form of alef, and the word Allah: the ligatures that have names in common use.
_NAMED_LIGATURES = ("لا", "لأ", "لإ", "لآ", "الله")
_LONGEST_LIGATURE = 4
_PRESENTATION_FORMS = re.compile("[\ufb1d-\ufdff\ufe70-\ufefc]+")


def with_right_to_left_in_order(groups: list[list[Glyphs]]) -> Iterator[list[Glyphs]]:
    """Neither the order of drawing nor its spaces can be trusted on a line with such text."""
    page = "".join(glyph.text for group in groups for glyph in group)
    is_page_right_to_left = bidi.reads_right_to_left(page)
    for line in _lines(groups):
        glyphs = [glyph for group in line for glyph in group]
        if not any(bidi.has_right_to_left(glyph.text) for glyph in glyphs):
            yield from line
            continue
        for seen in neighbours(_from_left_to_right(glyphs)):
            text = "".join(glyph.text for glyph in seen)
            is_right_to_left = bidi.reads_right_to_left(text) or (
                is_page_right_to_left and bidi.has_right_to_left(seen[-1].text)
            )
            yield _in_logical_order(seen, is_right_to_left)


def _lines(groups: list[list[Glyphs]]) -> list[list[list[Glyphs]]]:
    lines: list[list[list[Glyphs]]] = []
    for group in sorted(groups, key=lambda group: -group[0].baseline):
        if lines and _is_on_line_of(lines[-1][0][0], group[0]):
            lines[-1].append(group)
        else:
            lines.append([group])
    return lines


def _is_on_line_of(highest: Glyphs, glyph: Glyphs) -> bool:
    reach = INTERLEAVED * glyph.height if is_raised(highest, glyph) else highest.height / 2
    return highest.baseline - glyph.baseline <= reach


def _from_left_to_right(glyphs: list[Glyphs]) -> list[Glyphs]:
    """A ligature's letters stay together, and vowel points stay with their letter."""
    letters: list[Glyphs] = []
    for glyph in sorted(glyphs, key=lambda glyph: glyph.left + glyph.right):
        if letters and glyph.edges == letters[-1].edges:
            letters[-1].text += glyph.text
        else:
            letters.append(glyph)
    for letter in letters:
        if 1 < len(letter.text) <= _LONGEST_LIGATURE and bidi.has_right_to_left(letter.text):
            letter.text = _ligature_in_order(letter.text)
    bases = [glyph for glyph in letters if not _is_point(glyph)]
    if not bases:
        return letters
    index = 0
    for point in filter(_is_point, letters):
        while index + 1 < len(bases) and bases[index].right < (point.left + point.right) / 2:
            index += 1
        bases[index].text += point.text
    return bases


def _ligature_in_order(text: str) -> str:
    """Its letters come backwards, unless the file names it by a presentation form."""
    if text.startswith(_NAMED_LIGATURES):
        return text
    letters = text[::-1]
    return "".join(sorted(letters, key=lambda letter: unicodedata.combining(letter) > 0))


def _is_point(glyph: Glyphs) -> bool:
    return all(map(unicodedata.combining, glyph.text))


def _in_logical_order(seen: list[Glyphs], is_right_to_left: bool) -> list[Glyphs]:
    pieces: list[Glyphs | None] = [seen[0]]
    for before, glyph in itertools.pairwise(seen):
        if glyph.left - before.right > NARROWEST_SPACE * min(before.height, glyph.height):
            pieces.append(None)
        pieces.append(glyph)
    texts = [piece.text if piece else " " for piece in pieces]
    order = bidi.logical_order(texts, is_right_to_left)
    ordered = []
    follows_a_space = False
    for index, text in zip(
        order, bidi.with_brackets_facing_in([texts[n] for n in order]), strict=True
    ):
        if piece := pieces[index]:
            piece.text = _PRESENTATION_FORMS.sub(_plain_letters, text)
            piece.follows_a_space = follows_a_space
            ordered.append(piece)
        follows_a_space = piece is None
    return ordered


def _plain_letters(forms: re.Match[str]) -> str:
    return unicodedata.normalize("NFKC", forms[0]).replace(" ", "") or forms[0]
