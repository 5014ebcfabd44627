"""Runs the regular expressions that are made for one value each."""

from collections.abc import Iterator

import regex

from goodform import text_caches
from goodform.documents.document import Span


def matches(pattern: str, text: str, within: list[Span] | None = None) -> Iterator[Span]:
    """Where the pattern matches. `within` limits the search to some stretches of the text."""
    stretches = [(0, len(text))] if within is None else within
    for start, end in stretches:
        for found in _compiled(pattern).finditer(text, start, end):
            yield found.span()


@text_caches.cached(2048)
def _compiled(pattern: str) -> regex.Pattern[str]:
    return regex.compile(pattern, cache_pattern=False)
