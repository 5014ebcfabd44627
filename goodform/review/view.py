"""A record as a reviewer is shown it.

Values also come as JSON text, since a browser would round a long number.
"""

from goodform import jsontext
from goodform.records.record import REASONS
from goodform.records.run_folder import Json
from goodform.review.editors import Editors
from goodform.review.pointers import MISSING, find, parent
from goodform.review.reviewed_record import Sheet
from goodform.review.store.items import kind_of
from goodform.review.store.repository import Reviewer, Stored


def view_of(stored: Stored, reviewer: Reviewer, todo: list[str]) -> Json:
    sheet, record = stored.sheet, stored.sheet.record
    editors = Editors(sheet.rulebook.document, sheet.data)
    rules = {} if record["status"] == "failed" else sheet.rulebook.rules(sheet.data)
    return {
        "record": stored.id,
        "version": stored.version,
        "id": record["id"],
        "source": record["source"],
        "contract": sheet.rulebook.label,
        "held_by": stored.holder_name if stored.is_held_against(reviewer) else None,
        "text": record.get("text") or "",
        "metadata": record.get("metadata") or {},
        "pages": record.get("pages") or [],
        "error": record.get("error"),
        "data": sheet.data,
        "data_json": jsontext.dumps(sheet.data),
        "todo": todo,
        "fields": [_field(sheet, at, stored.sample, editors) for at in sheet.pointers()],
        "rules": [
            {"name": name, "state": rule.state, "pointers": rule.pointers, "message": rule.message}
            for name, rule in rules.items()
        ],
        "decisions": [decision.to_json() for decision in sheet.history],
    }


def _field(sheet: Sheet, at: str, share: float, editors: Editors) -> Json:
    cell, other = sheet.cells[at], sheet.other(at)
    item = at
    while item and not isinstance(find(sheet.data, parent(item)), list):
        item = parent(item)
    return {
        "pointer": at,
        "item": item or None,
        "kind": kind_of(sheet, cell, share),
        "state": sheet.state(at),
        "changed": sheet.is_changed(at),
        "value_json": jsontext.dumps(find(sheet.data, at)),
        "model_json": None if cell.origin is None else jsontext.dumps(sheet.original(cell)),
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
        "approvers_needed": sheet.approvers_needed(at),
        "skipped_by": cell.skippers,
        "editor": editors.at(at),
    }
