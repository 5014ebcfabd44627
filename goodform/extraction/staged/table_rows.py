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
_LABELLED = regex.compile(r":\W*\d\S*$")
_RULER = regex.compile(r"[\s|:=+-]*")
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


@dataclass(frozen=True)
class Table:
    rows: Sequence[Row] = ()
    is_complete: bool = True
    """False if lines that may be rows were passed over."""
    header: str = ""
    """Set where the rows were found by it."""

    @property
    def lines(self) -> set[int]:
        return {number for row in self.rows for number in row.lines}


def rows_under_header(lines: Lines, columns: Sequence[Mentions]) -> Table:
    """The lines with cells under a header that names most of the columns, on every page."""
    header = next((lines[n] for n in range(len(lines)) if _names(lines[n], columns)), None)
    if header is None:
        return Table()
    numbers: list[int] = []
    is_open, is_complete = False, True
    for number in range(len(lines)):
        line = lines[number]
        if line == header:
            is_open = True
        elif "|" not in line:
            # One line without cells may be a note, or the rest of a cell.
            is_open &= number + 1 < len(lines) and "|" in lines[number + 1]
            is_complete &= not is_open
        elif is_open and not _RULER.fullmatch(line):
            numbers.append(number)
            is_complete &= line.count("|") == header.count("|")
        elif numbers and not is_open:
            is_complete &= line.count("|") != header.count("|")
    return Table([Row(range(number, number + 1)) for number in numbers], is_complete, header)


def _names(line: str, columns: Sequence[Mentions]) -> bool:
    cells = line.split("|")
    if len(cells) < 2 or regex.search(r"\d", line):
        return False
    named = sum(any(each.in_label(cell) >= _CLEAR_LABEL for cell in cells) for each in columns)
    return named >= max(2, len(columns) / 2)


def rows_that_add_up(lines: Lines, numbers: Sequence[Candidate]) -> Table | None:
    """The first run of lines that does, at its longest."""
    amount_lines = _amount_lines(lines, numbers)
    # A line such as `Paid: 5.00` is a label with its value, and no row.
    possible = [line for line in amount_lines if not _LABELLED.search(lines[line.number])]
    runs = [run for column in _columns(possible) for run in _runs_that_add_up(column, amount_lines)]
    if not runs:
        return None
    run = max(runs, key=lambda run: (_has_cells(run), -run[0].number, len(run)))
    if _leaves_rows_out(run, possible):
        return None
    is_complete = not (_has_second_section(run, runs) or _skips_a_row(run, lines))
    return Table(_with_their_words(lines, run), is_complete)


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
            if line.header != first.header:
                break
            is_like_first = line.figures == first.figures > 1
            # It may equal those before it by chance, but a run that ends in its own sum is none.
            is_their_sum = end - start > 1 and line.size == total and not is_like_first
            total += line.size
            if is_their_sum:
                continue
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


def _has_second_section(run: Sequence[_AmountLine], runs: Sequence[Sequence[_AmountLine]]) -> bool:
    """Whether later lines of the same table add up too, and do so without this run's sum."""
    total = sum(line.size for line in run)
    return any(
        len(other) > 1
        and other[0].number > run[-1].number
        and (other[0].header, other[0].cells) == (run[0].header, run[0].cells)
        and all(line.size != total for line in other)
        for other in runs
    )


def _skips_a_row(run: Sequence[_AmountLine], lines: Lines) -> bool:
    """Whether a line among its rows has their cells, and no amount."""
    taken = {line.number for line in run}
    others = (lines[n] for n in range(run[0].number, run[-1].number) if n not in taken)
    return _has_cells(run) and any(
        line.count("|") + 1 == run[0].cells and line != run[0].header and line[0] != "|"
        for line in others
    )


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
