"""Signals from a value's span: whether other fields share it, and how long it is."""

from collections.abc import Mapping

from goodform.audit.grounding.grounded_answer import GroundedAnswer
from goodform.audit.reasons import Reason
from goodform.audit.signals.signal import Signal
from goodform.audit.signals.support import Support

SHARED_SPAN = Signal("shared_span", 1.6, Reason.SHARED_SPAN)
HOLDS_SPAN = Signal("holds_span", 2.4, Reason.SHARED_SPAN)
LONG_TEXT = Signal("long_text", 2.5, Reason.LONG_TEXT, shown_from=0.4)


def measure(answer: GroundedAnswer, supports: Mapping[str, Support]) -> None:
    for field, span in answer.found:
        support = supports[field.pointer]
        # The items of a list may well repeat what heads it, as one line's amount does the total.
        if answer.assignment.count_around(span, field.item) > 1:
            support.note(SHARED_SPAN)
        if isinstance(field.value, str) and field.value not in field.choices:
            inside = answer.assignment.inside(span)
            if any(other is not field and isinstance(other.value, str) for other in inside):
                support.note(HOLDS_SPAN)
            # The longer a passage, the less sure are its two ends.
            words = answer.text[span[0] : span[1]].split()
            support.note(LONG_TEXT, min((len(words) - 1) / 10, 1.0))
