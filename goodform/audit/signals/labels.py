"""Signals from the label that stands before or above a number, for fields outside any list."""

import functools
from collections.abc import Mapping

from goodform.audit.grounding import numerals
from goodform.audit.grounding.grounded_answer import GroundedAnswer
from goodform.audit.reasons import Reason
from goodform.audit.signals.signal import Signal
from goodform.audit.signals.support import Support
from goodform.documents.document import Span
from goodform.schema.fields import Field

MATCHING_LABEL = Signal("own_label", -1.3)
SEVERAL_LABELLED = Signal("several_labelled", 1.6, Reason.SEVERAL_VALUES)
NO_LABEL = Signal("no_label", 2.0, Reason.NO_LABEL)
OTHER_LABEL = Signal("other_label", 3.4, Reason.OTHER_LABEL)
LABEL_ELSEWHERE = Signal("label_elsewhere", 1.6, Reason.OTHER_LABEL)


def measure(answer: GroundedAnswer, supports: Mapping[str, Support]) -> None:
    has_free_amount = functools.cache(lambda: _has_free_amount(answer))
    for field, span in answer.found:
        if isinstance(field.value, str) or field.item is not None:
            continue
        support = supports[field.pointer]
        named = answer.labelled.field_named_before(span)
        has_rival = _labels_another_amount(answer, field)
        # A long column's header yields to a label that stands right beside another amount.
        is_headed = answer.labelled.field_named_above(span) == field.pattern
        is_matching = named == field.pattern or (is_headed and not has_rival)
        if is_matching:
            support.note(MATCHING_LABEL)
        elif named and not _has_string_elsewhere(answer, named, span):
            if answer.label_claims.claims(named, span):
                support.note(OTHER_LABEL)
        # In prose few numbers have a label, and the only one left needs none.
        elif not is_headed and has_free_amount():
            support.note(NO_LABEL)
        if has_rival:
            support.note(SEVERAL_LABELLED if is_matching else LABEL_ELSEWHERE)


def _labels_another_amount(answer: GroundedAnswer, field: Field) -> bool:
    amounts = answer.label_claims.amounts_for(field)
    return any(not numerals.means(field.value, meanings) for _, meanings in amounts)


def _has_string_elsewhere(answer: GroundedAnswer, pattern: str, span: Span) -> bool:
    """Whether a label is already spent on a string, as `Invoice` in `Invoice A-1 comes to 9.50`."""
    return any(
        field.pattern == pattern and isinstance(field.value, str) and other_span != span
        for field, other_span in answer.found
    )


def _has_free_amount(answer: GroundedAnswer) -> bool:
    spans = (span for amounts in answer.labelled.amounts.values() for span, _ in amounts)
    return any(map(answer.assignment.is_free, spans))
