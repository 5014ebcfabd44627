"""Chooses the lines of a document that the model is shown for one field."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from goodform.documents.document import Span
from goodform.extraction.staged.lines import Lines

_MOST_HEADER_DISTANCE = 30
_PROSE_MARGIN = 40


@dataclass(frozen=True)
class Passage:
    """Some lines of a document, in its order."""

    lines: Lines
    numbers: frozenset[int]

    @property
    def text(self) -> str:
        return "\n".join(self.lines[number] for number in sorted(self.numbers))

    def holds(self, span: Span) -> bool:
        return self.numbers.issuperset(self.lines.numbers_of(span))

    def stretches(self) -> list[Span]:
        """Its lines, with those of one paragraph joined."""
        stretches: list[Span] = []
        for number in sorted(self.numbers):
            start, end = self.lines.spans[number]
            if number - 1 in self.numbers and self.lines.is_prose[number - 1]:
                start, _ = stretches.pop()
            stretches.append((start, end))
        return stretches


def passage_for(
    spans: Iterable[Span], lines: Lines, most_tokens: int, count_tokens: Callable[[str], int]
) -> Passage:
    """Takes the spans in turn, each with the lines that explain it, until the next won't fit."""
    numbers: set[int] = set()
    tokens = 0
    for span in spans:
        added = lines_around(span, lines) - numbers
        tokens += sum(count_tokens(lines[number]) + 1 for number in added)
        if numbers and tokens > most_tokens:
            break
        numbers |= added
    return Passage(lines, frozenset(numbers))


def lines_around(span: Span, lines: Lines) -> set[int]:
    """A span's own lines, with the rest of its sentence or the line that labels it."""
    own = lines.numbers_of(span)
    first, last = own[0], own[-1]
    numbers = set(own)
    if first and lines.is_prose[first - 1] and span[0] - lines.spans[first][0] < 2 * _PROSE_MARGIN:
        numbers.add(first - 1)
    is_near_end = lines.spans[last][1] - span[1] < _PROSE_MARGIN
    if lines.is_prose[last] and is_near_end and last + 1 < len(lines):
        numbers.add(last + 1)
    before, above = lines.labels_at(span[0])
    if above and (not before or "|" in lines[first]):
        earlier = range(first - 1, max(first - _MOST_HEADER_DISTANCE, -1), -1)
        numbers.add(next((number for number in earlier if above in lines[number]), first))
    return numbers
