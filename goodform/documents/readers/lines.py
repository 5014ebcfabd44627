"""Splits streamed text into lines, in bounded memory."""

from collections.abc import Iterable, Iterator

from goodform.documents.readers import limits

# DOS programs end a file with Ctrl-Z.
_END_OF_FILE = "\x1a"


class LongLine(str):
    """The start of a line that is over the limit."""


def split_lines(blocks: Iterable[str], *, any_ending: bool) -> Iterator[str]:
    """Without their endings. Unless `any_ending`, a lone CR ends no line in a file that has LFs."""
    unfinished = ""
    for block in _with_lf_endings(blocks, any_ending=any_ending):
        lines = block.split("\n")
        lines[0] = _continued(unfinished, lines[0])
        unfinished = lines.pop()
        yield from lines
    if unfinished and unfinished != _END_OF_FILE:
        yield unfinished


def _continued(start: str, more: str) -> str:
    if isinstance(start, LongLine):
        return start
    if len(start) + len(more) > limits.ROW_CHARACTERS:
        return LongLine((start or more)[:1000])
    return start + more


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
