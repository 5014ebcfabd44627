"""A stretch of text with white space on both sides, and what its wording says about its role."""

import bisect
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from goodform.documents.layout import bidi
from goodform.documents.layout.runs import DrawnWord, TextRun

_DIGIT = re.compile(r"\d")
_LETTER = re.compile(r"[^\W\d_]")
_DIGITS = re.compile(r"\d+")
_LETTERS = re.compile(r"[^\W\d_]+")
_WORD = re.compile(r"[^\W\d_]{2,}")
_LABEL = re.compile(r"[^\W\d_][^:\uff1a]{0,30}(?::(?: |$)|\uff1a)")
_NUMBER = re.compile(r"\W{0,3}\d[\d ',.]*\W{0,3}")
_AMOUNT = re.compile(r"\D{0,4}\d+(?:[ ',.]\d{3})*[.,]\d\d\D{0,4}")
_LONGEST_VALUE = 40
_LONGEST_UNIT = 3
_PROSE_WORDS = 4
# In heights of the text, like all lengths in this package.
_PROSE_WIDTH = 7


@dataclass(frozen=True, slots=True, eq=False)
class Cell:
    """On a right-to-left page `left` and `right` are mirrored, so that reading starts at `left`."""

    runs: tuple[TextRun, ...]
    text: str
    left: float
    right: float
    baseline: float
    height: float
    is_value: bool
    """Whether it is a number, a date or a code, which means little without a label or a header."""

    @property
    def words(self) -> list[DrawnWord]:
        return [word for run in self.runs for word in run.words]

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def has_digit(self) -> bool:
        return _DIGIT.search(self.text) is not None

    @property
    def is_number(self) -> bool:
        return self.is_value and _NUMBER.fullmatch(self.text) is not None

    @property
    def is_amount(self) -> bool:
        return self.is_value and _AMOUNT.fullmatch(self.text) is not None

    @property
    def shape(self) -> str:
        """The same for values of one kind, such as two dates."""
        return _DIGITS.sub("0", _LETTERS.sub("a", self.text))

    @property
    def is_label(self) -> bool:
        return self.text.endswith((":", "\uff1a"))

    @property
    def starts_with_label(self) -> bool:
        return _LABEL.match(self.text) is not None

    @property
    def starts_in_lower_case(self) -> bool:
        return self.text[:1].islower()

    @property
    def is_prose(self) -> bool:
        # Chinese, Japanese and Thai put no spaces between words.
        has_words = self.text.count(" ") + 1 >= _PROSE_WORDS or self.text[:1] >= "\u0e00"
        return has_words and self.width >= _PROSE_WIDTH * self.height and not self.is_value


def cell_of(run: TextRun, mirrored: bool) -> Cell:
    left, right = (-run.right, -run.left) if mirrored else (run.left, run.right)
    text = run.text
    return Cell((run,), text, left, right, run.baseline, run.height, _is_value(text))


def joined(cells: Sequence[Cell]) -> Cell:
    """One cell from neighbours on a line."""
    if len(cells) == 1:
        return cells[0]
    runs = sorted((run for cell in cells for run in cell.runs), key=lambda run: run.left)
    texts = [run.text for run in runs]
    text = " ".join(texts)
    if bidi.has_right_to_left(text):
        order = bidi.logical_order(texts, bidi.reads_right_to_left(text))
        runs = [runs[index] for index in order]
    return _in_a_row(cells, runs)


def split_at(cell: Cell, borders: Sequence[float]) -> list[Cell]:
    """Cuts it between words. Where a word stands is estimated from the count of characters."""
    if not borders:
        return [cell]
    advance = cell.width / len(cell.text)
    parts: dict[int, list[Cell]] = {}
    left = cell.left
    for word in cell.words:
        right = left + advance * len(word.text)
        run = TextRun([word], left, right, cell.baseline, cell.height)
        parts.setdefault(bisect.bisect(borders, (left + right) / 2), []).append(cell_of(run, False))
        left = right + advance
    return [_in_a_row(part, [word.runs[0] for word in part]) for part in parts.values()]


def _in_a_row(cells: Sequence[Cell], runs: Sequence[TextRun]) -> Cell:
    # A bullet or a superscript does not say where the line is.
    main = max(cells, key=lambda cell: cell.width)
    left, right = extent(cells)
    text = " ".join(run.text for run in runs)
    return Cell(tuple(runs), text, left, right, main.baseline, main.height, _is_value(text))


def extent(cells: Iterable[Cell]) -> tuple[float, float]:
    lefts, rights = zip(*((cell.left, cell.right) for cell in cells), strict=True)
    return min(lefts), max(rights)


def _is_value(text: str) -> bool:
    if len(text) > _LONGEST_VALUE or not _DIGIT.search(text):
        return False
    digits = len(_DIGIT.findall(text))
    if " " not in text:
        return 2 * digits >= len(_LETTER.findall(text))
    # A unit, a currency or a month may stand beside the digits.
    words = _WORD.findall(text)
    return len(words) <= 1 and len("".join(words)) <= _LONGEST_UNIT
