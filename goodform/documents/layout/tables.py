"""Finds the stretches of a block's lines whose cells stand in columns."""

from collections.abc import Iterator
from dataclasses import dataclass

from goodform.documents.layout import headers
from goodform.documents.layout.columns import Columns, Fit
from goodform.documents.layout.lines import INTERLEAVED, LEADING, Line, pitch

# Notes and subheadings may interrupt a table for this many lines.
_LONGEST_INTERRUPTION = 4
_WIDEST_ROW_GAP = 4
# With more, the separators of the empty cells could outgrow the text.
_MOST_COLUMNS = 64


@dataclass(frozen=True)
class Table:
    lines: list[Line]
    columns: Columns
    header_length: int
    """How many of its lines are known to make up its header."""
    is_grid: bool
    """False for a form, whose empty cells mean nothing."""
    value_columns: frozenset[int]


def tables_in(lines: list[Line]) -> Iterator[Table | Line]:
    """The tables, and the lines between them."""
    done = start = 0
    while start < len(lines):
        if not 2 <= len(lines[start].cells) <= _MOST_COLUMNS:
            start += 1
            continue
        columns = Columns(lines[start].cells)
        stop = _grow(columns, lines, start)
        while start > done and _begins_a_cell(lines[start - 1], lines[start], columns):
            start -= 1
            columns.add(lines[start].cells)
        yield from lines[done:start]
        yield _table(lines[start:stop], columns) if stop - start > 1 else lines[start]
        done = start = stop
    yield from lines[done:]


def _grow(columns: Columns, lines: list[Line], start: int) -> int:
    """Adds the lines that fit to the columns, and gives the index after the last one."""
    stop = start + 1
    has_values = lines[start].has_value
    for index in range(start + 1, len(lines)):
        line = lines[index]
        distance = pitch(lines[index - 1], line)
        fit = columns.fit(line)
        if index - stop > _LONGEST_INTERRUPTION or len(columns) + fit.new > _MOST_COLUMNS:
            break
        is_exact = not (fit.new or fit.clashing)
        if distance > _WIDEST_ROW_GAP and not (is_exact and fit.aligned >= 3 and line.has_value):
            break
        is_new_header = len(line.cells) >= 3 and not line.has_value and not is_exact
        if has_values and is_new_header and distance > INTERLEAVED:
            break
        if index > stop:
            # After an interruption, only an unmistakable row takes the table up again.
            fits = is_exact and fit.aligned >= 2
        else:
            is_near_top = not has_values and index - start <= headers.TALLEST_HEADER
            fits = _is_next_line(fit, distance, len(columns), is_near_top)
        if not fits:
            continue
        if len(line.cells) > 2 or distance < INTERLEAVED:
            columns.add(line.cells)
        elif len(line.cells) == 2:
            # The label of a total says nothing about the columns, and nor does a lone note.
            is_settled = has_values and len(columns) > 2
            columns.add([cell for cell in line.cells if cell.is_value or not is_settled])
        has_values = has_values or line.has_value
        stop = index + 1
    return stop


def _is_next_line(fit: Fit, distance: float, width: int, is_near_top: bool) -> bool:
    """Whether a line right below a table of `width` columns belongs to it."""
    cells = sum(fit)
    if distance < INTERLEAVED:
        return not fit.clashing
    if cells == 1:
        return fit.aligned == 1 or (fit.new == 1 and distance <= LEADING)
    if is_near_top and not fit.clashing:
        # The columns are not all known yet, and a heading need not overlap its values.
        return distance <= LEADING or cells <= width or fit.new < fit.aligned
    if fit.aligned < max(fit.new, 1):
        return False
    # A row may have a cell that spans columns, but a pair with one is something else.
    return 2 * fit.clashing <= fit.aligned + (1 if width > 2 or fit.new else 0)


def _begins_a_cell(line: Line, below: Line, columns: Columns) -> bool:
    """Whether a line above a table is the top of a tall cell, and not a title."""
    distance = pitch(line, below)
    if len(line.cells) > 1 or distance > LEADING:
        return False
    span = columns.under(line.cells[0])
    if distance < INTERLEAVED:
        return len(span) <= 1
    return len(span) == 1 and (span.start > 0 or below.cells[0].starts_in_lower_case)


def _table(lines: list[Line], columns: Columns) -> Table:
    if body := headers.first_line_of_values(lines):
        rows = [line for line in lines[body:] if len(line.cells) > 1]
        columns.join_headers_to_values(lines[:body], rows)
    numeric = headers.value_columns(lines, columns)
    length = headers.header_length(lines, columns, numeric)
    # A heading higher up may well span several columns.
    if length:
        lines[length - 1] = headers.with_headings_apart(lines[length - 1], columns)
    return Table(
        lines, columns, length, headers.is_grid(lines, columns, numeric), frozenset(numeric)
    )
