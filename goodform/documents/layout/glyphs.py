"""Gathers the glyphs of a text layer into words and runs."""

import itertools
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from goodform.documents.layout import bidi
from goodform.documents.layout.lines import INTERLEAVED
from goodform.documents.layout.runs import DrawnWord, TextRun
from goodform.documents.page import Box

Edges: TypeAlias = tuple[float, float, float, float]
"""Left, bottom, right and top, in the page's own coordinates."""
ToBox: TypeAlias = Callable[[float, float, float, float], Box]

# As shares of the text's height. A wider gap begins a new run.
_WIDEST_SPACE = 0.9
_NARROWEST_SPACE = 0.14
_LEAST_RAISE = 0.18
_SUPERSCRIPT_DIGITS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
_ORDINAL_SUFFIXES = {"st", "nd", "rd", "th", "e", "er", "re", "ère", "ème", "o", "º", "ª"}
_LONGEST_SUPERSCRIPT = 8
_ENDS_IN_NUMBER = re.compile(r"\d[.,]?$")
# Lam with each form of alef, and the word Allah: the ligatures that have names in common use.
_NAMED_LIGATURES = ("لا", "لأ", "لإ", "لآ", "الله")
_PRESENTATION_FORMS = re.compile("[\ufb1d-\ufdff\ufe70-\ufefc]+")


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


def runs_of(glyphs: Sequence[Glyphs], to_box: ToBox) -> list[TextRun]:
    """`glyphs` are in the order of drawing."""
    groups = list(_neighbours(glyphs))
    if bidi.has_right_to_left("".join([glyph.text for glyph in glyphs])):
        groups = list(_with_right_to_left_in_order(groups))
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


def union(a: Edges, b: Edges) -> Edges:
    return min(a[0], b[0]), min(a[1], b[1]), max(a[2], b[2]), max(a[3], b[3])


def _neighbours(glyphs: Iterable[Glyphs]) -> Iterator[list[Glyphs]]:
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
    if not _touch(before, glyph):
        return False
    step = glyph.baseline - before.baseline
    return step == 0 or (_is_raised(glyph, before) and step < INTERLEAVED * before.height)


def _run(glyphs: list[Glyphs], to_box: ToBox) -> TextRun:
    main = glyphs[0]
    if any(glyph.baseline != main.baseline for glyph in glyphs):
        _set_superscripts_apart(glyphs)
        # A line may begin with a footnote's mark.
        main = max(glyphs[:_LONGEST_SUPERSCRIPT], key=lambda glyph: glyph.height)
    left = min([glyph.left for glyph in glyphs])
    right = max([glyph.right for glyph in glyphs])
    return TextRun(words_of(glyphs, to_box), left, right, main.baseline, main.height)


def _set_superscripts_apart(glyphs: list[Glyphs]) -> None:
    """340 with a raised 2 becomes `340 ²`. Units and ordinals stay whole, as in m² and 9th."""
    steps = [n for n in range(1, len(glyphs)) if not _goes_on(glyphs[n - 1], glyphs[n])]
    for start, stop in itertools.pairwise([0, *steps, len(glyphs)]):
        mark = glyphs[start:stop]
        # A change of baseline is often reported as a space, so the gaps are measured.
        before = glyphs[start - 1] if start and _touch(glyphs[start - 1], mark[0]) else None
        after = glyphs[stop] if stop < len(glyphs) and _touch(mark[-1], glyphs[stop]) else None
        host = before or after
        text = "".join([glyph.text for glyph in mark])
        if not host or len(text) > _LONGEST_SUPERSCRIPT or not _is_raised(mark[0], host):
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


def _touch(before: Glyphs, after: Glyphs) -> bool:
    gap = max(after.left - before.right, before.left - after.right)
    return gap <= _NARROWEST_SPACE * max(before.height, after.height)


def _goes_on(before: Glyphs, glyph: Glyphs) -> bool:
    is_level = abs(glyph.baseline - before.baseline) < _LEAST_RAISE * glyph.height
    return is_level and not glyph.follows_a_space


def _is_raised(mark: Glyphs, host: Glyphs) -> bool:
    is_higher = mark.baseline - host.baseline >= _LEAST_RAISE * host.height
    # A value typed after its label may stand higher too, but in letters as large.
    return is_higher and mark.height < 0.9 * host.height


def _with_right_to_left_in_order(groups: list[list[Glyphs]]) -> Iterator[list[Glyphs]]:
    """Neither the order of drawing nor its spaces can be trusted on a line with such text."""
    page = "".join(glyph.text for group in groups for glyph in group)
    is_page_right_to_left = bidi.reads_right_to_left(page)
    for line in _lines(groups):
        glyphs = [glyph for group in line for glyph in group]
        if not any(bidi.has_right_to_left(glyph.text) for glyph in glyphs):
            yield from line
            continue
        for seen in _neighbours(_from_left_to_right(glyphs)):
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
    reach = INTERLEAVED * glyph.height if _is_raised(highest, glyph) else highest.height / 2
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
        if len(letter.text) > 1 and bidi.has_right_to_left(letter.text):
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
        if glyph.left - before.right > _NARROWEST_SPACE * min(before.height, glyph.height):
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
