"""Signals from the rest of the record: its rules, and how its answer was arrived at."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from goodform.audit.reasons import Reason
from goodform.audit.signals import model
from goodform.audit.signals.signal import Outright, Signal
from goodform.records.record import FieldAudit
from goodform.schema import json_pointer
from goodform.schema.fields import Field

RULE_FAILED = Signal("rule_failed", 2.0, Reason.RULE_FAILED, Outright.ALWAYS)
PIECES_CONFLICT = Signal("pieces_conflict", 2.0, Reason.PIECES_CONFLICT, Outright.ALWAYS)
PARTLY_READ = Signal("partly_read", 2.0, Reason.PARTLY_READ, Outright.UNLESS_THRESHOLD_CHOSEN)
INVALID_ANSWER = Signal("invalid_answer", 4.0, Reason.INVALID_ANSWER, Outright.ALWAYS)


def measure(observed: FieldAudit, *, breaks_rule: bool) -> Iterator[tuple[Signal, float]]:
    """These hold even where the audit is off."""
    # Only extraction can know these, so it leaves their reasons on the field.
    for signal in (PIECES_CONFLICT, PARTLY_READ, INVALID_ANSWER, model.SECOND_LOOK):
        if signal.reason and signal.reason.code in observed.reasons:
            yield signal, 1.0
    if breaks_rule:
        yield RULE_FAILED, 1.0


def fields_named_by(rule_pointers: set[str], fields: Sequence[Field]) -> set[str]:
    """The fields that a rule is about, by pointer. A key that a map lacks stands for the map."""
    if not rule_pointers:
        return set()
    inside = defaultdict(list)
    for field in fields:
        pointer = field.pointer
        inside[pointer].append(field.pointer)
        # A rule over a list is about its whole, which flags the list and not each item.
        while pointer and pointer != field.item:
            pointer = json_pointer.parent(pointer)
            inside[pointer].append(field.pointer)
    named: set[str] = set()
    for pointer in rule_pointers:
        while pointer and pointer not in inside:
            pointer = json_pointer.parent(pointer)
        named.update(inside.get(pointer, ()))
    return named
