"""Judges whether the text on the two sides of a gutter is read across it, or side after side.

Cutting a table or a label from its values loses the meaning, while failing to cut only interleaves
lines. So a cut needs evidence for it, and none against it.
"""

import itertools
import re
import statistics
from collections.abc import Iterable, Sequence

from goodform.documents.layout.cells import Cell, extent
from goodform.documents.layout.gutters import Gutter
from goodform.documents.layout.lines import LEADING, Line, pitch

# Four to six digits that are no year, or the British and Canadian form.
_POSTCODE = re.compile(
    r"(?<![\d.,/#])(?!(?:19|20)\d\d\b)\b\d{4,6}\b(?![.,/]\d)"
    r"|\b[A-Z]{1,2}\d[A-Z\d]? \d[A-Z][A-Z\d]\b"
)
_STREET = re.compile(r"(?:^|, )\d{1,5}\w?,? \D|\D \d{1,4}\w?$")
_HOUSE_NUMBER = re.compile(r"\d{1,5}\w?,? [^\W\d_]{2}")
_LONGEST_ADDRESS = 12


class Sides:
    """The cells to the left and to the right of a gutter, line by line."""

    def __init__(self, lines: Sequence[Line], gutter: Gutter) -> None:
        self._lines = lines
        self._gutter = gutter
        self.left: list[list[Cell]] = []
        self.right: list[list[Cell]] = []
        self._shared: list[tuple[list[Cell], list[Cell]]] = []
        for line in lines:
            count = sum(cell.left < gutter.right for cell in line.cells)
            left, right = line.cells[:count], line.cells[count:]
            if left:
                self.left.append(left)
            if right:
                self.right.append(right)
            if left and right:
                self._shared.append((left, right))

    def are_independent(self) -> bool:
        if len(self.left) < 2 or not self.right or self._are_labels_and_values():
            return False
        addresses = _count_addresses(self.left)
        if self._have_header() or self._have_table_row():
            # A small table may stand beside an address, but several addresses are its column.
            is_short = len(self._lines) <= _LONGEST_ADDRESS
            has_amounts = any(cell.is_amount for row in self.right for cell in row)
            return addresses == 1 and is_short and not has_amounts
        if _count_addresses(self.right) == 1 and _are_pairs(self.left):
            return True
        return (
            addresses > 0
            or self._are_two_blocks()
            or self.are_prose()
            or self._have_their_own_labels()
            or self._are_out_of_step()
        )

    def are_bound(self) -> bool:
        """Whether anything says that the lines are to be read across."""
        if not (self.left and self.right):
            return False
        return self._are_labels_and_values() or self._have_header() or self._have_table_row()

    def are_prose(self) -> bool:
        if not (_flows([row[-1] for row in self.left]) and _flows([row[0] for row in self.right])):
            return False
        return _is_only_prose(self.left + self.right) and self._rows_of_paragraphs() < 2

    def _are_labels_and_values(self) -> bool:
        if _mostly(row[0].is_value or row[0].text[0] == ":" for row in self.right):
            return True
        if _mostly(len(row) == 1 and _is_key(row[0]) for row in self.left):
            return True
        pairs = sum(
            left[-1].is_label and not right[0].starts_with_label and not right[0].is_prose
            for left, right in self._shared
        )
        labels = sum(row[-1].is_label for row in self.left)
        if labels == len(self.left) and not _mostly(row[0].starts_with_label for row in self.right):
            return True
        return pairs >= 2 and 2 * pairs >= len(self._shared)

    def _have_header(self) -> bool:
        """Whether one of the first lines names columns on both sides."""
        for left, right in self._shared[:1]:
            cells = left + right
            is_words = not any(cell.has_digit or cell.starts_with_label for cell in cells)
            return len(cells) >= 3 and is_words and not _mostly(cell.is_prose for cell in cells)
        return False

    def _have_table_row(self) -> bool:
        return any(line.has_values_side_by_side for line in self._lines)

    def _have_their_own_labels(self) -> bool:
        if _mostly(row[0].starts_with_label for row in self.right) or _are_pairs(self.right):
            return True
        if len(self.right) < 2 or not self._shared:
            return False
        first_left, first_right = self._shared[0]
        if first_left[-1].is_label and first_right[0].is_label:
            return True
        return all(_ends_in_pair(left) for left, _ in self._shared)

    def _are_two_blocks(self) -> bool:
        """An address without a postcode is weak evidence, so the other side must give some."""
        return any(
            _names_a_party(side) and (_names_a_party(other) or _are_references(other))
            for side, other in ((self.left, self.right), (self.right, self.left))
        )

    def _are_out_of_step(self) -> bool:
        """Whether each side is closely set, with line spacing that takes no notice of the other."""
        left, right = [row[-1] for row in self.left], [row[0] for row in self.right]
        if len(right) < 2 or self._gutter.width < 2 * right[0].height:
            return False
        # Values typed into a form may all stand a little above their labels.
        offsets = [pitch(before[-1], after[0]) for before, after in self._shared]
        usual = statistics.median_low(offsets) if offsets else 0
        level = sum(abs(offset - usual) <= 0.3 for offset in offsets)
        if min(len(left), len(right)) - level < max(2, 0.4 * min(len(left), len(right))):
            return False
        is_centred = abs(pitch(left[0], right[0]) + pitch(left[-1], right[-1])) < 0.5
        return not is_centred and _is_closely_set(left) and _is_closely_set(right)

    def _rows_of_paragraphs(self) -> int:
        """How often both sides begin afresh after a gap, as the rows of a table do."""
        pitches = [pitch(above, below) for above, below in itertools.pairwise(self._lines)]
        usual = statistics.median_low(pitches)
        return sum(
            distance > 1.3 * usual
            and len(line.cells) > 1
            and all(cell.text[0].isupper() for cell in line.cells)
            for distance, line in zip(pitches, self._lines[1:], strict=True)
        )


