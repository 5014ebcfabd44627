"""Decides whether a label that resembles a field's name is that field's, given all the values."""

import functools
from collections.abc import Sequence
from decimal import Decimal

from goodform.audit.grounding.field_labels import Match
from goodform.audit.grounding.labelled_text import LabelledText
from goodform.audit.grounding.span_assignment import SpanAssignment
from goodform.documents.document import Span
from goodform.schema.fields import Field


class LabelClaims:
    """`Subtotal` resembles a field named `total`, but may well label another one."""

    def __init__(self, labelled: LabelledText, assignment: SpanAssignment) -> None:
        self._labelled = labelled
        self._assignment = assignment

    def claims(self, pattern: str, span: Span) -> bool:
        """Whether the label at a span that another field took still speaks for this one.

        It does unless the field's own value stands at a label that names it as clearly.
        """
        match = self._labelled.match_at(pattern, span)
        if match is Match.EXACT:
            return True
        own_span = self._spans.get(pattern)
        if own_span is None:
            return match is Match.WHOLE_WORD
        if own_span[0] < span[1] and span[0] < own_span[1]:
            return True
        # Two values that stand at each other's labels were swapped.
        if self._labelled.field_named_before(own_span) not in (None, pattern):
            return True
        return match > max(self._labelled.match_at(pattern, own_span), Match.PARTIAL)

    def amounts_for(self, field: Field) -> Sequence[tuple[Span, set[Decimal]]]:
        """The amounts at a field's labels, but for those that are rightly another field's."""
        return [
            (span, meanings)
            for span, meanings in self._labelled.amounts.get(field.pattern, ())
            if not self._is_taken(span, field) or self.claims(field.pattern, span)
        ]

    def _is_taken(self, span: Span, field: Field) -> bool:
        return any(
            other is not field and other.item is None and not isinstance(other.value, str)
            for other in self._assignment.around(span)
        )

    @functools.cached_property
    def _spans(self) -> dict[str, Span]:
        """By pattern, for the fields outside any list."""
        return {
            field.pattern: span
            for span, fields in self._assignment.fields.items()
            for field in fields
            if field.item is None
        }
