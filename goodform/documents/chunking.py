"""Cuts a long text into chunks that overlap, at line ends where it can."""

from collections.abc import Callable
from dataclasses import dataclass

from goodform import abandonment

_OVERLAP = 0.15
_BREAKS = ("\n", ". ", " ")
# No more text than this is measured at once.
_MOST_CHARACTERS_A_UNIT = 8


@dataclass(frozen=True)
class Chunk:
    start: int
    end: int


def split(text: str, within: Chunk, max_size: int, size_of: Callable[[str], int]) -> list[Chunk]:
    """No chunk's size is over `max_size`, unless it is a single character."""
    chunks = []
    start = within.start
    while True:
        abandonment.check()
        end = min(start + _MOST_CHARACTERS_A_UNIT * max_size, within.end)
        while (size := size_of(text[start:end])) > max_size and end > start + 1:
            fitting_length = max(int((end - start) * max_size / size), 1)
            end = _break_before(text, start, start + fitting_length)
        if end < within.end:
            end = _break_before(text, start, end)
        chunks.append(Chunk(start, end))
        if end == within.end:
            return chunks
        overlap = int(_OVERLAP * (end - start)) + 1
        start = _break_before(text, start, max(end - overlap, start + 1))


def _break_before(text: str, start: int, end: int) -> int:
    """The last natural break in the second half of this span, or else its end."""
    for mark in _BREAKS:
        if (found := text.rfind(mark, (start + end) // 2, end)) >= 0:
            return found + len(mark)
    return end