def _mostly(answers: Iterable[bool]) -> bool:
    counted = list(answers)
    return 2 * sum(counted) > len(counted)


def _is_key(cell: Cell) -> bool:
    """A date, a number or a letter that the rest of its line belongs to."""
    return cell.is_value or len(cell.text) <= 3


def _ends_in_pair(row: list[Cell]) -> bool:
    if row[-1].is_label:
        return False
    return row[-1].starts_with_label or (len(row) > 1 and row[-2].is_label)


def _are_pairs(rows: list[list[Cell]]) -> bool:
    """Labels without colons, such as an invoice's number and date. A column's values are alike."""
    if any(len(row) > 2 for row in rows) or _mostly(row[0].has_digit for row in rows):
        return False
    values = [row[1] for row in rows if len(row) == 2]
    if len(values) < 2 or 2 * len(values) <= len(rows) or not values[0].has_digit:
        return False
    if any(value.starts_with_label for value in values):
        return False
    if _mostly(value.is_amount for value in values):
        return False
    shapes = {value.shape for value in values}
    return len(shapes) >= 2 and 2 * len(shapes) > len(values)


def _count_addresses(rows: list[list[Cell]]) -> int:
    """How many postcodes follow a street. 0 if the side holds more than a stack of single cells."""
    if any(len(row) > 1 for row in rows):
        return 0
    cells = [row[0] for row in rows]
    count = 0
    street = None
    for index, cell in enumerate(cells):
        if street is not None and index - street <= 3 and _POSTCODE.search(cell.text):
            count += 1
            street = None
        elif _STREET.search(cell.text):
            street = index
    # Labels that stand beside an address, on lines of their own, are no part of it.
    right = max((cell.right for cell in cells if cell.has_digit), default=0)
    return count if all(cell.left < right for cell in cells) else 0


def _names_a_party(rows: list[list[Cell]]) -> bool:
    """A short stack of lines under a heading such as "Bill to:", or with one street among them."""
    if not 2 <= len(rows) <= _LONGEST_ADDRESS or any(len(row) > 1 for row in rows):
        return False
    first, *others = (row[0] for row in rows)
    if any(cell.is_label for cell in others):
        return False
    return first.is_label or sum(bool(_HOUSE_NUMBER.match(cell.text)) for cell in others) == 1


def _are_references(rows: list[list[Cell]]) -> bool:
    """Lines that hold both a label and its value, such as "Invoice 2041"."""
    if any(len(row) > 1 for row in rows):
        return False
    cells = [row[0] for row in rows]
    return _mostly(
        cell.text[0].isalpha() and cell.has_digit and not cell.is_value for cell in cells
    )


def _flows(cells: list[Cell]) -> bool:
    """Whether sentences run on from line to line."""
    if len(cells) < 2 or _mostly(not cell.is_prose for cell in cells):
        return False
    run_on = sum(cell.text[0].isalpha() and not cell.text[0].isupper() for cell in cells)
    return 3 * run_on >= len(cells)


def _is_only_prose(rows: list[list[Cell]]) -> bool:
    """A narrow column at either edge makes the paragraphs the cells of a table."""
    cells = [cell for row in rows for cell in row]
    prose = [cell for cell in cells if cell.is_prose]
    left, right = extent(prose)
    return sum(cell.right < left or cell.left > right for cell in cells) * 12 <= len(rows)


def _is_closely_set(cells: list[Cell]) -> bool:
    return _mostly(pitch(above, below) <= LEADING for above, below in itertools.pairwise(cells))
