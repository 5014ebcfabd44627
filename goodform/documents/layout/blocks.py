"""Cuts a page into blocks, such as columns, that are read one after the other."""

import bisect
import itertools
from collections.abc import Iterator

from goodform.documents.layout.gutters import Gutter, extended, gutters_in
from goodform.documents.layout.lines import LEADING, Line, lines_of, pitch
from goodform.documents.layout.sides import Sides

_BLANK_LINE = 1.85
_WIDE_HEADER = 5
_LOOSE_ROWS = 3
_WIDEST_PARAGRAPH_GAP = 5
# Each level of cuts costs one pass over the page.
_DEEPEST = 6


def blocks_of(lines: list[Line], depth: int = 0) -> Iterator[list[Line]]:
    done = 0
    for gutter in _cuts(lines) if depth < _DEEPEST else ():
        yield lines[done : gutter.start]
        sides = Sides(lines[gutter.start : gutter.stop], gutter)
        for side in (sides.left, sides.right):
            yield from blocks_of(lines_of(cell for row in side for cell in row), depth + 1)
        done = gutter.stop
    yield lines[done:]


def _cuts(lines: list[Line]) -> list[Gutter]:
    """The gutters to cut along, from top to bottom. No two share a line."""
    if all(len(line.cells) == 1 for line in lines) and not _changes_sides(lines):
        return []
    paragraphs = _bands(lines, _BLANK_LINE)
    gutters = [gutter for band in _bands(lines, _LOOSE_ROWS) for gutter in gutters_in(lines, band)]
    gutters.sort(key=lambda gutter: (gutter.start - gutter.stop, -gutter.width))
    is_taken = [False] * len(lines)
    cuts = []
    for gutter in gutters:
        start, stop = gutter.start, gutter.stop
        if stop - start < 2 or any(is_taken[start:stop]):
            continue
        sides = Sides(lines[start:stop], gutter)
        if not sides.are_independent():
            continue
        for step in (-1, 1):
            neighbours = _free_bands(paragraphs, gutter, step, is_taken)
            gutter = _grown(gutter, lines, neighbours, sides)
        is_taken[gutter.start : gutter.stop] = [True] * (gutter.stop - gutter.start)
        cuts.append(gutter)
    return sorted(cuts, key=lambda gutter: gutter.start)


def _changes_sides(lines: list[Line]) -> bool:
    return any(
        above.cells[0].right < below.cells[0].left for above, below in itertools.pairwise(lines)
    )


def _bands(lines: list[Line], loosest: float) -> list[range]:
    """The stretches of lines between blank lines that cross the whole block.

    A header stays with its rows, and loosely set lines with each other, up to a pitch of `loosest`.
    """
    pitches = [pitch(above, below) for above, below in itertools.pairwise(lines)]
    starts = [0]
    for index, distance in enumerate(pitches):
        is_loose = min(pitches[max(index - 1, 0) : index + 2]) > _BLANK_LINE
        widest = loosest if is_loose or lines[index].could_be_header else _BLANK_LINE
        if distance > widest or _starts_a_table(lines[index : index + 5]):
            starts.append(index + 1)
    return [range(start, stop) for start, stop in itertools.pairwise([*starts, len(lines)])]


def _starts_a_table(lines: list[Line]) -> bool:
    """Whether the second of these lines is a header, and not the end of a wrapped one."""
    above, header, *below = lines
    if len(header.cells) < 3 or any(cell.has_digit for cell in header.cells):
        return False
    if len(above.cells) > 1 and not above.has_value and pitch(above, header) <= LEADING:
        return False
    if len(header.cells) >= _WIDE_HEADER:
        return any(sum(cell.is_value for cell in line.cells) >= 2 for line in below)
    # A form's line of a few words looks the same, but has no row of figures below it.
    rows = itertools.takewhile(lambda line: not line.could_be_header, below)
    return header.could_be_header and any(line.has_values_side_by_side for line in rows)


def _free_bands(
    bands: list[range], gutter: Gutter, step: int, is_taken: list[bool]
) -> Iterator[range]:
    """Going up or down from the gutter, if it reaches the edge of its own band."""
    edge = gutter.start if step < 0 else gutter.stop
    index = bisect.bisect_left(bands, edge, key=lambda band: band.start)
    if index == len(bands) or bands[index].start != edge:
        return
    for number in range(index - 1, -1, -1) if step < 0 else range(index, len(bands)):
        if any(is_taken[bands[number].start : bands[number].stop]):
            return
        yield bands[number]


def _grown(gutter: Gutter, lines: list[Line], bands: Iterator[range], seed: Sides) -> Gutter:
    """Columns go on past a blank line that both happen to have."""
    is_prose = seed.are_prose()
    margin = min(row[0].left for row in seed.right)
    for band in bands:
        edge = band.stop if band.start < gutter.start else band.start
        longer = extended(gutter, lines, band)
        if longer is None or pitch(lines[edge - 1], lines[edge]) > _WIDEST_PARAGRAPH_GAP:
            break
        sides = Sides(lines[band.start : band.stop], longer)
        if sides.are_bound():
            break
        if sides.left and sides.right:
            first = min((row[0] for row in sides.right), key=lambda cell: cell.left)
            belongs = abs(first.left - margin) <= 2 * first.height
        else:
            # One column of an article may be longer than the other.
            belongs = is_prose
        if not belongs:
            break
        gutter = longer
    return gutter
