"""A record as a reviewer is shown it.

Values also come as JSON text, since a browser would round a long number.
"""

from goodform import jsontext
from goodform.audit.reasons import REASONS
from goodform.records import record_json
from goodform.records.run_folder import Json
from goodform.review.editors import Editors
from goodform.review.reviewed_record import ReviewedRecord
from goodform.review.store.items import kind_of
from goodform.review.store.repository import Reviewer, StoredRecord
from goodform.schema import json_pointer
from goodform.schema.json_pointer import MISSING


def view_of(stored: StoredRecord, reviewer: Reviewer, todo: list[str]) -> Json:
    reviewed, record = stored.reviewed, stored.reviewed.record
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
        "error": record_json.error_to_json(record.error),
        "data": reviewed.data,
        "data_json": jsontext.dumps(reviewed.data),
        "todo": todo,
        "fields": [_field(reviewed, at, stored.sample, editors) for at in reviewed.pointers()],
        "rules": [
            {"name": name, "state": rule.state, "pointers": rule.pointers, "message": rule.message}
            for name, rule in rules.items()
        ],
        "decisions": [decision.to_json() for decision in reviewed.history],
    }


def _field(reviewed: ReviewedRecord, at: str, sample_share: float, editors: Editors) -> Json:
    cell, other = reviewed.fields[at], reviewed.other(at)
    audit = cell.audit
    readings = {
        "unconstrained": audit.unconstrained,
        "withheld": audit.withheld,
        "independent": audit.independent,
    }
    item = at
    while item and not isinstance(
        json_pointer.find(reviewed.data, json_pointer.parent(item)), list
    ):
        item = json_pointer.parent(item)
    return {
        "pointer": at,
        "item": item or None,
        "kind": kind_of(reviewed, cell, sample_share),
        "state": reviewed.state(at),
        "changed": reviewed.is_changed(at),
        "value_json": jsontext.dumps(json_pointer.find(reviewed.data, at)),
        "model_json": None if cell.origin is None else jsontext.dumps(reviewed.original(cell)),
        "other_json": None if other is MISSING else jsontext.dumps(other),
        "readings_json": {
            name: jsontext.dumps(reading.value) for name, reading in readings.items() if reading
        },
        "risk": audit.risk,
        "reasons": [{"code": c, "words": REASONS.get(c, c)} for c in audit.reasons],
        "span": audit.span,
        "page": audit.page_in(reviewed.record.document),
        "approvers": cell.approvers,
        "approvers_needed": reviewed.approvers_needed(at),
        "skipped_by": cell.skippers,
        "editor": editors.at(at),
    }
