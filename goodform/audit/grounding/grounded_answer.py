"""Gives each value of an answer the span of the document that it was most likely read from."""

import functools
import itertools
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from goodform.audit.grounding import search
from goodform.audit.grounding.columns import column_header
from goodform.audit.grounding.contract_profile import ContractProfile
from goodform.audit.grounding.field_labels import label_before
from goodform.audit.grounding.label_claims import LabelClaims
from goodform.audit.grounding.labelled_text import LabelledText
from goodform.audit.grounding.span_assignment import SpanAssignment, SpanQueue
from goodform.audit.grounding.spelt_number import spelt_number
from goodform.audit.grounding.text_index import TextIndex
from goodform.documents.document import Span
from goodform.schema import json_pointer
from goodform.schema.fields import Field

_MOST_SPANS = 60
_MOST_CHOICES = 100


class GroundedAnswer:
    """An answer's fields, tied to a document's text. The signals are measured on this."""

    def __init__(
        self,
        profile: ContractProfile,
        text: str,
        fields: Sequence[Field],
        known_spans: Mapping[str, Span | None],
    ) -> None:
        """`known_spans` are, by pointer, those that need no search."""
        self.profile = profile
        self.text = text
        self.fields = fields
        self.findable = [field for field in fields if search.can_be_found(field.value)]
        self.labelled = LabelledText(text, profile.labels_for(fields), profile.locale.months)
        self.assignment = SpanAssignment()
        self._known_spans = known_spans
        self._index = TextIndex(text)
        self._repeats = Counter(field.value for field in self.findable)
        self._spans_of = functools.cache(self._search)
        self._open_spans_of = functools.cache(self._open_spans)
        self._assign_outside_lists()
        self._assign_in_lists()
        self.label_claims = LabelClaims(self.labelled, self.assignment)

    @functools.cached_property
    def found(self) -> list[tuple[Field, Span]]:
        """The fields whose values are in the text."""
        spans = self.assignment.spans
        return [(field, spans[field.pointer]) for field in self.findable if field.pointer in spans]

    def line_start(self, offset: int) -> int:
        return self.text.rfind("\n", 0, offset) + 1

    def other_choice(self, field: Field) -> Span | None:
        """Where the text names another of a field's choices, and no other field accounts for it."""
        # A number, or a code of a letter or two, turns up in most documents by chance.
        choices = (
            choice
            for choice in field.choices
            if isinstance(choice, str) and len(choice) > 2 and choice != field.value
        )
        for choice in itertools.islice(choices, _MOST_CHOICES):
            spans = self._open_spans_of(choice)
            if span := spans.get(None) or spans.get(field.pointer):
                return span
        return None

    def _assign_outside_lists(self) -> None:
        """Long values choose first, since a short one may also stand inside them."""
        fields = [field for field in self.findable if field.item is None]
        for field in sorted(fields, key=lambda field: -len(str(field.value))):
            if known := self._known_spans.get(field.pointer):
                self.assignment.add(known, field)
            elif spans := self._spans_apart(field.value):
                self.assignment.add(max(spans, key=functools.partial(self._fit, field)), field)

    def _assign_in_lists(self) -> None:
        """Each item looks from the line of the item before it onwards."""
        spans_of = functools.cache(self._spans_apart)
        queue_of = functools.cache(lambda value: SpanQueue(spans_of(value), self.assignment))
        cursors: dict[str, int] = defaultdict(int)
        for field in self.findable:
            if field.item is None:
                continue
            list_pointer = json_pointer.parent(field.item)
            span = self._known_spans.get(field.pointer)
            if not span:
                if not spans_of(field.value):
                    continue
                span = queue_of(field.value).best(self.line_start(cursors[list_pointer]))
            self.assignment.add(span, field)
            # A number within an item, such as a quantity, says little about which line it is on.
            if isinstance(field.value, str) or field.item == field.pointer:
                cursors[list_pointer] = span[0]

    def _fit(self, field: Field, span: Span) -> tuple[bool, bool, bool, float]:
        """A number's label counts most, then its sign and scale, a free span, and likely words."""
        is_labelled = is_as_written = False
        if not isinstance(field.value, str):
            named = self.labelled.field_named_before(span), self.labelled.field_named_above(span)
            is_labelled = field.pattern in named
            number = spelt_number(self.text, span)
            is_as_written = number.has_sign_of(field.value) and number.has_scale_of(field.value)
        is_free = not any(self.assignment.around(span))
        labels = label_before(self.text, span), column_header(self.text, span)
        cover = max(map(self.labelled.labels_of(field.pattern).cover, labels))
        return is_labelled, is_as_written, is_free, cover

    def _spans_apart(self, value: str | float) -> list[Span]:
        """A value's spans, but not the 1 of `1 234` once a field has read that as one number."""
        spans = self._spans_of(value)
        if isinstance(value, str):
            return spans
        return [span for span in spans if not self._is_part_of_number(span)]

    def _is_part_of_number(self, span: Span) -> bool:
        holder = next(self.assignment.around(span), None)
        if holder is None or isinstance(holder.value, str):
            return False
        whole = spelt_number(self.text, self.assignment.spans[holder.pointer])
        return whole.digits != spelt_number(self.text, span).digits

    def _search(self, value: str | float) -> list[Span]:
        spans = search.find_all(value, self.text, self.profile.locale.months, self._index)
        # A long list may hold one value, such as a quantity of 1, on every line.
        return list(itertools.islice(spans, max(_MOST_SPANS, 2 * self._repeats[value])))

    def _open_spans(self, word: str) -> dict[str | None, Span]:
        """By pointer, the word's first span inside that field alone. By None, its first in none."""
        spans: dict[str | None, Span] = {}
        for span in self._spans_of(word):
            holders = list(itertools.islice(self.assignment.around(span), 2))
            if len(holders) < 2:
                spans.setdefault(holders[0].pointer if holders else None, span)
        return spans
