"""A document's amounts and dates, and the fields that its labels name."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Mapping
from decimal import Decimal

import regex

from goodform.audit.grounding.dates import Months, dates_in
from goodform.audit.grounding.digits import document_in_ascii
from goodform.audit.grounding.field_labels import FieldLabels, label_before
from goodform.audit.grounding.numerals import amounts_in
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
        return self.field_named_by(label_before(self._text, span))

    @functools.cached_property
    def amounts(self) -> Mapping[str | None, list[tuple[Span, set[Decimal]]]]:
        """By the field that their label names, or None, the numbers but years and percentages."""
        date_ends = {end for _, end in self.dates}
        plain = document_in_ascii(self._text)
        amounts = defaultdict(list)
        for span, meanings in amounts_in(self._text)[:_MOST_AMOUNTS]:
            if span[1] not in date_ends and not _PERCENT.match(plain, span[1]):
                amounts[self.field_named_before(span)].append((span, meanings))
        return dict(amounts)

    @functools.cached_property
    def dates(self) -> list[Span]:
        return list(itertools.islice(dates_in(self._text, self._months), _MOST_DATES))
