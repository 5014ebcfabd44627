"""The glyphs of a text layer, and which of them stand together on a line."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

from goodform.documents.layout.lines import INTERLEAVED

Edges: TypeAlias = tuple[float, float, float, float]
"""Left, bottom, right and top, in the page's own coordinates."""

# As shares of the text's height. A wider gap begins a new run.
_WIDEST_SPACE = 0.9
NARROWEST_SPACE = 0.14
LEAST_RAISE = 0.18


@dataclass(slots=True)
class Glyphs:
    """One character, or several that stand together at one size. Measures are a `TextRun`'s."""

    text: str
    follows_a_space: bool
    edges: Edges
    left: float = 0
    right: float = 0
    baseline: float = 0
    height: float = 0


def union(a: Edges, b: Edges) -> Edges:
    return min(a[0], b[0]), min(a[1], b[1]), max(a[2], b[2]), max(a[3], b[3])


def neighbours(glyphs: Iterable[Glyphs]) -> Iterator[list[Glyphs]]:
    group: list[Glyphs] = []
    left = right = baseline = first_height = 0.0
    for glyph in glyphs:
        height = max(glyph.height, first_height)
        gap = max(glyph.left - right, left - glyph.right)
        step = abs(glyph.baseline - baseline)
        if step > height / 2 and group and _is_high_mark(group[-1], glyph):
            step = 0
        if group and step <= height / 2 and gap <= _WIDEST_SPACE * height:
            group.append(glyph)
            left, right = min(left, glyph.left), max(right, glyph.right)
            continue
        if group:
            yield group
        group = [glyph]
        left, right, baseline, first_height = glyph.left, glyph.right, glyph.baseline, glyph.height
    if group:
        yield group


def _is_high_mark(before: Glyphs, glyph: Glyphs) -> bool:
    """Whether the glyph begins or goes on with a superscript, however high that stands."""
    if not touch(before, glyph):
        return False
    step = glyph.baseline - before.baseline
    return step == 0 or (is_raised(glyph, before) and step < INTERLEAVED * before.height)


def touch(before: Glyphs, after: Glyphs) -> bool:
    gap = max(after.left - before.right, before.left - after.right)
    return gap <= NARROWEST_SPACE * max(before.height, after.height)


def is_raised(mark: Glyphs, host: Glyphs) -> bool:
    is_higher = mark.baseline - host.baseline >= LEAST_RAISE * host.height
    # A value typed after its label may stand higher too, but in letters as large.
    return is_higher and mark.height < 0.9 * host.height
