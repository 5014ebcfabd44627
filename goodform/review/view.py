"""A record as a reviewer is shown it.

Values also come as JSON text, since a browser would round a long number.
"""

from goodform import jsontext
from goodform.audit.reasons import REASONS
from goodform.records.run_folder import Json
from goodform.review.editors import Editors
from goodform.review.reviewed_record import ReviewedRecord
from goodform.review.store.items import kind_of
from goodform.review.store.repository import Reviewer, Stored
from goodform.schema import json_pointer
from goodform.schema.json_pointer import MISSING


def view_of(stored: Stored, reviewer: Reviewer, todo: list[str]) -> Json:
    reviewed, record = stored.reviewed, stored.reviewed.record
    editors = Editors(reviewed.rulebook.document, reviewed.data)
    rules = {} if record["status"] == "failed" else reviewed.rulebook.rules(reviewed.data)
    return {
        "record": stored.id,
        "version": stored.version,
        "id": record["id"],
        "source": record["source"],
        "contract": reviewed.rulebook.label,
        "held_by": stored.holder_name if stored.is_held_against(reviewer) else None,
        "text": record.get("text") or "",
        "metadata": record.get("metadata") or {},
        "pages": record.get("pages") or [],
        "error": record.get("error"),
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


def _field(reviewed: ReviewedRecord, at: str, share: float, editors: Editors) -> Json:
    cell, other = reviewed.cells[at], reviewed.other(at)
    item = at
    while item and not isinstance(
        json_pointer.find(reviewed.data, json_pointer.parent(item)), list
    ):
        item = json_pointer.parent(item)
    return {
        "pointer": at,
        "item": item or None,
        "kind": kind_of(reviewed, cell, share),
        "state": reviewed.state(at),
        "changed": reviewed.is_changed(at),
        "value_json": jsontext.dumps(json_pointer.find(reviewed.data, at)),
        "model_json": None if cell.origin is None else jsontext.dumps(reviewed.original(cell)),
        "other_json": None if other is MISSING else jsontext.dumps(other),
        "readings_json": {
            name: jsontext.dumps(cell.audit[name])
            for name in ("unconstrained", "withheld", "independent")
            if name in cell.audit
        },
        "risk": cell.audit.get("risk"),
        "reasons": [
            {"code": c, "words": REASONS.get(c, c)} for c in cell.audit.get("reasons") or ()
        ],
        "span": cell.audit.get("span"),
        "page": cell.audit.get("page"),
        "approvers": cell.approvers,
        "approvers_needed": reviewed.approvers_needed(at),
        "skipped_by": cell.skippers,
        "editor": editors.at(at),
    }
