"""Where to look in the document for a field that has no span."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from goodform import jsontext
from goodform.audit.grounding import search
from goodform.audit.grounding.field_labels import FieldLabels, distinctive_labels
from goodform.documents.document import Span
from goodform.review.offers import offers_for
from goodform.review.reviewed_record import ReviewedRecord
from goodform.schema import json_pointer
from goodform.schema.fields import list_fields

_CELL = re.compile(r"[^\n|\s][^\n|]*")
_MOST_CHOICES = 200
_MOST_MENTIONS = 200
_LONGEST_LABEL = 60
_STEM = 5


class Lead(NamedTuple):
    kind: str
    """`value`, `alternative`, `choice`, `row` or `label`."""
    span: Span


def best_lead(reviewed: ReviewedRecord, pointer: str) -> Lead | None:
    return next(_leads(reviewed, pointer), None) if pointer in reviewed.fields else None


def _leads(reviewed: ReviewedRecord, pointer: str) -> Iterator[Lead]:
    """The best first."""
    text = reviewed.record.document.text
    value = json_pointer.find(reviewed.data, pointer)
    is_typed = reviewed.is_changed(pointer) and search.can_be_found(value)
    if is_typed and (span := search.find(value, text)):
        yield Lead("value", span)
    for offer in offers_for(reviewed, pointer)[:-1]:
        if offer.span:
            yield Lead("alternative", offer.span)
        elif search.can_be_found(offer.value) and (span := search.find(offer.value, text)):
            yield Lead("alternative", span)
    for choice in map(jsontext.loads, reviewed.editors.at(pointer)["choices_json"][:_MOST_CHOICES]):
        if isinstance(choice, str) and (span := search.find(choice, text)):
            yield Lead("choice", span)
    row = json_pointer.enclosing_item(reviewed.data, pointer)
    for other, field in reviewed.fields.items():
        is_near = json_pointer.is_under(other, pointer if row is None else row)
        if is_near and (span := field.span or field.audit.span):
            yield Lead("row", span)
    if span := _best_label(_labels_of(reviewed, pointer), text):
        yield Lead("label", span)


def _labels_of(reviewed: ReviewedRecord, pointer: str) -> FieldLabels:
    fields = list_fields(reviewed.policy.document, reviewed.data)
    names = {field.pattern: field.name for field in fields}
    descriptions = {field.pattern: field.description for field in fields}
    labels = distinctive_labels(names, descriptions, {})
    return labels.get(json_pointer.pattern_of(pointer), FieldLabels({}))


def _best_label(labels: FieldLabels, text: str) -> Span | None:
    """Of the lines and cells that have one of the field's words, the one that names it best."""
    if not labels.weights:
        return None
    stems = re.compile("|".join(re.escape(word[:_STEM]) for word in labels.weights), re.IGNORECASE)
    spans = []
    for cell in _CELL.finditer(text):
        if mention := stems.search(text, *cell.span()):
            is_short = len(cell[0]) <= _LONGEST_LABEL
            start = cell.start() if is_short else mention.start()
            spans.append((start, min(start + _LONGEST_LABEL, cell.end())))
        if len(spans) == _MOST_MENTIONS:
            break

    def clarity(span: Span) -> tuple[float, int]:
        words = text[span[0] : span[1]]
        return labels.cover(words), labels.match(words)

    best = max(spans, key=clarity, default=None)
    return best if best and clarity(best)[0] else None
