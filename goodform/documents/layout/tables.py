"""Finds the stretches of a block's lines whose cells stand in columns."""

from collections.abc import Iterator
from dataclasses import dataclass

from goodform.documents.layout import headers
from goodform.documents.layout.columns import Columns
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
        if (
            index - stop > _LONGEST_INTERRUPTION
            or len(columns) + len(line.cells) > 2 * _MOST_COLUMNS
        ):
            break
        is_full_row = fit.aligned >= 3 and line.has_value and not (fit.new or fit.clashing)
        if distance > _WIDEST_ROW_GAP and not is_full_row:
            break
        is_new_header = len(line.cells) >= 3 and not line.has_value and (fit.new or fit.clashing)
        if has_values and is_new_header and distance > INTERLEAVED:
            break
        is_in_header = not has_values and index - start <= headers.TALLEST_HEADER
        if index > stop:
            fits = is_full_row or (fit.aligned >= 2 and not (fit.new or fit.clashing))
        elif distance < INTERLEAVED:
            fits = not fit.clashing
        elif len(line.cells) == 1:
            fits = fit.aligned == 1 or (fit.new == 1 and distance <= LEADING)
        elif is_in_header and not fit.clashing:
            fits = distance <= LEADING or len(line.cells) <= len(columns) or fit.new < fit.aligned
        else:
            fits = fit.aligned >= max(fit.new, 1) and 2 * fit.clashing <= fit.aligned + 1
            fits = fits and fit.aligned + fit.new >= 2 * fit.clashing - (len(columns) > 2)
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
