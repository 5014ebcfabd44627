"""A document's amounts and dates, and the fields that its labels name."""

import functools
from collections import defaultdict
from collections.abc import Mapping
from decimal import Decimal

import regex

from goodform.audit.grounding.columns import column_header, is_in_only_row
from goodform.audit.grounding.digits import document_in_ascii
from goodform.audit.grounding.field_labels import FieldLabels, Match, label_before
from goodform.audit.grounding.numerals import amounts_in
from goodform.audit.grounding.written_dates import Months, written_dates
from goodform.documents.document import Span
from goodform.schema.fields import Field

_MOST_AMOUNTS = 4000
_MOST_DATES = 60
_LEAST_COVER = 1.5
_NO_LABELS = FieldLabels({})
_PERCENT = regex.compile(" *%")


class LabelledText:
    """A text as it reads to someone who knows the fields, but not their values."""

    def __init__(self, text: str, labels: Mapping[str, FieldLabels], months: Months) -> None:
        self._text = text
        self._labels = labels
        self._months = months
        self._outside_lists = {
            pattern: field_labels for pattern, field_labels in labels.items() if "/*" not in pattern
        }
        self._named: dict[str, str | None] = {}

    def labels_of(self, pattern: str) -> FieldLabels:
        return self._labels.get(pattern, _NO_LABELS)

    def mention_of(self, field: Field) -> float:
        """From 0 to 1, how clearly the text speaks of a field. It is 0 for those in a list."""
        return self.labels_of(field.pattern).strength(self._text) if field.item is None else 0

    def field_named_by(self, label: str) -> str | None:
        """The pattern of the field outside any list that these words best name, if they do."""
        if label not in self._named:
            covers = (
                (field_labels.cover(label), pattern)
                for pattern, field_labels in self._outside_lists.items()
            )
            cover, pattern = max(covers, default=(0, None))
            self._named[label] = pattern if cover >= _LEAST_COVER else None
        return self._named[label]

    def field_named_before(self, span: Span) -> str | None:
        """The field that a value's label names.

        The header of a long column is left out: `Total` over the lines does not label the total.
        """
        header = self.field_named_above(span) if is_in_only_row(self._text, span) else None
        return header or self.field_named_by(label_before(self._text, span))

    def field_named_above(self, span: Span) -> str | None:
        return self.field_named_by(column_header(self._text, span))

    def match_at(self, pattern: str, span: Span) -> Match:
        """How clearly the label or the column header of a span names a field."""
        labels = label_before(self._text, span), column_header(self._text, span)
        return max(map(self.labels_of(pattern).match, labels))

    @functools.cached_property
    def amounts(self) -> Mapping[str | None, list[tuple[Span, set[Decimal]]]]:
        """By the field that their label names, or None, the numbers but years and percentages."""
        in_dates = {offset for span in self.dates for offset in range(*span)}
        plain = document_in_ascii(self._text)
        amounts = defaultdict(list)
        for span, meanings in amounts_in(self._text, self._months)[:_MOST_AMOUNTS]:
            if span[0] not in in_dates and not _PERCENT.match(plain, span[1]):
                amounts[self.field_named_before(span)].append((span, meanings))
        return dict(amounts)

    @functools.cached_property
    def dates(self) -> list[Span]:
        return [date.span for date in written_dates(self._text, self._months)[:_MOST_DATES]]
