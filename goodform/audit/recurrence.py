"""Finds where a document states a field again, with the same value or with a rival one."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import regex

from goodform.audit.grounding.grounded_answer import GroundedAnswer
from goodform.audit.statements import Likeness, Shape, Statement, shape_of, statements_in
from goodform.schema.fields import Field

_MOST_FIELDS = 60
_MARK_BETWEEN_DIGITS = regex.compile(r"\d[.,]\d")


class Reach(NamedTuple):
    """Something stands before any cut that is after `left`, and after any cut up to `right`."""

    left: int
    right: int


@dataclass(frozen=True)
class Recurrence:
    """Where else one field is stated. A cut is an offset that parts the text in two."""

    pointer: str
    shape: Shape
    start: int
    """Of the field's own span."""
    repeats: Reach
    """Of the field's own value."""
    rivals: Mapping[Likeness, Reach]
    """Of other values, by their best label. One that stands on both sides of a cut is left out."""
    values_under_label: int
    """How many rivals have the very same label."""

    def cuts(self) -> Iterator[int]:
        """The cuts at which the answers of the other methods change."""
        for reach in (Reach(self.start, self.start), self.repeats, *self.rivals.values()):
            yield from (reach.left + 1, reach.right, reach.right + 1)

    def repeats_across(self, cut: int) -> bool:
        return self._is_across(self.repeats, cut)

    def rival_across(self, cut: int) -> Likeness | None:
        """The best label of a value that stands only on the other side, if there is one."""
        across = (label for label, reach in self.rivals.items() if self._is_across(reach, cut))
        return max(across, default=None)

    def _is_across(self, reach: Reach, cut: int) -> bool:
        return reach.right >= cut if self.start < cut else reach.left < cut


def recurrences(answer: GroundedAnswer) -> list[Recurrence]:
    """One for each value outside lists that is a date or a number, or that has a label."""
    outside_lists = [(field, span) for field, span in answer.found if field.item is None]
    found = []
    for field, (start, end) in outside_lists[:_MOST_FIELDS]:
        shape = shape_of(field)
        statements = statements_in(answer.text, shape, answer.profile.locale.months)
        at_span = (each for each in statements if each.span[0] < end and start < each.span[1])
        own = next(at_span, None)
        # The first words of a name are no label of its last.
        if own is None or (shape is Shape.NAME and own.span[0] > start):
            continue
        if own.label.words or shape in (Shape.DATE, Shape.NUMBER):
            found.append(_recurrence(answer, field, own, statements))
    return found


def _recurrence(
    answer: GroundedAnswer, field: Field, own: Statement, statements: Sequence[Statement]
) -> Recurrence:
    shape = shape_of(field)
    repeats = [own.span[0]]
    offsets: dict[str, list[int]] = defaultdict(list)
    best_labels: dict[str, Likeness] = {}
    for other in statements:
        likeness = own.label.likeness(other.label)
        if other.key == own.key:
            # An amount or a name may turn up twice by chance, unless its label says otherwise.
            if likeness or shape in (Shape.DATE, Shape.IDENTIFIER):
                repeats.append(other.span[0])
            continue
        offsets[other.key].append(other.span[0])
        # What another field or a list's item took is accounted for.
        if _may_rival(answer.text, shape, own, other) and answer.assignment.is_free(other.span):
            best_labels[other.key] = max(likeness, best_labels.get(other.key, likeness))
    rivals: dict[Likeness, Reach] = {}
    for key, likeness in best_labels.items():
        reach = Reach(left=offsets[key][-1], right=offsets[key][0])
        so_far = rivals.get(likeness, reach)
        rivals[likeness] = Reach(min(reach.left, so_far.left), max(reach.right, so_far.right))
    count = list(best_labels.values()).count(Likeness.SAME)
    own_reach = Reach(min(repeats), max(repeats))
    return Recurrence(field.pointer, shape, own.span[0], own_reach, rivals, count)


def _may_rival(text: str, shape: Shape, own: Statement, other: Statement) -> bool:
    likeness = own.label.likeness(other.label)
    if shape is Shape.DATE or likeness is Likeness.SAME:
        return True
    if shape is Shape.NUMBER:
        # A count does not rival a price.
        own_mark = _MARK_BETWEEN_DIGITS.search(text, *own.span)
        return bool(own_mark) == bool(_MARK_BETWEEN_DIGITS.search(text, *other.span))
    return shape is Shape.IDENTIFIER and likeness is not Likeness.NONE
