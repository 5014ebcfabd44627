"""A signal for a file that holds several documents, under a schema that takes one.

Such a file can be cut in two, so that most fields have a value on each side, and enough of those
values differ. Pages that repeat a header don't differ, and a second party's details or the rows of
a table repeat too few of the fields.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from goodform.audit.grounding.grounded_answer import GroundedAnswer
from goodform.audit.reasons import Reason
from goodform.audit.recurrence import Recurrence, recurrences
from goodform.audit.signals.signal import Outright, Signal
from goodform.audit.signals.support import Support
from goodform.audit.statements import Likeness, Shape, Statement, statements_in

SEVERAL_DOCUMENTS = Signal("several_documents", 2.0, Reason.SEVERAL_DOCUMENTS, Outright.ALWAYS)

# What a rival value counts for, by its label: none, faint, similar or the same.
_POINTS = {
    Shape.IDENTIFIER: (0, 0, 2, 4),
    Shape.DATE: (1, 1, 1, 2),
    Shape.NUMBER: (0, 1, 1, 2),
    Shape.NAME: (0, 0, 0, 2),
}
_ENOUGH_POINTS = 4
_DOUBTFUL_POINTS = 2
_COST_OF_REPEATED_IDENTIFIER = 2
_COST_OF_ABSENT_IDENTIFIER = 3
_LEAST_SHARE_OF_FIELDS = 0.6
# A word that leads up to more numbers than this belongs to the rows of a table.
_MOST_USES_OF_LABEL = 8


def measure(answer: GroundedAnswer, supports: Mapping[str, Support]) -> None:
    fields = recurrences(answer)
    differing: list[Recurrence] = []
    for cut in sorted({cut for field in fields for cut in field.cuts()}):
        rivalled = _rivalled(fields, cut)
        if len(rivalled) > len(differing) and _parts_documents(answer, fields, cut):
            differing = rivalled
    for field in differing:
        supports[field.pointer].note(SEVERAL_DOCUMENTS)


def _rivalled(fields: Sequence[Recurrence], cut: int) -> list[Recurrence]:
    """The fields for which the other side has another value, and not their own."""
    # Any document has some other amount or date on the far side of a cut through its middle.
    least = Likeness.NONE if _is_one_sided(fields, cut) else Likeness.SIMILAR
    rivalled = []
    for field in fields:
        likeness = field.rival_across(cut)
        if likeness is not None and likeness >= least and not field.repeats_across(cut):
            rivalled.append(field)
    return rivalled


def _is_one_sided(fields: Sequence[Recurrence], cut: int) -> bool:
    return len({field.start < cut for field in fields}) == 1


def _parts_documents(answer: GroundedAnswer, fields: Sequence[Recurrence], cut: int) -> bool:
    rivalled = _rivalled(fields, cut)
    repeated = [field for field in fields if field.repeats_across(cut)]
    on_both_sides = rivalled + repeated
    expected = len(fields)
    if _count(Shape.IDENTIFIER, rivalled):
        # Another issuer may well give names under no label, or under another one.
        expected -= _count(Shape.NAME, fields) - _count(Shape.NAME, on_both_sides)
    if len(on_both_sides) < _LEAST_SHARE_OF_FIELDS * expected:
        return False
    # A mere mention of another document gives its number and date, but seldom an amount.
    if _count(Shape.NUMBER, fields) and not _count(Shape.NUMBER, on_both_sides):
        return False
    points = _points(rivalled, cut)
    if _count(Shape.IDENTIFIER, repeated):
        # It may be the issuer's, which two documents share. Then another one must differ.
        if not _count(Shape.IDENTIFIER, rivalled):
            return False
        points -= _COST_OF_REPEATED_IDENTIFIER
    elif _count(Shape.IDENTIFIER, fields) > _count(Shape.IDENTIFIER, rivalled):
        points -= _COST_OF_ABSENT_IDENTIFIER
    if _DOUBTFUL_POINTS <= points < _ENOUGH_POINTS and _is_one_sided(fields, cut):
        points += _labels_that_differ(answer, cut)
    return points >= _ENOUGH_POINTS


def _points(rivalled: Sequence[Recurrence], cut: int) -> int:
    under_same_label = 0
    # One stray date rivals every date, so such rivals count once for each shape.
    under_other_labels: dict[Shape, int] = defaultdict(int)
    for field in rivalled:
        likeness = field.rival_across(cut) or Likeness.NONE
        points = _POINTS[field.shape][likeness]
        if field.values_under_label > 1:
            # The rows of a table may each have an identifier under this label.
            points = min(points, _DOUBTFUL_POINTS)
        if likeness is Likeness.SAME:
            under_same_label += points
        else:
            under_other_labels[field.shape] = max(points, under_other_labels[field.shape])
    return under_same_label + sum(under_other_labels.values())


def _labels_that_differ(answer: GroundedAnswer, cut: int) -> int:
    """How many words lead up to numbers on both sides, and never to the same number."""
    by_word: dict[str, list[Statement]] = defaultdict(list)
    for number in statements_in(answer.text, Shape.NUMBER, answer.profile.locale.months):
        if number.label.words and number.label.column is None:
            by_word[number.label.words[0]].append(number)
    count = 0
    for numbers in by_word.values():
        before = {number.key for number in numbers if number.span[0] < cut}
        after = {number.key for number in numbers if number.span[0] >= cut}
        if before and after and before.isdisjoint(after) and len(numbers) <= _MOST_USES_OF_LABEL:
            count += 1
    return count


def _count(shape: Shape, fields: Iterable[Recurrence]) -> int:
    return sum(field.shape is shape for field in fields)
