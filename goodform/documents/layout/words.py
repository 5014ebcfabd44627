"""Gathers the glyphs of a text layer into words and runs."""

import itertools
from collections.abc import Callable, Sequence
from typing import TypeAlias

from goodform.documents.layout import bidi
from goodform.documents.layout.glyphs import Glyphs, neighbours, union
from goodform.documents.layout.right_to_left import with_right_to_left_in_order
from goodform.documents.layout.runs import DrawnWord, TextRun
from goodform.documents.layout.superscripts import LONGEST_SUPERSCRIPT, set_superscripts_apart
from goodform.documents.page import Box

ToBox: TypeAlias = Callable[[float, float, float, float], Box]


def runs_of(glyphs: Sequence[Glyphs], to_box: ToBox) -> list[TextRun]:
    """`glyphs` are in the order of drawing."""
    groups = list(neighbours(glyphs))
    if bidi.has_right_to_left("".join([glyph.text for glyph in glyphs])):
        groups = list(with_right_to_left_in_order(groups))
    return [_run(group, to_box) for group in groups]


def words_of(glyphs: Sequence[Glyphs], to_box: ToBox) -> list[DrawnWord]:
    words = []
    starts = [index for index, glyph in enumerate(glyphs) if glyph.follows_a_space or not index]
    for start, stop in itertools.pairwise([*starts, len(glyphs)]):
        text, edges = glyphs[start].text, glyphs[start].edges
        for glyph in glyphs[start + 1 : stop]:
            text, edges = text + glyph.text, union(edges, glyph.edges)
        if not text.isascii():
            # Characters beyond the basic plane come in halves.
            text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        words.append(DrawnWord(text, to_box(*edges)))
    return words


def _run(glyphs: list[Glyphs], to_box: ToBox) -> TextRun:
    main = glyphs[0]
    if any(glyph.baseline != main.baseline for glyph in glyphs):
        set_superscripts_apart(glyphs)
        # A line may begin with a footnote's mark.
        main = max(glyphs[:LONGEST_SUPERSCRIPT], key=lambda glyph: glyph.height)
    left = min([glyph.left for glyph in glyphs])
    right = max([glyph.right for glyph in glyphs])
    return TextRun(words_of(glyphs, to_box), left, right, main.baseline, main.height)
