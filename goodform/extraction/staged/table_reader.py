"""Reads the members of each row of a table, with that row and its header as the passage."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import regex

from goodform.audit.grounding.currencies import CURRENCY
from goodform.documents.document import Span
from goodform.extraction.concurrency import run_together
from goodform.extraction.field_kinds import Kind, is_count
from goodform.extraction.staged.candidates import Candidate
from goodform.extraction.staged.field_reader import FieldReader
from goodform.extraction.staged.passages import Passage, lines_around
from goodform.extraction.staged.ranking import Option, assign_places, overlap
from goodform.extraction.staged.table_rows import Row, rows_that_add_up, rows_under_header

# In log-odds, as priors are.
_FITS_ITS_ROLE = 10.0
_WHOLE_WORDING = 4.0
_PER_UNIT = regex.compile(r"(?i)\b(?:unit|per|rate|of one|for one)\b")
_FIGURES = r"(?:[\p{Sc}@xX*]?\s?-?\d[\d.,]*\s?[xX*%]?)"
_WORDS = regex.compile(
    rf"\s*(?:{_FIGURES}\s+|\d+(?=\p{{Lu}}{{2}}))*(?P<words>[^|]*?\p{{L}}[^|]*?)"
    rf"(?:\s+(?:{_FIGURES}|[xX@]|{CURRENCY}))*\s*"
)


class TableReader:
    def __init__(self, columns: Sequence[FieldReader]) -> None:
        self._columns = columns
        self._lines = columns[0].lines
        numeric = [column for column in columns if column.question.kind is Kind.NUMBER]
        summed = [column for column in numeric if not _is_factor(column)]
        amounts = (summed or numeric)[-1].candidates if numeric else []
        self.found = rows_that_add_up(self._lines, amounts) or rows_under_header(
            self._lines, [column.priors.mentions for column in columns]
        )
        """Without rows if the document has no table that can be read in this way."""
        self._summed = max(reversed(summed), key=self._fit_of_amounts, default=None)
        self._by_line = [self._candidates_by_line(column) for column in columns]

    async def read(self) -> list[list[list[Option]]]:
        """For each row and each column, the ranked options."""
        return await run_together(map(self._read_row, self.found.rows))

    async def _read_row(self, row: Row) -> list[list[Option]]:
        passage = Passage(self._lines, frozenset({*row.lines, *self._header_of(row)}))
        options = await run_together(
            self._read_cell(column, row, passage, [c for n in row.lines for c in by_line[n]])
            for column, by_line in zip(self._columns, self._by_line, strict=True)
        )
        return assign_places(options)

    async def _read_cell(
        self, column: FieldReader, row: Row, passage: Passage, candidates: list[Candidate]
    ) -> list[Option]:
        # Under a header, a cell is a whole value, and the figures at its ends belong to it.
        is_trimmed = column.question.kind is Kind.TEXT and not self.found.header
        wordings = list(self._wordings(row)) if is_trimmed else []
        known = {candidate.span for candidate in candidates}
        candidates += filter(None, (column.text_at(s) for s in wordings if s not in known))
        options = await column.ask(passage, candidates, allows_runs=False)
        return [
            replace(option, score=option.score + self._bonus(column, row, option, wordings))
            for option in options
        ]

    def _bonus(self, column: FieldReader, row: Row, option: Option, wordings: list[Span]) -> float:
        candidate = option.candidate
        if not candidate:
            return 0.0
        if self.found.header:
            return _FITS_ITS_ROLE * self._header_fit(column, candidate)
        if row.amount and overlap(candidate.span, row.amount.span):
            return _FITS_ITS_ROLE if column is self._summed else -_FITS_ITS_ROLE
        if candidate.span in wordings:
            return _WHOLE_WORDING
        if row.amount and column.question.kind is Kind.NUMBER and _is_factor(column):
            has_decimals = bool(regex.search(r"[.,]\d", candidate.spellings[0]))
            is_as_expected = has_decimals != is_count(
                column.question.name, column.question.description
            )
            return _FITS_ITS_ROLE * (self._multiplies(column, row, candidate) + is_as_expected) / 2
        return 0.0

    def _header_fit(self, column: FieldReader, candidate: Candidate) -> float:
        start = candidate.span[0]
        line_start, _ = self._lines.spans[self._lines.number_at(start)]
        index = self._lines.text.count("|", line_start, start)
        cells = self.found.header.split("|")
        return column.priors.mentions.in_label(cells[index]) if index < len(cells) else 0.0

    def _multiplies(self, column: FieldReader, row: Row, factor: Candidate) -> bool:
        """Whether it and another number of the row give the row's amount."""
        assert row.amount
        others = (
            other
            for line in row.lines
            for other in self._by_line[self._columns.index(column)][line]
            if other.span not in (factor.span, row.amount.span)
        )
        return any(
            math.isclose(factor.value * other.value, row.amount.value, abs_tol=0.011)
            for other in others
        )

    def _wordings(self, row: Row) -> Iterator[Span]:
        """The words of each cell, without the figures at its two ends."""
        for number in row.lines:
            start, end = self._lines.spans[number]
            if row.amount and start <= row.amount.span[0] < end:
                end = row.amount.span[0]
            for cell in regex.finditer(r"[^|]+", self._lines.text, pos=start, endpos=end):
                if found := _WORDS.fullmatch(self._lines.text, *cell.span()):
                    yield found.span("words")

    def _header_of(self, row: Row) -> set[int]:
        start, end = self._lines.spans[row.lines[-1]]
        if "|" not in self._lines.text[start:end]:
            return set()
        return lines_around(row.amount.span if row.amount else (end - 1, end), self._lines)

    def _fit_of_amounts(self, column: FieldReader) -> float:
        return sum(column.priors.of(row.amount) for row in self.found.rows[:1] if row.amount)

    def _candidates_by_line(self, column: FieldReader) -> dict[int, list[Candidate]]:
        by_line = defaultdict(list)
        for candidate in column.candidates:
            numbers = self._lines.numbers_of(candidate.span)
            if len(numbers) == 1:
                by_line[numbers[0]].append(candidate)
        return by_line


def _is_factor(column: FieldReader) -> bool:
    """Whether it is a count or a rate, and so not what the table adds up."""
    question = column.question
    is_rate = _PER_UNIT.search(f"{question.wording} {question.description}")
    return bool(is_rate) or is_count(question.name, question.description)
