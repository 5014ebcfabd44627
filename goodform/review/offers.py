"""The other values that a reviewer may take for a field. The schema accepts each of them."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from goodform import jsontext
from goodform.documents.document import Span
from goodform.review.refusal import RefusalError
from goodform.review.reviewed_record import ReviewedRecord
from goodform.review.selection import value_for
from goodform.schema.json_pointer import MISSING

# The order in which the action `other` prefers them.
_SOURCES = ("other_model", "unconstrained", "withheld", "independent", "alternative")


@dataclass(frozen=True)
class Offer:
    source: str
    """One of _SOURCES, or `extracted` for the value that the record came with."""
    value: Any
    span: Span | None = None
    probability: float | None = None


def offers_for(reviewed: ReviewedRecord, pointer: str) -> list[Offer]:
    """The alternatives, the model's other answers, and last the extracted value.

    They don't depend on what the field holds now, so an index into them stays valid.
    """
    field = reviewed.fields[pointer]
    if field.origin is None:
        return []
    extracted = Offer("extracted", reviewed.original(field), field.audit.span)
    by_value: dict[Any, Offer] = {}
    for offer in _acceptable(reviewed, pointer):
        by_value.setdefault(jsontext.identity(offer.value), offer)
    return [*by_value.values(), extracted]


def other_value(reviewed: ReviewedRecord, pointer: str) -> Any:
    """What the action `other` takes unless it names an offer, or MISSING."""
    offers = sorted(_acceptable(reviewed, pointer), key=lambda each: _SOURCES.index(each.source))
    return offers[0].value if offers else MISSING


def _acceptable(reviewed: ReviewedRecord, pointer: str) -> Iterator[Offer]:
    """Those of the audit's values that fit the schema and are not the extracted one."""
    field = reviewed.fields[pointer]
    audit = field.audit
    offers = [
        Offer("alternative", runner_up.value, runner_up.span, runner_up.probability)
        for runner_up in audit.alternatives
    ]
    readings = (
        ("other_model", audit.first_answer),
        ("other_model", audit.second_answer),
        ("unconstrained", audit.unconstrained),
        ("withheld", audit.withheld),
        ("independent", audit.independent),
    )
    for source, reading in readings:
        if reading:
            offers.append(Offer(source, reading.value))
    original = reviewed.original(field)
    for offer in offers:
        if jsontext.same(offer.value, original):
            continue
        value = _in_the_schemas_form(reviewed, pointer, offer.value)
        if value is not MISSING and not jsontext.same(value, original):
            yield replace(offer, value=value)


def _in_the_schemas_form(reviewed: ReviewedRecord, pointer: str, value: Any) -> Any:
    """Without the mask, a model writes a date or an amount as the document does."""
    if not reviewed.objection_to(pointer, value):
        return value
    if isinstance(value, str | int | float) and not isinstance(value, bool):
        with contextlib.suppress(RefusalError):
            converted = value_for(reviewed, pointer, str(value))
            if not reviewed.objection_to(pointer, converted):
                return converted
    return MISSING
