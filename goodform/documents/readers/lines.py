"""Splits streamed text into lines, in bounded memory."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import Self

from goodform.documents.readers import limits

# DOS programs end a file with Ctrl-Z.
_END_OF_FILE = "\x1a"
_KEPT_CHARACTERS = 1000


class LongLine(str):
    """The start of a line or a row that is over the limit."""

    pieces: Iterable[str] = ()
    """All of the line. They can be read once, and only until the next line is taken."""

    @classmethod
    def starting(cls, text: str) -> Self:
        return cls(text[:_KEPT_CHARACTERS])


def split_lines(blocks: Iterable[str], *, any_ending: bool) -> Iterator[str]:
    """Without their endings. Unless `any_ending`, a lone CR ends no line in a file that has LFs."""
    split_blocks = (block.split("\n") for block in _with_lf_endings(blocks, any_ending=any_ending))
    unfinished = ""
    for first, *lines in split_blocks:
        unfinished += first
        if len(unfinished) > limits.ROW_CHARACTERS:
            long_line = LongLine.starting(unfinished)
            long_line.pieces = _pieces(unfinished, split_blocks, lines)
            unfinished = ""
            yield long_line
            deque(long_line.pieces, maxlen=0)
        elif lines:
            yield unfinished
        if lines:
            unfinished = lines.pop()
            yield from lines
    if unfinished and unfinished != _END_OF_FILE:
        yield unfinished


def _pieces(start: str, split_blocks: Iterator[list[str]], after: list[str]) -> Iterator[str]:
    """Reads on to the end of a line, and leaves in `after` the lines that follow in that block."""
    yield start
    while not after and (block := next(split_blocks, None)):
        after.extend(block[1:])
        yield block[0]


def _with_lf_endings(blocks: Iterable[str], *, any_ending: bool) -> Iterator[str]:
    decided = any_ending
    held = ""
    for block in blocks:
        if not decided and ("\n" in block or "\r" in block[:-1]):
            decided = True
            any_ending = "\n" not in block
        if any_ending:
            block = held + block
            # A CR at the end of a block may be half of a CRLF.
            held = "\r" if block.endswith("\r") else ""
            block = block.removesuffix("\r").replace("\r\n", "\n").replace("\r", "\n")
        yield block
