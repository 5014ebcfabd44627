"""Puts a page's text into lines and reading order by position, since files draw it in any order."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from goodform.documents.page import Box

CELL_SEPARATOR = " | "

_PROSE_WORDS = 5
_BULLETS = {"•", "▪", "●", "◦"}


@dataclass(frozen=True)
class DrawnWord:
    text: str
    box: Box
    confidence: float = 1.0
    """Below 1 only for a word from OCR."""


@dataclass
class TextRun:
    """Words that follow one another on a line.

    Its measures are in points, along and across the text's direction. Higher lines have a greater
    baseline.
    """

    words: list[DrawnWord]
    left: float
    right: float
    baseline: float
    height: float

    @property
    def is_prose(self) -> bool:
        return len(self.words) >= _PROSE_WORDS


def in_reading_order(runs: list[TextRun]) -> Iterator[tuple[str, DrawnWord]]:
    """Each word, with the separator that comes before it. `runs` are in the order of drawing."""
    lines = _lines_by_position(runs)
    if _has_prose_columns(lines):
        # Columns of prose are drawn in reading order, and must not be interleaved.
        line_of = {id(run): number for number, line in enumerate(lines) for run in line}
        lines = [list(line) for _, line in itertools.groupby(runs, lambda run: line_of[id(run)])]
    for line in lines:
        line.sort(key=lambda run: run.left)
        for index, run in enumerate(line):
            first, *others = run.words
            yield _separator_before(line, index), first
            for word in others:
                yield " ", word


def _lines_by_position(runs: list[TextRun]) -> list[list[TextRun]]:
    lines: list[list[TextRun]] = []
    for run in sorted(runs, key=lambda run: -run.baseline):
        first = lines[-1][0] if lines else None
        if first and first.baseline - run.baseline <= min(first.height, run.height) / 2:
            lines[-1].append(run)
        else:
            lines.append([run])
    return lines


def _has_prose_columns(lines: list[list[TextRun]]) -> bool:
    shared = [line for line in lines if len(line) > 1]
    prose = [line for line in shared if all(run.is_prose for run in line)]
    if len(prose) >= 3 and 2 * len(prose) > len(shared):
        return True
    # Columns whose lines are not level with each other show as prose that keeps changing sides.
    alone = [line[0] for line in lines if len(line) == 1 and line[0].is_prose]
    jumps = [below for above, below in itertools.pairwise(alone) if below.left > above.right]
    return len(jumps) >= 3


def _separator_before(line: list[TextRun], index: int) -> str:
    if index == 0:
        return "\n"
    before, run = line[index - 1], line[index]
    follows_a_bullet = index == 1 and len(before.words) == 1 and before.words[0].text in _BULLETS
    # Neighbours may overlap by a point.
    is_near = 0 <= run.left - before.right + 1 < run.height / 2
    return " " if follows_a_bullet or is_near else CELL_SEPARATOR
