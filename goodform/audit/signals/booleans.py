"""Signals for a boolean, from the clause of the document that speaks of it."""

import functools
from collections.abc import Mapping

import regex

from goodform.audit.grounding.english import is_english
from goodform.audit.grounding.grounded_answer import GroundedAnswer
from goodform.audit.reasons import Reason
from goodform.audit.signals import presence
from goodform.audit.signals.signal import Signal
from goodform.audit.signals.support import Support

BOOLEAN = Signal("boolean", 0.5)
POLARITY_DIFFERS = Signal("polarity_differs", 4.0, Reason.POLARITY_DIFFERS)

_MOST_CLAUSES = 400
_CLAUSE = regex.compile(r"[^.,;\n]+")
_DENIAL = regex.compile(r"(?i)\b(?:no|not|non|never|without|isn.t|doesn.t|don.t|false)\b")
# As a form's whole answer, these mean the same in any language that has them.
_PLAIN_NO = regex.compile(r"(?i)[:|=]\s*(?:no|non)\s*$")


def measure(answer: GroundedAnswer, supports: Mapping[str, Support]) -> None:
    clause_for = functools.cache(functools.partial(_naming_clause, answer))
    for field in answer.fields:
        if isinstance(field.value, bool):
            support = supports[field.pointer]
            support.note(BOOLEAN)
            clause = clause_for(field.pattern)
            if clause is None:
                support.note(presence.UNMENTIONED)
            elif _can_judge(answer, clause) and field.value == bool(_DENIAL.search(clause)):
                support.note(POLARITY_DIFFERS)


def _naming_clause(answer: GroundedAnswer, pattern: str) -> str | None:
    """The clause that best names the field, if any does."""
    labels = answer.labelled.labels_of(pattern)
    clauses = _CLAUSE.findall(answer.text)[:_MOST_CLAUSES]
    naming = [clause for clause in clauses if labels.strength(clause)]
    return max(naming, key=labels.cover, default=None)


def _can_judge(answer: GroundedAnswer, clause: str) -> bool:
    """In another language we would miss a denial, or see one in the Portuguese `no`."""
    if _PLAIN_NO.search(clause) or is_english(clause):
        return True
    language = answer.profile.locale.language
    return language == "en" if language else is_english(answer.text)
