"""Finds what a document lists under a field's own label: bullets, or names between commas."""

from collections.abc import Iterator

import regex

from goodform.documents.document import Span
from goodform.extraction.staged.lines import Lines
from goodform.extraction.staged.mentions import Mentions

_CLEAR_LABEL = 0.75
_LABEL = regex.compile(r"([^:|\n]{1,40})(?:[:|][\s|:]*|$)")
_BULLET = regex.compile(r"(?:[-*\u2022\u00b7\u2013]|\(?\d{1,3}[.)])\s+")
# The comma in `1,5` and that in `Oak, Inc.` part nothing.
_SEPARATOR = regex.compile(
    r"\s*(?:[;|\u2022\u00b7\u3001]|,(?!\d| \p{Lu}\p{L}{1,3}\.))\s*(?:and\s)?"
)


def enumerated(lines: Lines, mentions: Mentions) -> list[Span]:
    """The items under every such label, in the order of the text."""
    items: list[Span] = []
    for number, (start, end) in enumerate(lines.spans):
        label = _LABEL.match(lines.text, start, end)
        if not label or mentions.in_label(label[1]) < _CLEAR_LABEL:
            continue
        if label.end() < end:
            items += _parts(lines.text, (label.end(), end))
        elif bullets := list(_bullets(lines, number + 1)):
            items += bullets
        elif number + 1 < len(lines) and not lines.is_prose[number + 1]:
            items += _parts(lines.text, lines.spans[number + 1])
    return items


def _bullets(lines: Lines, first: int) -> Iterator[Span]:
    for start, end in lines.spans[first:]:
        bullet = _BULLET.match(lines.text, start, end)
        if not bullet:
            return
        yield bullet.end(), end


def _parts(text: str, span: Span) -> list[Span]:
    edges = [span[0]]
    for separator in _SEPARATOR.finditer(text, *span):
        edges += separator.span()
    edges.append(span[1])
    return [(start, end) for start, end in zip(edges[::2], edges[1::2], strict=True) if start < end]
