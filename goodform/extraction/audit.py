"""Combines the signals about one field into a risk."""

import math

from goodform.extraction import evidence
from goodform.extraction.fields import Field
from goodform.extraction.records import FieldAudit, Reading
from goodform.extraction.unconstrained import agree

# The chance that each signal alone means a wrong value. They are judgements, not fitted figures.
_DISAGREES = 0.7
_NOT_IN_TEXT = 0.8
_CHOICE_NOT_IN_TEXT = 0.5
_MAYBE_MISSED = 0.5
_MAX_CHOICES_SOUGHT = 100


def audit_field(
    field: Field,
    text: str,
    reading: Reading | None,
    probability: float | None,
    threshold: float,
) -> FieldAudit:
    """The risk is the chance that any signal is right, taking them as independent."""
    doubts = {}
    if reading and not agree(field.value, reading.value):
        doubts["disagrees"] = _DISAGREES
    span = None
    if evidence.can_be_found(field.value) and not (span := evidence.find(field.value, text)):
        doubts["not_in_text"] = (
            _CHOICE_NOT_IN_TEXT if field.value in field.choices else _NOT_IN_TEXT
        )
    if field.value is None and (span := _choice_in(field, text)):
        doubts["maybe_missed"] = _MAYBE_MISSED
    unsure = 0.0 if probability is None else 1 - probability
    risk = round(1 - (1 - unsure) * math.prod(1 - doubt for doubt in doubts.values()), 4)
    flagged = risk >= threshold
    reasons = list(doubts)
    if unsure >= 0.5 or (flagged and not reasons):
        reasons.append("low_probability")
    shown = None if probability is None else float(f"{probability:.4g}")
    return FieldAudit(risk, flagged, tuple(reasons), span, shown, reading)


def _choice_in(field: Field, text: str) -> evidence.Span | None:
    # A number, or a code of a letter or two, turns up in most documents by chance.
    words = [choice for choice in field.choices if isinstance(choice, str) and len(choice) > 2]
    spans = (evidence.find(word, text) for word in words[:_MAX_CHOICES_SOUGHT])
    return next(filter(None, spans), None)
