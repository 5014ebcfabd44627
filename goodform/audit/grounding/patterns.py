"""Runs the regular expressions that are made for one value each."""

import itertools
from collections.abc import Iterator

import regex

from goodform import text_caches
from goodform.documents.document import Span

_PATTERNS_KEPT = 2048
_compilations = itertools.count(1)

# regex remembers the text of every pattern, even of one that it is told not to cache.
text_caches.register(regex.purge)


def matches(pattern: str, text: str, within: list[Span] | None = None) -> Iterator[Span]:
    """Where the pattern matches. `within` limits the search to some stretches of the text."""
    stretches = [(0, len(text))] if within is None else within
    for start, end in stretches:
        for found in _compiled(pattern).finditer(text, start, end):
            yield found.span()


@text_caches.cached(_PATTERNS_KEPT)
def _compiled(pattern: str) -> regex.Pattern[str]:
    if next(_compilations) % _PATTERNS_KEPT == 0:
        # Otherwise those texts would pile up over a long job.
        regex.purge()
    return regex.compile(pattern, cache_pattern=False)
