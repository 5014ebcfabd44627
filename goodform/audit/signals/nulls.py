"""Signals for a null or an empty list, from any sign that the document does state a value."""

import functools
from collections.abc import Mapping

import regex

from goodform.audit.grounding.grounded_answer import GroundedAnswer
from goodform.audit.reasons import Reason
from goodform.audit.signals.signal import Signal
from goodform.audit.signals.support import Support
from goodform.documents.document import Span
from goodform.schema.fields import Field

NULL = Signal("null", 0.9)
UNUSUAL = Signal("null_unusual", 1.2, Reason.MAYBE_MISSED)
CHOICE_NAMED = Signal("null_choice_named", 3.9, Reason.MAYBE_MISSED)
LABELLED_NUMBER = Signal("null_labelled_number", 3.8, Reason.MAYBE_MISSED)
SPARE_NUMBER = Signal("null_spare_number", 1.2, Reason.MAYBE_MISSED)
SPARE_DATE = Signal("null_spare_date", 3.0, Reason.MAYBE_MISSED)
MENTIONED = Signal("null_mentioned", 1.3, Reason.MAYBE_MISSED)

_THIS_LINE_AND_NEXT = regex.compile(r"[^\n]*\n?[^\n]*")


def measure(answer: GroundedAnswer, supports: Mapping[str, Support]) -> None:
    spare = _SpareValues(answer)
    for field in answer.fields:
        support = supports[field.pointer]
        if field.value is None:
            _measure_null(answer, spare, field, support)
        elif field.value == []:
            support.note(NULL)
            support.note(MENTIONED, answer.labelled.mention_of(field))


class _SpareValues:
    """The dates and amounts of a document that no field took."""

    def __init__(self, answer: GroundedAnswer) -> None:
        self._answer = answer

    @functools.cached_property
    def first_date(self) -> Span | None:
        return next(filter(self._answer.assignment.is_free, self._answer.labelled.dates), None)

    @functools.cached_property
    def has_amount(self) -> bool:
        """Whether one above zero, with no known label, ends a line among the labelled amounts."""
        text = self._answer.text
        amounts = self._answer.labelled.amounts
        labelled = [span for pattern in amounts if pattern for span, _ in amounts[pattern]]
        if not labelled:
            return False
        start = min(labelled)[0]
        after_last = _THIS_LINE_AND_NEXT.match(text, pos=max(labelled)[1])
        end = after_last.end() if after_last else 0
        return any(
            start < span[0] < end
            and text[span[1] : span[1] + 1] in ("", "\n")
            and any(meanings)
            and not self._is_taken(span)
            for span, meanings in amounts.get(None, ())
        )

    def _is_taken(self, digits: Span) -> bool:
        """A number's span may be wider than its digits, by a sign or a scale word."""
        assignment = self._answer.assignment
        holders = assignment.around(digits)
        return digits in assignment.fields or any(field.is_numeric for field in holders)


def _measure_null(
    answer: GroundedAnswer, spare: _SpareValues, field: Field, support: Support
) -> None:
    support.note(NULL)
    if answer.profile.examples.is_always_stated(field):
        support.note(UNUSUAL)
    if span := answer.other_choice(field):
        support.span = span
        support.note(CHOICE_NAMED)
    elif field.is_numeric and (amounts := answer.label_claims.amounts_for(field)):
        support.span, _ = amounts[-1]
        support.note(LABELLED_NUMBER)
    elif field.is_date and field.item is None and spare.first_date:
        support.span = spare.first_date
        support.note(SPARE_DATE)
    else:
        support.note(MENTIONED, answer.labelled.mention_of(field))
        if field.is_numeric and field.item is None and spare.has_amount:
            support.note(SPARE_NUMBER)
