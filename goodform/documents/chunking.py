"""Cuts a long text into pieces that overlap, at line ends where it can."""

from collections.abc import Callable
from dataclasses import dataclass

_OVERLAP = 0.15
_BREAKS = ("\n", ". ", " ")


@dataclass(frozen=True)
class Chunk:
    start: int
    end: int


def split(text: str, within: Chunk, most: int, size: Callable[[str], int]) -> list[Chunk]:
    """Each piece has a `size` of at most `most`, unless it is a single character."""
    pieces, start = [], within.start
    reach = 8 * most
    while True:
        end = min(start + reach, within.end)
        while (taken := size(text[start:end])) > most and end > start + 1:
            end = _break_before(text, start, start + max(int((end - start) * most / taken), 1))
        if end < within.end:
            end = _break_before(text, start, end)
        pieces.append(Chunk(start, end))
        if end == within.end:
            return pieces
        start = _break_before(text, start, max(end - int(_OVERLAP * (end - start)) - 1, start + 1))


def _break_before(text: str, start: int, end: int) -> int:
    """The last natural break in the second half of this span, or else its end."""
    for mark in _BREAKS:
        if (found := text.rfind(mark, (start + end) // 2, end)) >= 0:
            return found + len(mark)
    return end
