"""Signals from whether the document holds a string or number at all."""

import functools
from collections.abc import Mapping

from rapidfuzz import fuzz

from goodform.audit.grounding.grounded_answer import GroundedAnswer
from goodform.audit.reasons import Reason
from goodform.audit.signals.signal import Outright, Signal
from goodform.audit.signals.support import Support
from goodform.schema.fields import Field

NOT_IN_TEXT = Signal("not_in_text", 4.3, Reason.NOT_IN_TEXT, Outright.UNLESS_THRESHOLD_CHOSEN)
CHOICE_NOT_IN_TEXT = Signal("choice_not_in_text", 1.9, Reason.NOT_IN_TEXT)
NEARLY_IN_TEXT = Signal("nearly_in_text", -1.7)
JUDGEMENT = Signal("judgement", 0.3)
UNMENTIONED = Signal("unmentioned", 3.1, Reason.UNMENTIONED)
FROM_EXAMPLE = Signal("from_example", 1.5, Reason.FROM_EXAMPLE, Outright.UNLESS_THRESHOLD_CHOSEN)
OTHER_CHOICE = Signal("other_choice", 2.5, Reason.OTHER_CHOICE)

_NEAR_MISS_RATIO = 80


def measure(answer: GroundedAnswer, supports: Mapping[str, Support]) -> None:
    has_near_miss = functools.cache(functools.partial(_has_near_miss, answer.text.casefold()))
    for field in answer.findable:
        support = supports[field.pointer]
        if answer.profile.is_composed(field):
            if not support.span:
                support.note(JUDGEMENT)
                if answer.profile.is_from_an_example(field):
                    support.note(FROM_EXAMPLE)
        elif field.value in field.choices:
            if answer.other_choice(field):
                support.note(OTHER_CHOICE)
            if not support.span:
                _note_absent_choice(answer, field, support, is_near=has_near_miss(str(field.value)))
        elif not support.span:
            is_near = isinstance(field.value, str) and has_near_miss(field.value)
            _note_absent_value(answer, field, support, is_near=is_near)


def _note_absent_choice(
    answer: GroundedAnswer, field: Field, support: Support, *, is_near: bool
) -> None:
    support.note(CHOICE_NOT_IN_TEXT)
    if is_near:
        support.note(NEARLY_IN_TEXT)
    elif not answer.labelled.mention_of(field):
        support.note(UNMENTIONED)


def _note_absent_value(
    answer: GroundedAnswer, field: Field, support: Support, *, is_near: bool
) -> None:
    support.note(NOT_IN_TEXT)
    if is_near:
        support.note(NEARLY_IN_TEXT)
    elif answer.profile.prompt_examples.has_value_of(field):
        support.note(FROM_EXAMPLE)


def _has_near_miss(folded_text: str, value: str) -> bool:
    if len(value) <= 3:
        return False
    # The cutoff spares most of the work. It is lower so that rounding decides nothing.
    ratio = fuzz.partial_ratio(value.casefold(), folded_text, score_cutoff=_NEAR_MISS_RATIO - 1)
    return ratio >= _NEAR_MISS_RATIO
