"""A record as the API gives it.

Values also come as JSON text, since a browser would round a long number.
"""

from collections.abc import Callable
from typing import Any

from goodform import jsontext
from goodform.audit.reasons import REASONS
from goodform.records import record_json
from goodform.records.run_folder import Json
from goodform.review.offers import offers_for, other_value
from goodform.review.reviewed_record import ReviewedRecord
from goodform.review.reviewer import Reviewer
from goodform.review.store.items import kind_of
from goodform.review.store.repository import StoredRecord
from goodform.schema import json_pointer
from goodform.schema.json_pointer import MISSING


def view_of(stored: StoredRecord, reviewer: Reviewer, todo: list[str]) -> Json:
    reviewed = stored.reviewed
    document = reviewed.record.document
    return summary_of(stored, reviewer) | {
        "text": document.text,
        "metadata": document.metadata,
        "pages": [page.start for page in document.pages],
        "data": reviewed.data,
        "data_json": jsontext.dumps(reviewed.data),
        "todo": todo,
        "fields": [field_view(reviewed, pointer, stored.sample) for pointer in reviewed.pointers()],
        "rules": [
            {
                "name": name,
                "state": rule.state,
                "pointers": rule.pointers,
                "message": reviewed.explain_rule(name) if rule.state == "failed" else rule.message,
            }
            for name, rule in reviewed.rules.items()
        ],
        "decisions": [decision.to_json() for decision in reviewed.history],
    }


def summary_of(stored: StoredRecord, reviewer: Reviewer) -> Json:
    """What every view of a record has."""
    record = stored.reviewed.record
    return {
        "record": stored.id,
        "version": stored.version,
        "id": record.id,
        "source": record.source,
        "contract": stored.reviewed.policy.label,
        "held_by": stored.holder_name if stored.is_leased_to_another(reviewer) else None,
        "page_count": len(record.document.pages),
        "error": record_json.error_to_json(record.error),
    }


def field_view(
    reviewed: ReviewedRecord,
    pointer: str,
    sample_share: float,
    as_text: Callable[[Any], str] = jsontext.dumps,
) -> Json:
    field = reviewed.fields[pointer]
    other = other_value(reviewed, pointer)
    audit = reviewed.audit_of(pointer)
    readings = {
        "unconstrained": audit.unconstrained,
        "withheld": audit.withheld,
        "independent": audit.independent,
    }
    document = reviewed.record.document
    view = {
        "pointer": pointer,
        "item": json_pointer.enclosing_item(reviewed.data, pointer),
        "kind": kind_of(reviewed, pointer, sample_share),
        "state": reviewed.state(pointer),
        "changed": reviewed.is_changed(pointer),
        "bulk": field.is_bulk,
        "value_json": as_text(json_pointer.find(reviewed.data, pointer)),
        "model_json": None if field.origin is None else as_text(reviewed.original(field)),
        "other_json": None if other is MISSING else as_text(other),
        "readings_json": {
            name: as_text(reading.value) for name, reading in readings.items() if reading
        },
        "alternatives": [
            {"value_json": as_text(runner_up.value), "probability": runner_up.probability}
            for runner_up in audit.alternatives
        ],
        "offers": [
            {
                "source": offer.source,
                "value_json": as_text(offer.value),
                "probability": offer.probability,
                "span": offer.span,
                "boxes": record_json.boxes_to_json(offer.span, document),
            }
            for offer in offers_for(reviewed, pointer)
        ],
        "risk": audit.risk,
        "reasons": [{"code": code, "words": REASONS.get(code, code)} for code in audit.reasons],
        "span": audit.span,
        "page": audit.page_in(document),
        "approvers": field.approvers,
        "approvers_needed": reviewed.approvers_needed(pointer),
        "skipped_by": field.skippers,
        "editor": reviewed.editors.at(pointer),
    }
    if document.pages:
        view["boxes"] = record_json.boxes_to_json(audit.span, document)
    return view
