"""Joins the boxes of consecutive words into one box for each printed line.

The text alone can't say where a line ends, since a wrapped cell is joined onto one line of text.
"""

from collections.abc import Iterable
from typing import NamedTuple

from goodform.documents.page import Box, Page, Word

# A word of this many characters is longer than it is high, even if its letters are narrow.
_LONG_WORD = 5
_SHORT_WORD = 3
_NEARBY_CHARACTERS = 200
_WIDEST_GAP = 3.0
"""In line heights."""
_SURELY_LEVEL = 0.8
"""The share of the higher word's height that two words have in common."""
_TALLEST_LINE_IN_CHARACTER_WIDTHS = 3.0


class _Extent(NamedTuple):
    """A word's box in points, along its line and across it."""

    start: float
    end: float
    low: float
    high: float
    characters: int

    @property
    def height(self) -> float:
        return self.high - self.low

    @property
    def character_width(self) -> float:
        return (self.end - self.start) / max(self.characters, 1)


def line_boxes(text: str, page: Page, start: int, end: int) -> list[Box]:
    """For the page's words within text[start:end]. No box spans two cells."""
    words = list(page.words.overlapping(start, end))
    if len(words) < 2:
        return [word.box for word in words]
    if any(word.end - word.start >= _LONG_WORD for word in words):
        is_sideways = _runs_sideways(words, page)
    else:
        nearby = page.words.overlapping(start - _NEARBY_CHARACTERS, end + _NEARBY_CHARACTERS)
        is_sideways = _runs_sideways(nearby, page)
    extents = [_extent(word, page, is_sideways=is_sideways) for word in words]
    boxes = [words[0].box]
    line_start = 0
    for index in range(1, len(words)):
        # Anything but spaces between two words ends a line or a cell.
        separator = text[words[index - 1].end : words[index].start].strip(" ")
        if not separator and _continues(extents[line_start], extents[index - 1], extents[index]):
            boxes[-1] = boxes[-1].union(words[index].box)
        else:
            boxes.append(words[index].box)
            line_start = index
    return boxes


def _runs_sideways(words: Iterable[Word], page: Page) -> bool:
    """Whether the lines run up or down the page, which makes words higher than they are wide."""
    upright = [_extent(word, page, is_sideways=False) for word in words]
    telling = [extent for extent in upright if extent.characters >= _SHORT_WORD]
    return sum(extent.height - (extent.end - extent.start) for extent in telling) > 0


def _extent(word: Word, page: Page, *, is_sideways: bool) -> _Extent:
    width, height = page.size or (1.0, 1.0)
    left, right = word.box.left * width, word.box.right * width
    top, bottom = word.box.top * height, word.box.bottom * height
    if is_sideways:
        return _Extent(top, bottom, left, right, word.end - word.start)
    return _Extent(left, right, top, bottom, word.end - word.start)


def _continues(first: _Extent, last: _Extent, word: _Extent) -> bool:
    """Whether a word goes on the line from `first` to `last`, which may run in either direction."""
    gap = max(last.start, word.start) - min(last.end, word.end)
    shared_height = min(last.high, word.high) - max(last.low, word.low)
    # On a page that is askew, a long word's box is much higher than its letters.
    widest_character = max(last.character_width, word.character_width)
    line_height = min(
        last.height, word.height, _TALLEST_LINE_IN_CHARACTER_WIDTHS * widest_character
    )
    if gap > _WIDEST_GAP * line_height:
        return False
    if shared_height >= _SURELY_LEVEL * max(last.height, word.height):
        return True
    line_start, line_end = min(first.start, last.start), max(first.end, last.end)
    shared_length = min(line_end, word.end) - max(line_start, word.start)
    is_below_the_line = shared_length > line_height / 2
    return not is_below_the_line and shared_height >= line_height / 2
