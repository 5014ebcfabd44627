"""Signals from a value's span: whether other fields share it, and how long it is."""

from collections.abc import Mapping

import regex

from goodform.audit.grounding.grounded_answer import GroundedAnswer
from goodform.audit.reasons import Reason
from goodform.audit.signals.signal import Outright, Signal
from goodform.audit.signals.support import Support
from goodform.documents.document import Span
from goodform.schema import json_pointer
from goodform.schema.fields import Field

SHARED_SPAN = Signal("shared_span", 1.6, Reason.SHARED_SPAN)
HOLDS_SPAN = Signal("holds_span", 1.6, Reason.SHARED_SPAN)
LONG_TEXT = Signal("long_text", 1.5, Reason.LONG_TEXT, shown_from=0.4)
LINE_ON_TOTAL = Signal("line_on_total", 2.0, Reason.SHARED_SPAN, Outright.ALWAYS)

_PERCENT = regex.compile(r" *[%\uff05]")
# A schema may hold money as text, to keep its digits.
_DECIMAL_TEXT = regex.compile(r"\P{L}*\d[.,]\d\d\P{L}?")


def measure(answer: GroundedAnswer, supports: Mapping[str, Support]) -> None:
    lengths = {
        field.pointer: len(field.value) for field in answer.fields if isinstance(field.value, list)
    }
    for field, span in answer.found:
        support = supports[field.pointer]
        has_other_lines = field.item is not None and lengths[json_pointer.parent(field.item)] > 1
        if has_other_lines and _leans_on_a_total(answer, field, span):
            support.note(LINE_ON_TOTAL)
        # An item may well repeat what heads its list, as an only line's amount does the total.
        if answer.assignment.count_around(span, field.item) > 1:
            support.note(SHARED_SPAN)
        if isinstance(field.value, str) and field.value not in field.choices:
            inside = answer.assignment.inside(span)
            if any(other is not field and isinstance(other.value, str) for other in inside):
                support.note(HOLDS_SPAN)
            # The longer a passage, the less sure are its two ends.
            words = answer.text[span[0] : span[1]].split()
            support.note(LONG_TEXT, min((len(words) - 1) / 10, 1.0))


def _leans_on_a_total(answer: GroundedAnswer, field: Field, span: Span) -> bool:
    """Whether an item's amount has the span of an amount outside any list."""
    # A rate that is stated once holds for every line.
    if not _is_amount(field) or _PERCENT.match(answer.text, span[1]):
        return False
    return any(
        other.item is None and _is_amount(other) for other in answer.assignment.overlapping(span)
    )


def _is_amount(field: Field) -> bool:
    if isinstance(field.value, str):
        return not field.is_date and bool(_DECIMAL_TEXT.fullmatch(field.value))
    return True
