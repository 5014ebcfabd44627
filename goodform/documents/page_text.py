"""Writes a page's words as its text, whether they come from a text layer, from OCR or from both."""

import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from goodform.documents.document import UncertainWord
from goodform.documents.layout import DrawnWord, TextRun, in_reading_order
from goodform.documents.ocr.lines import ImageText, OcrLine, TextAxes, to_runs
from goodform.documents.page import Box, Page, Word, Words

# Most words of a clean scan are above this, and are not worth storing.
_CERTAIN = 0.98


@dataclass(frozen=True)
class PageText:
    """Its offsets count from the start of its own text."""

    text: str
    page: Page
    uncertain_words: tuple[UncertainWord, ...] = ()
    unread_pictures: int = 0


@dataclass(frozen=True)
class TextBlock:
    """Text that is laid out together, because it runs in one direction."""

    runs: list[TextRun] = field(default_factory=list)
    slanted: list[DrawnWord] = field(default_factory=list)
    """The words in other directions, such as a watermark's."""
    axes: TextAxes | None = None
    """By which the runs are measured."""

    def with_lines(self, lines: Sequence[OcrLine], axes: TextAxes) -> "TextBlock":
        runs, slanted = to_runs(lines, axes)
        return TextBlock(self.runs + runs, self.slanted + slanted, axes)

    def in_order(self) -> Iterator[tuple[str, DrawnWord]]:
        """Each word, with the separator before it. The slanted words make a last line."""
        yield from in_reading_order(self.runs)
        yield from ((" " if number else "\n", word) for number, word in enumerate(self.slanted))


def write_page(
    size: tuple[float, float], layer: TextBlock, pictures: Iterable[ImageText] = ()
) -> PageText:
    """`pictures` are placed on the page. Their words that the text layer also has are left out."""
    others = []
    from_ocr = False
    for picture in pictures:
        if not (lines := _new_lines(picture.lines, layer)):
            continue
        from_ocr = True
        axes = TextAxes.fitted_to(lines, size)
        if layer.runs and layer.axes and layer.axes.is_parallel_to(axes):
            layer = layer.with_lines(lines, layer.axes)
        else:
            others.append(TextBlock().with_lines(lines, axes))
    text = io.StringIO()
    words: list[Word] = []
    uncertain = []
    for block in (layer, *others):
        for separator, word in block.in_order():
            # The first row of a table may begin with an empty cell.
            text.write(separator if words else separator.lstrip())
            start = text.tell()
            end = start + text.write(word.text)
            words.append(Word(start, end, word.box))
            if word.confidence < _CERTAIN:
                uncertain.append(UncertainWord(start, end, word.confidence))
    page = Page(0, size=size, words=Words(words), from_ocr=from_ocr)
    return PageText(text.getvalue(), page, tuple(uncertain))


def write_scan(size: tuple[float, float], layer: TextBlock, found: ImageText | None) -> PageText:
    """A page that is an image as a whole. `found` is None if OCR did not read it."""
    written = write_page(size, layer, [found] if found else [])
    is_unread = not (found and found.is_legible)
    return replace(written, page=replace(written.page, is_unread=is_unread, from_ocr=bool(found)))


def _new_lines(lines: Sequence[OcrLine], layer: TextBlock) -> list[OcrLine]:
    if not lines:
        return []
    known = [word.box for run in layer.runs for word in run.words]
    known += (word.box for word in layer.slanted)
    kept = []
    for line in lines:
        around = line.words[0].box.union(line.words[-1].box)
        near = [box for box in known if _overlap(box, around)]
        words = tuple(word for word in line.words if not _is_covered(word.box, near))
        if words:
            kept.append(line.with_only(words))
    return kept


def _is_covered(box: Box, others: Sequence[Box]) -> bool:
    area = (box.right - box.left) * (box.bottom - box.top)
    return sum(_overlap(box, other) for other in others) > area / 3


def _overlap(first: Box, second: Box) -> float:
    height = min(first.bottom, second.bottom) - max(first.top, second.top)
    if height <= 0:
        return 0
    return height * max(min(first.right, second.right) - max(first.left, second.left), 0)
