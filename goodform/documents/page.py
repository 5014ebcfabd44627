"""A page of a document, and where each of its words stands."""

import bisect
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple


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


class Words:
    """A page's words, in the order of the text.

    They are kept in arrays, at a tenth of the memory of as many objects.
    """

    def __init__(self, words: Iterable[Word] = ()) -> None:
        self._starts = array("I")
        self._ends = array("I")
        self._edges = array("f")
        for word in words:
            self._starts.append(word.start)
            self._ends.append(word.end)
            self._edges.extend(word.box)

    def __len__(self) -> int:
        return len(self._starts)

    def __iter__(self) -> Iterator[Word]:
        return map(self._word, range(len(self)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Words) and vars(self) == vars(other)

    def overlapping(self, start: int, end: int) -> Iterator[Word]:
        first = bisect.bisect_right(self._ends, start)
        return map(self._word, range(first, bisect.bisect_left(self._starts, end)))

    def _word(self, index: int) -> Word:
        box = Box(*self._edges[4 * index : 4 * index + 4])
        return Word(self._starts[index], self._ends[index], box)


@dataclass(frozen=True)
class Page:
    """It holds no pixels. `readers.page_images` draws them from the file when they are wanted.

    A stored record keeps only `start` and `is_unread`.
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
