"""Which fields have taken which spans of a document."""

import bisect
from collections import Counter, defaultdict
from collections.abc import Iterator

from goodform.documents.document import Span
from goodform.schema.fields import Field

_BLOCK = 32


class SpanAssignment:
    """Indexed by block of text, so that a question costs no more in a long list than in a short."""

    def __init__(self) -> None:
        self.fields: dict[Span, list[Field]] = {}
        self.spans: dict[str, Span] = {}
        """By the pointer of the field that took it."""
        self._by_block: dict[int, list[Span]] = defaultdict(list)
        self._by_item: Counter[tuple[Span, str | None]] = Counter()

    def add(self, span: Span, field: Field) -> None:
        if span not in self.fields:
            self.fields[span] = []
            for block in _blocks(span):
                self._by_block[block].append(span)
        self.fields[span].append(field)
        self.spans[field.pointer] = span
        self._by_item[span, field.item] += 1

    def around(self, span: Span) -> Iterator[Field]:
        """The fields whose spans contain this one."""
        for outer in self._spans_around(span):
            yield from self.fields[outer]

    def count_around(self, span: Span, item: str | None) -> int:
        """How many fields of this list item, or outside any list, have spans that contain it."""
        return sum(self._by_item[outer, item] for outer in self._spans_around(span))

    def inside(self, span: Span) -> Iterator[Field]:
        """The fields whose spans this one contains."""
        for start, end in self._near(span):
            if span[0] <= start and end <= span[1]:
                yield from self.fields[start, end]

    def overlapping(self, span: Span) -> Iterator[Field]:
        """The fields whose spans have a character in common with this one."""
        for start, end in self._near(span):
            if start < span[1] and span[0] < end:
                yield from self.fields[start, end]

    def is_free(self, span: Span) -> bool:
        """Whether it overlaps no field's span."""
        return not any(self.overlapping(span))

    def _spans_around(self, span: Span) -> list[Span]:
        return [
            (start, end) for start, end in self._near(span) if start <= span[0] and span[1] <= end
        ]

    def _near(self, span: Span) -> set[Span]:
        return {other for block in _blocks(span) for other in self._by_block.get(block, ())}


class SpanQueue:
    """The spans of one value, best first, for the items of a list to take in turn."""

    def __init__(self, spans: list[Span], assignment: SpanAssignment) -> None:
        self._taken = assignment.fields
        # Each kind of spelling gives a separate run, in the order of the text.
        self._runs: list[list[Span]] = []
        for span in spans:
            if not self._runs or span < self._runs[-1][-1]:
                self._runs.append([])
            self._runs[-1].append(span)
        self._free = [run.copy() for run in self._runs]

    def best(self, start: int) -> Span:
        """Prefers a span that no field has taken, and then one at or after `start`."""
        if free := self._first_free(start) or self._first_free(0):
            return free
        for run in self._runs:
            index = bisect.bisect(run, (start,))
            if index < len(run):
                return run[index]
        return self._runs[0][0]

    def _first_free(self, start: int) -> Span | None:
        for run in self._free:
            index = bisect.bisect(run, (start,))
            while index < len(run) and run[index] in self._taken:
                del run[index]
            if index < len(run):
                return run[index]
        return None


def _blocks(span: Span) -> range:
    return range(span[0] // _BLOCK, span[1] // _BLOCK + 1)
