"""Signals for a value that was chosen among those that the document offers, in a staged reading."""

from collections.abc import Iterator

from goodform.audit.comparison import agree
from goodform.audit.reasons import Reason
from goodform.audit.signals import labels, model, nulls, position
from goodform.audit.signals.signal import Signal
from goodform.records.record import FieldAudit
from goodform.schema.fields import Field

CHOSEN = Signal("chosen", 2.2)
SMALL_SHARE = Signal("small_share", 1.9)
SMALL_MARGIN = Signal("small_margin", 0.6, Reason.CLOSE_ALTERNATIVE, shown_from=0.3)
UNLIKELY_COPY = Signal("unlikely_copy", 0.8)
# With a small model these two tell nothing beyond the share. A refit may give them a weight.
WORDINGS_DIFFER = Signal("wordings_differ", 0.0, Reason.INDEPENDENT_DISAGREES)
OUTVOTED = Signal("outvoted", 0.0, Reason.DISAGREES)
FAILS_SELF_CHECK = Signal("fails_self_check", 2.3)

_NEGLIGIBLE_SHARE = 0.005

# A share has weighed the labels and the layout already. Beside it, these only made risks worse.
SUPERSEDED = frozenset(
    {
        *(labels.MATCHING_LABEL, labels.SEVERAL_LABELLED, labels.LABEL_ELSEWHERE),
        *(nulls.NULL, nulls.MENTIONED, nulls.SPARE_NUMBER, position.LONG_TEXT),
    }
)


def measure(field: Field, observed: FieldAudit) -> Iterator[tuple[Signal, float]]:
    """In place of the signals of the `model` family."""
    assert observed.share is not None
    yield CHOSEN, 1.0
    yield SMALL_SHARE, model.doubt(observed.share)
    if observed.alternatives:
        yield SMALL_MARGIN, min(observed.alternatives[0].probability / (observed.share or 1), 1.0)
    if observed.probability is not None and field.value is not None:
        yield UNLIKELY_COPY, model.doubt(observed.probability)
    if observed.self_check is not None:
        yield FAILS_SELF_CHECK, model.doubt(observed.self_check)
    if observed.independent and not agree(field.value, observed.independent.value):
        yield WORDINGS_DIFFER, 1.0
    if observed.unconstrained and model.differs_unconstrained(field, observed):
        yield _disagreement(field, observed, observed.unconstrained.value), 1.0


def _disagreement(field: Field, observed: FieldAudit, wanted: object) -> Signal:
    if agree(None, wanted):
        return model.FORCED
    rival = next((other for other in observed.alternatives if agree(other.value, wanted)), None)
    # A null must not drop in silence what the model found, unless that is plainly another field's.
    if rival is None or (field.value is None and rival.probability >= _NEGLIGIBLE_SHARE):
        return model.DISAGREES
    # The mask allowed it, and the layout spoke for another place.
    return OUTVOTED
