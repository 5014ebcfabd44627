"""A page of a document, and where each of its words stands."""

import bisect
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

EDGE_STEPS = 10_000
"""A word's box is exact to four decimal places."""


class Box(NamedTuple):
    """In shares of the page as a person sees it, from its top left."""

    left: float
    top: float
    right: float
    bottom: float

    def union(self, other: "Box") -> "Box":
        return Box(
            min(self.left, other.left),
            min(self.top, other.top),
            max(self.right, other.right),
            max(self.bottom, other.bottom),
        )


class Word(NamedTuple):
    start: int
    """Like `end`, an offset in the whole document's text."""
    end: int
    box: Box


class WordArrays(NamedTuple):
    starts: "array[int]"
    ends: "array[int]"
    edges: "array[int]"
    """Four for each word, in the order of a Box, in steps of 1 / EDGE_STEPS."""


class Words:
    """A page's words, in the order of the text.

    They are kept in arrays, at a tenth of the memory of as many objects. Boxes are rounded as a
    record stores them, so a span has the same boxes before and after it is stored.
    """

    def __init__(self, words: Iterable[Word] = ()) -> None:
        starts, ends = array("I"), array("I")
        shares: list[float] = []
        for word in words:
            starts.append(word.start)
            ends.append(word.end)
            shares += word.box
        self._arrays = WordArrays(starts, ends, array("H", map(_in_steps, shares)))

    @property
    def arrays(self) -> WordArrays:
        return self._arrays

    def __len__(self) -> int:
        return len(self.arrays.starts)

    def __iter__(self) -> Iterator[Word]:
        return map(self._word, range(len(self)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Words) and self.arrays == other.arrays

    def overlapping(self, start: int, end: int) -> Iterator[Word]:
        first = bisect.bisect_right(self.arrays.ends, start)
        return map(self._word, range(first, bisect.bisect_left(self.arrays.starts, end)))

    def shifted(self, by: int) -> "Words":
        """The same words, `by` characters further on in the text."""
        starts, ends, edges = self.arrays
        moved = Words()
        moved._arrays = WordArrays(
            array("I", (start + by for start in starts)),
            array("I", (end + by for end in ends)),
            edges,
        )
        return moved

    def _word(self, index: int) -> Word:
        starts, ends, edges = self.arrays
        left, top, right, bottom = edges[4 * index : 4 * index + 4]
        box = Box(left / EDGE_STEPS, top / EDGE_STEPS, right / EDGE_STEPS, bottom / EDGE_STEPS)
        return Word(starts[index], ends[index], box)


def _in_steps(share: float) -> int:
    """What lies off the page is moved to its edge. NaN becomes 0."""
    if share >= 1:
        return EDGE_STEPS
    return round(share * EDGE_STEPS) if share > 0 else 0


@dataclass(frozen=True)
class Page:
    """It holds no pixels. `readers.page_images` draws them from the file when they are wanted.

    A record of the first release has only `start` and `is_unread`.
    """

    start: int
    """Where the page begins in the document's text."""
    is_unread: bool = False
    """Whether it is a scan, whose words are missing from the text."""
    size: tuple[float, float] | None = None
    """Its width and height in points, as a person sees it."""
    words: Words = field(default_factory=Words)
    from_ocr: bool = False
    """Whether the words were recognised in an image, and not taken from a text layer."""
