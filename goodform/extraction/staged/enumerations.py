"""Finds what a document lists under a field's own label: bullets, lines, or parts of a line."""

from collections.abc import Sequence
from dataclasses import dataclass

import regex

from goodform.documents.document import Span
from goodform.extraction.staged.mentions import Mentions

_CLEAR_LABEL = 0.75
_LINE = regex.compile(r"(?m)^[ \t]*(.*?)[ \t\r]*+$")
# With a second cell, a line is a label and its value only if it has a colon: else it is a header.
_LABEL = regex.compile(r"([^:|]{1,40})(?::[\s|]*|$)")
_BULLET = regex.compile(r"(?:[-*\u2022\u00b7\u2013]|\(?\d{1,3}[.)])\s+")
# The comma in `1,5` and that in `Oak, Inc.` part nothing.
_SEPARATOR = regex.compile(r"(?:[;|\u2022\u00b7\u3001]|,(?!\d| \p{Lu}\p{L}{1,3}\.))\s*(?:and\s)?")
_MOST_WRAPPED_LINES = 3


@dataclass(frozen=True)
class Enumeration:
    items: list[Span]
    has_clear_end: bool


def enumerated(text: str, mentions: Mentions) -> Enumeration:
    """The items under every such label, in the order of the text."""
    lines = [found.span(1) for found in _LINE.finditer(text)]
    found: list[Enumeration] = []
    for number, (start, end) in enumerate(lines):
        label = _LABEL.match(text, start, end)
        is_listed = bool(found and found[-1].items) and start < found[-1].items[-1][1]
        if is_listed or not label or mentions.in_label(label[1]) < _CLEAR_LABEL:
            continue
        if label.end() < end:
            found.append(_between_commas(text, [(label.end(), end), *_block(text, lines, number)]))
        else:
            has_gap = number + 1 < len(lines) and lines[number + 1][0] == lines[number + 1][1]
            found.append(_under_heading(text, _block(text, lines, number + has_gap)))
    items = [item for each in found for item in each.items]
    return Enumeration(items, all(each.has_clear_end for each in found))


def _block(text: str, lines: Sequence[Span], after: int) -> list[Span]:
    """The next lines, up to a blank one or another label."""
    block = []
    for number in range(after + 1, len(lines)):
        start, end = lines[number]
        is_label = ":" in text[start:end] and not _BULLET.match(text, start, end)
        if start == end or is_label:
            break
        block.append((start, end))
    return block


def _under_heading(text: str, block: list[Span]) -> Enumeration:
    if block and _BULLET.match(text, *block[0]):
        return _bullets(text, block)
    if block and _SEPARATOR.search(text, *block[0]):
        return _between_commas(text, block)
    # Nothing tells a plain line of the list from the heading that follows it.
    return Enumeration(block, has_clear_end=False)


def _bullets(text: str, block: list[Span]) -> Enumeration:
    items: list[Span] = []
    wrapped = 0
    for start, end in block:
        if bullet := _BULLET.match(text, start, end):
            items.append((bullet.end(), end))
            wrapped = 0
        elif wrapped < _MOST_WRAPPED_LINES and (text[start].islower() or text[start - 1] != "\n"):
            items[-1] = items[-1][0], end
            wrapped += 1
        else:
            has_more = any(_BULLET.match(text, *line) for line in block if line[0] > start)
            return Enumeration(items, has_clear_end=not has_more)
    return Enumeration(items, has_clear_end=True)


def _between_commas(text: str, block: list[Span]) -> Enumeration:
    """The first line, and those that a comma at a line's end leads on to."""
    last = 0
    while last + 1 < len(block) and text[block[last][1] - 1] in ",;":
        last += 1
    edges = [block[0][0]]
    for separator in _SEPARATOR.finditer(text, block[0][0], block[last][1]):
        edges += separator.span()
    edges.append(block[last][1])
    parts = zip(edges[::2], edges[1::2], strict=True)
    items = [(start, start + len(text[start:end].rstrip())) for start, end in parts if start < end]
    may_wrap = last + 1 < len(block) and _SEPARATOR.search(text, *block[last + 1])
    return Enumeration(items, has_clear_end=not may_wrap)
