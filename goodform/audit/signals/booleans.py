"""Signals for a boolean, from the clause of the document that speaks of it."""

import functools
from collections.abc import Mapping

import regex

from goodform.audit.grounding.grounded_answer import GroundedAnswer
from goodform.audit.reasons import Reason
from goodform.audit.signals import presence
from goodform.audit.signals.signal import Signal
from goodform.audit.signals.support import Support

BOOLEAN = Signal("boolean", 0.5)
POLARITY_DIFFERS = Signal("polarity_differs", 3.4, Reason.POLARITY_DIFFERS)

_MOST_CLAUSES = 400
_CLAUSE = regex.compile(r"[^.,;\n]+")
_DENIAL = regex.compile(r"(?i)\b(?:no|not|non|never|without|isn.t|doesn.t|don.t|false)\b")


def measure(answer: GroundedAnswer, supports: Mapping[str, Support]) -> None:
    stated_for = functools.cache(functools.partial(_stated_value, answer))
    for field in answer.fields:
        if isinstance(field.value, bool):
            support = supports[field.pointer]
            support.note(BOOLEAN)
            stated = stated_for(field.pattern)
            if stated is None:
                support.note(presence.UNMENTIONED)
            elif stated != field.value:
                support.note(POLARITY_DIFFERS)


def _stated_value(answer: GroundedAnswer, pattern: str) -> bool | None:
    """False if the clause that best names the field denies it, and None if no clause names it."""
    labels = answer.labelled.labels_of(pattern)
    clauses = _CLAUSE.findall(answer.text)[:_MOST_CLAUSES]
    naming = [clause for clause in clauses if labels.strength(clause)]
    if not naming:
        return None
    return not _DENIAL.search(max(naming, key=labels.cover))
