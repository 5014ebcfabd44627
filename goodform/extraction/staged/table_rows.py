"""Finds the rows of a table: by amounts that add up to one below them, or by its header."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal

import regex

from goodform.extraction.staged.candidates import Candidate
from goodform.extraction.staged.lines import Lines
from goodform.extraction.staged.mentions import Mentions

# How many of the amounts below a table may be its sum, where no cells mark its rows.
_MOST_LINES_TO_SUM = 3
_MOST_STARTS = 200
_AMOUNT = regex.compile(r"\p{Sc}|\d[.,]\d|^(?!(?:19|20)\d\d$)\d{3,7}$")
_AFTER_AMOUNT = regex.compile(r"[^\p{L}\d%]*\p{L}{0,3}\W*")
_WORD = regex.compile(r"\p{L}{3}|\p{Lo}")
_PERCENT = regex.compile(" ?%")
_CELLS_OF_A_TABLE = 3
_CLEAR_LABEL = 0.5


@dataclass(frozen=True)
class Row:
    lines: range
    amount: Candidate | None = None
    """Set where the rows were found by their sum."""


@dataclass(frozen=True)
class _AmountLine:
    """A line that ends in an amount."""

    number: int
    amount: Candidate
    size: Decimal
    cells: int
    figures: int
    """How many numbers it has, but for percentages."""
    header: str
    """The last line above it that has several cells and no digit."""


def rows_under_header(lines: Lines, columns: Sequence[Mentions]) -> list[Row]:
    """The lines with as many cells as a header that names most of the columns, on every page."""
    rows = []
    width = 0
    for number in range(len(lines)):
        cells = lines[number].split("|")
        named = sum(any(each.in_label(cell) >= _CLEAR_LABEL for cell in cells) for each in columns)
        has_digits = regex.search(r"\d", lines[number])
        if len(cells) > 1 and not has_digits and named >= max(2, len(columns) / 2):
            width = len(cells)
        elif len(cells) == width:
            rows.append(Row(range(number, number + 1)))
    return rows


def rows_that_add_up(lines: Lines, numbers: Sequence[Candidate]) -> list[Row]:
    """The first run of lines that does, at its longest. Empty if rows seem to be left out."""
    amount_lines = _amount_lines(lines, numbers)
    # A line such as `Paid: 5.00` is a label with its value, and no row.
    possible = [
        line for line in amount_lines if not regex.search(r":\W*\d\S*$", lines[line.number])
    ]
    runs = [run for column in _columns(possible) for run in _runs_that_add_up(column, amount_lines)]
    if not runs:
        return []
    run = max(runs, key=lambda run: (_has_cells(run), -run[0].number, len(run)))
    if _leaves_rows_out(run, possible):
        return []
    return _with_their_words(lines, run)


def _amount_lines(lines: Lines, numbers: Sequence[Candidate]) -> list[_AmountLine]:
    last: dict[int, Candidate] = {}
    figures: Counter[int] = Counter()
    for candidate in sorted(numbers, key=lambda each: (each.span[1], each.span[0])):
        number = lines.number_at(candidate.span[0])
        last[number] = candidate
        if not _PERCENT.match(lines.text, candidate.span[1]):
            figures[number] += 1
    amount_lines = []
    header = ""
    for number, (_, end) in enumerate(lines.spans):
        cells = lines[number].count("|") + 1
        if cells >= _CELLS_OF_A_TABLE and not regex.search(r"\d|\| \||^\|", lines[number]):
            header = lines[number]
        amount = last.get(number)
        if amount and _is_closing_amount(amount, lines.text, end):
            size = Decimal(str(amount.value))
            amount_lines.append(_AmountLine(number, amount, size, cells, figures[number], header))
    return amount_lines


def _is_closing_amount(number: Candidate, text: str, line_end: int) -> bool:
    """A short code, such as that of a tax rate, may follow it."""
    is_last = _AFTER_AMOUNT.fullmatch(text, number.span[1], line_end)
    return bool(is_last and _AMOUNT.search(number.spellings[-1]))


def _columns(possible: Sequence[_AmountLine]) -> list[list[_AmountLine]]:
    """All the lines, and those that are laid out alike, which passes over notes and page ends."""
    alike: dict[Hashable, list[_AmountLine]] = defaultdict(list)
    for line in possible:
        alike["all"].append(line)
        if line.cells >= _CELLS_OF_A_TABLE:
            alike["cells", line.cells].append(line)
        elif line.figures > 1:
            alike["figures"].append(line)
    return list(alike.values())


def _runs_that_add_up(
    column: Sequence[_AmountLine], amount_lines: Sequence[_AmountLine]
) -> Iterator[Sequence[_AmountLine]]:
    index_of = {line.number: index for index, line in enumerate(amount_lines)}
    last_index_of = {line.size: index for index, line in enumerate(amount_lines)}
    for start, first in enumerate(column[:_MOST_STARTS]):
        total = Decimal(0)
        for end in range(start, len(column) if first.size else start):
            line = column[end]
            is_like_first = line.figures == first.figures > 1
            is_their_sum = end - start > 1 and line.size == total and not is_like_first
            if is_their_sum or line.header != first.header:
                break
            total += line.size
            index = index_of[line.number]
            below = amount_lines[index + 1 : index + 1 + _MOST_LINES_TO_SUM]
            is_further_below = _has_cells([first, line]) and last_index_of.get(total, 0) > index
            if is_further_below or any(other.size == total for other in below):
                yield column[start : end + 1]


def _has_cells(run: Sequence[_AmountLine]) -> bool:
    return min(run[0].cells, run[-1].cells) >= _CELLS_OF_A_TABLE


def _leaves_rows_out(run: Sequence[_AmountLine], possible: Sequence[_AmountLine]) -> bool:
    """Whether several other lines have the layout of its rows, where that is distinctive."""
    layouts = {(line.cells, line.figures) for line in run if line.figures > 1}
    taken = {line.number for line in run}
    others = [
        line
        for line in possible
        if line.number not in taken and (line.cells, line.figures) in layouts
    ]
    return len(others) > 2


def _with_their_words(lines: Lines, run: Sequence[_AmountLine]) -> list[Row]:
    """A line of figures alone belongs with the line of words above it, or else below it."""
    taken = {line.number for line in run}
    rows = []
    for line in run:
        numbers = [line.number]
        if not _WORD.search(lines[line.number]):
            beside = (line.number - 1, line.number + 1)
            free = (n for n in beside if 0 <= n < len(lines) and n not in taken)
            numbers += [n for n in free if _WORD.search(lines[n])][:1]
        taken.update(numbers)
        rows.append(Row(range(min(numbers), max(numbers) + 1), line.amount))
    return rows
