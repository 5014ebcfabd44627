"""Which fields have taken which spans of a document."""

import bisect
from collections import Counter, defaultdict
from collections.abc import Container, Iterator

from goodform.documents.document import Span
from goodform.schema.fields import Field

_BLOCK = 32


class SpanAssignment:
    """Kept by block of text, so that a question costs no more in a long list than in a short."""

    def __init__(self) -> None:
        self.fields: dict[Span, list[Field]] = {}
        self._blocks: dict[int, list[Span]] = defaultdict(list)
        self._by_item: Counter[tuple[Span, str | None]] = Counter()

    def add(self, span: Span, own: Field) -> None:
        for block in () if span in self.fields else _blocks(span):
            self._blocks[block].append(span)
        self.fields.setdefault(span, []).append(own)
        self._by_item[span, own.item] += 1

    def around(self, span: Span) -> Iterator[Field]:
        """The fields whose values take in this span."""
        return (own for outer in self._spans_around(span) for own in self.fields[outer])

    def count_around(self, span: Span, item: str | None) -> int:
        """How many of those are in this list item."""
        return sum(self._by_item[outer, item] for outer in self._spans_around(span))

    def inside(self, span: Span) -> Iterator[Field]:
        inner = ((a, b) for a, b in self._near(span) if span[0] <= a and b <= span[1])
        return (own for found in inner for own in self.fields[found])

    def is_free(self, span: Span) -> bool:
        return not any(start < span[1] and span[0] < end for start, end in self._near(span))

    def _spans_around(self, span: Span) -> Iterator[Span]:
        return ((a, b) for a, b in self._near(span) if a <= span[0] and span[1] <= b)

    def _near(self, span: Span) -> set[Span]:
        return {other for block in _blocks(span) for other in self._blocks.get(block, ())}


class Vacancies:
    """The spans of one value, best first, for the items of a list to take in turn."""

    def __init__(self, spans: list[Span], taken: Container[Span]) -> None:
        self._taken = taken
        # Each kind of spelling gives a run of its own, in the order of the text.
        self._runs: list[list[Span]] = []
        for span in spans:
            if not self._runs or span < self._runs[-1][-1]:
                self._runs.append([])
            self._runs[-1].append(span)
        self._free = [run.copy() for run in self._runs]

    def best(self, start: int) -> Span:
        """A free one if there is any, and of those one from `start` on."""
        free = self._first_free(start) or self._first_free(0)
        onward = (run[at] for run in self._runs if (at := bisect.bisect(run, (start,))) < len(run))
        return free or next(onward, self._runs[0][0])

    def _first_free(self, start: int) -> Span | None:
        for run in self._free:
            at = bisect.bisect(run, (start,))
            while at < len(run) and run[at] in self._taken:
                del run[at]
            if at < len(run):
                return run[at]
        return None


def _blocks(span: Span) -> range:
    return range(span[0] // _BLOCK, span[1] // _BLOCK + 1)
