"""Signals from a second model, which has read a flagged field again."""

from collections.abc import Iterator

from goodform.audit.comparison import agree_throughout
from goodform.audit.reasons import Reason
from goodform.audit.signals.signal import Outright, Signal
from goodform.records.record import FieldAudit

MODELS_AGREE = Signal("models_agree", -1.0)
MODELS_DISAGREE = Signal(
    "models_disagree", 1.0, Reason.MODELS_DISAGREE, Outright.UNLESS_THRESHOLD_CHOSEN
)


def measure(observed: FieldAudit) -> Iterator[tuple[Signal, float]]:
    if observed.first_answer and observed.second_answer:
        is_agreed = agree_throughout(observed.first_answer.value, observed.second_answer.value)
        yield MODELS_AGREE if is_agreed else MODELS_DISAGREE, 1.0
