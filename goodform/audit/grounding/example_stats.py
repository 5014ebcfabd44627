"""What a contract's examples show of each field."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from goodform.audit.grounding import search
from goodform.audit.grounding.columns import column_header
from goodform.audit.grounding.field_labels import label_before
from goodform.audit.grounding.spelt_number import spelt_number
from goodform.audit.grounding.written_dates import Months
from goodform.contracts.options import Example
from goodform.schema.document import SchemaDocument
from goodform.schema.fields import Field, list_fields


class ExampleStats:
    """By a field's pattern, its values in the examples and how their texts state them."""

    def __init__(self, schema: SchemaDocument, examples: Sequence[Example], months: Months) -> None:
        self.labels: dict[str, list[str]] = defaultdict(list)
        self._values: dict[str, list[Any]] = defaultdict(list)
        self._found_in_text: set[str] = set()
        self._seen_null: set[str] = set()
        self.signs_changed: set[str] = set()
        """The fields to which an example gives another sign than its text does."""
        self.scales_dropped: set[str] = set()
        for example in examples:
            for field in list_fields(schema, example.data):
                if field.value is None:
                    self._seen_null.add(field.pattern)
                elif search.can_be_found(field.value):
                    self._add_value(field, example.text, months)

    def has_value_of(self, field: Field) -> bool:
        """A model may also put an example's text under another key."""
        patterns = self._values if isinstance(field.value, str) else [field.pattern]
        return any(field.value in self._values.get(pattern, ()) for pattern in patterns)

    def is_always_stated(self, field: Field) -> bool:
        values = self._values.get(field.pattern, ())
        return len(values) > 1 and field.pattern not in self._seen_null

    def is_judgement(self, field: Field) -> bool:
        """Whether the examples give it values that their texts never spell out, as a sentiment."""
        return field.pattern in self._values and field.pattern not in self._found_in_text

    def _add_value(self, field: Field, text: str, months: Months) -> None:
        self._values[field.pattern].append(field.value)
        spans = list(search.find_all(field.value, text, months))
        if spans:
            self._found_in_text.add(field.pattern)
        if spans and not isinstance(field.value, str):
            numbers = [spelt_number(text, span) for span in spans]
            if not any(number.has_sign_of(field.value) for number in numbers):
                self.signs_changed.add(field.pattern)
            if not any(number.has_scale_of(field.value) for number in numbers):
                self.scales_dropped.add(field.pattern)
        if len(spans) == 1 and not isinstance(field.value, str):
            self.labels[field.pattern].append(
                label_before(text, spans[0]) or column_header(text, spans[0])
            )
