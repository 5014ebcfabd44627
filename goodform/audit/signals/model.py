"""Signals from what the model did: how sure it was, and what it said when it was free."""

import math
from collections.abc import Iterator

from goodform.audit.comparison import agree
from goodform.audit.grounding.search import can_be_found, find
from goodform.audit.reasons import Reason
from goodform.audit.signals import presence
from goodform.audit.signals.signal import Outright, Signal
from goodform.audit.signals.support import Support
from goodform.records.record import FieldAudit
from goodform.schema.fields import Field

UNSURE = Signal("unsure", 1.1)
NULL_UNSURE = Signal("null_unsure", 1.3)
WANTED_NULL = Signal("wanted_null", 2.0, Reason.WANTED_NULL, shown_from=0.25)
FORCED = Signal("forced", 1.3, Reason.DISAGREES, Outright.UNLESS_THRESHOLD_CHOSEN)
DISAGREES = Signal("disagrees", 0.3, Reason.DISAGREES, Outright.UNLESS_THRESHOLD_CHOSEN)
REWORDED = Signal("reworded", -0.5, Reason.DISAGREES)
INDEPENDENT_DISAGREES = Signal("independent_disagrees", 0.7, Reason.INDEPENDENT_DISAGREES)
INDEPENDENT_AGREES = Signal("independent_agrees", -0.3)
WITHHELD = Signal("withheld", -0.7, Reason.WITHHELD)
SECOND_LOOK = Signal("second_look", -0.5, Reason.SECOND_LOOK, Outright.UNLESS_THRESHOLD_CHOSEN)

_LEAST_PROBABILITY = 0.002


def measure(field: Field, observed: FieldAudit, support: Support) -> Iterator[tuple[Signal, float]]:
    """`observed` holds what the model did for this field."""
    if observed.withheld:
        yield WITHHELD, 1.0
    if observed.independent:
        agrees = agree(field.value, observed.independent.value)
        yield INDEPENDENT_AGREES if agrees else INDEPENDENT_DISAGREES, 1.0
    # A repaired value differs from the model's by design, so the other weights don't fit it.
    if observed.withheld or Reason.SECOND_LOOK.code in observed.reasons:
        return
    if observed.unconstrained and differs_unconstrained(field, observed):
        yield _disagreement(field, observed.unconstrained.value, support), 1.0
    if observed.probability is None:
        return
    if field.value is None:
        yield NULL_UNSURE, doubt(observed.probability)
    else:
        yield UNSURE, doubt(observed.probability)
        if observed.null_probability:
            yield WANTED_NULL, observed.null_probability


def differs_unconstrained(field: Field, observed: FieldAudit) -> bool:
    """Whether the model gave another value in the unconstrained pass."""
    return observed.unconstrained is not None and not agree(
        field.value, observed.unconstrained.value
    )


def _disagreement(field: Field, unconstrained: object, support: Support) -> Signal:
    is_choice = field.value in field.choices and can_be_found(field.value)
    is_stated_choice = is_choice and presence.CHOICE_NOT_IN_TEXT not in support.signals
    # As in `Chinese food` for the choice `Chinese`.
    if is_stated_choice and isinstance(unconstrained, str) and find(field.value, unconstrained):
        return REWORDED
    return FORCED if agree(None, unconstrained) else DISAGREES


def doubt(probability: float) -> float:
    """The log-odds against a value, scaled to about the size of the other signals."""
    bounded = min(max(probability, _LEAST_PROBABILITY), 1 - _LEAST_PROBABILITY)
    return math.log((1 - bounded) / bounded) / 4
