"""A record as a reviewer is shown it.

Values also come as JSON text, since a browser would round a long number.
"""

from typing import Any

from goodform import jsontext
from goodform.audit.reasons import REASONS
from goodform.records import record_json
from goodform.records.run_folder import Json
from goodform.review.editors import Editors
from goodform.review.reviewed_record import ReviewedRecord
from goodform.review.reviewer import Reviewer
from goodform.review.store.items import kind_of
from goodform.review.store.repository import StoredRecord
from goodform.schema import json_pointer
from goodform.schema.json_pointer import MISSING


def view_of(stored: StoredRecord, reviewer: Reviewer, todo: list[str]) -> Json:
    reviewed = stored.reviewed
    record = reviewed.record
    editors = Editors(reviewed.policy.document, reviewed.data)
    rules = {} if record.status == "failed" else reviewed.policy.rules(reviewed.data)
    return {
        "record": stored.id,
        "version": stored.version,
        "id": record.id,
        "source": record.source,
        "contract": reviewed.policy.label,
        "held_by": stored.holder_name if stored.is_leased_to_another(reviewer) else None,
        "text": record.document.text,
        "metadata": record.document.metadata,
        "pages": [page.start for page in record.document.pages],
        "page_count": len(record.document.pages),
        "error": record_json.error_to_json(record.error),
        "data": reviewed.data,
        "data_json": jsontext.dumps(reviewed.data),
        "todo": todo,
        "fields": [
            _field_view(reviewed, pointer, stored.sample, editors)
            for pointer in reviewed.pointers()
        ],
        "rules": [
            {"name": name, "state": rule.state, "pointers": rule.pointers, "message": rule.message}
            for name, rule in rules.items()
        ],
        "decisions": [decision.to_json() for decision in reviewed.history],
    }


def _field_view(
    reviewed: ReviewedRecord, pointer: str, sample_share: float, editors: Editors
) -> Json:
    field = reviewed.fields[pointer]
    other = reviewed.other_value(pointer)
    audit = field.audit
    readings = {
        "unconstrained": audit.unconstrained,
        "withheld": audit.withheld,
        "independent": audit.independent,
    }
    document = reviewed.record.document
    view = {
        "pointer": pointer,
        "item": _enclosing_item(reviewed.data, pointer),
        "kind": kind_of(reviewed, field, sample_share),
        "state": reviewed.state(pointer),
        "changed": reviewed.is_changed(pointer),
        "value_json": jsontext.dumps(json_pointer.find(reviewed.data, pointer)),
        "model_json": None if field.origin is None else jsontext.dumps(reviewed.original(field)),
        "other_json": None if other is MISSING else jsontext.dumps(other),
        "readings_json": {
            name: jsontext.dumps(reading.value) for name, reading in readings.items() if reading
        },
        "alternatives": [
            {"value_json": jsontext.dumps(runner_up.value), "probability": runner_up.probability}
            for runner_up in audit.alternatives
        ],
        "risk": audit.risk,
        "reasons": [{"code": code, "words": REASONS.get(code, code)} for code in audit.reasons],
        "span": audit.span,
        "page": audit.page_in(document),
        "approvers": field.approvers,
        "approvers_needed": reviewed.approvers_needed(pointer),
        "skipped_by": field.skippers,
        "editor": editors.at(pointer),
    }
    if document.pages:
        view["boxes"] = record_json.boxes_to_json(audit.span, document)
    return view


def _enclosing_item(data: Any, pointer: str) -> str | None:
    """The pointer of the innermost list item that is, or holds, this value."""
    while pointer:
        parent = json_pointer.parent(pointer)
        if isinstance(json_pointer.find(data, parent), list):
            return pointer
        pointer = parent
    return None
