"""Collects the signals that the families declare."""

from collections.abc import Iterable, Mapping
from types import ModuleType

from goodform.audit.grounding.grounded_answer import GroundedAnswer
from goodform.audit.signals import (
    bias,
    booleans,
    choice,
    labels,
    lists,
    model,
    nulls,
    ocr,
    position,
    presence,
    record,
    second_model,
    several_documents,
    spelling,
)
from goodform.audit.signals.signal import Signal
from goodform.audit.signals.support import Support

# Each of these has a `measure(answer, supports)`.
_TEXT_FAMILIES = (presence, spelling, position, labels, booleans, nulls, lists, several_documents)


def collect(families: Iterable[ModuleType]) -> dict[str, Signal]:
    """By name, the signals at the top level of these modules, in the order of declaration."""
    signals: dict[str, Signal] = {}
    for family in families:
        for member in vars(family).values():
            if not isinstance(member, Signal):
                continue
            if signals.get(member.name, member) is not member:
                raise ValueError(f"two signals are named '{member.name}'")
            signals[member.name] = member
    return signals


SIGNALS: Mapping[str, Signal] = collect(
    [bias, model, choice, *_TEXT_FAMILIES, record, ocr, second_model]
)


def prior_weight(name: str) -> float:
    """Of a signal, or of a field's bias. Any other name is an error."""
    if bias.is_field_bias(name):
        return 0.0
    if name not in SIGNALS:
        raise LookupError(f"no signal is named '{name}'")
    return SIGNALS[name].weight


def measure_text(answer: GroundedAnswer) -> dict[str, Support]:
    """By pointer, what the document's text says for and against each field."""
    spans = answer.assignment.spans
    supports = {field.pointer: Support(spans.get(field.pointer)) for field in answer.fields}
    for family in _TEXT_FAMILIES:
        family.measure(answer, supports)
    return supports
