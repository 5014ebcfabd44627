"""A record as the review page gets it: with the reviewer's draft, and only some rows of a list.

Its size doesn't grow with the document's. Its form is private to the page.
"""

from dataclasses import asdict
from typing import Any

from goodform import jsontext
from goodform.documents.document import Span
from goodform.records import record_json
from goodform.records.run_folder import Json
from goodform.review.changes import Change
from goodform.review.checks import unseen_fields
from goodform.review.drafts import DRAFT_SAVE, AppliedDraft, apply_draft, read_draft
from goodform.review.reviewed_record import ReviewedRecord
from goodform.review.reviewer import Reviewer
from goodform.review.schema_words import field_name
from goodform.review.store.repository import RecordRepository, StoredRecord
from goodform.review.sums import sum_of
from goodform.review.view import field_view, summary_of, view_of
from goodform.schema import json_pointer

ROWS = 50
"""How many items of a list are shown at a time."""

_MOST_TODO = 200
_LONGEST_CONTAINER = 4000


def view_for(
    repository: RecordRepository,
    stored: StoredRecord,
    reviewer: Reviewer,
    todo: list[str],
    around: str | None,
) -> Json:
    """The page's view, with the rows near the pointer `around`. Without one, the whole view."""
    if around is None:
        return view_of(stored, reviewer, todo)
    draft = None
    with repository.database.reading() as connection:
        steps = read_draft(connection, stored.id, reviewer)
    if steps:
        reviewed = stored.reviewed.replayed(stored.reviewed.history)
        reviewed.pointers()
        asked = [reviewed.fields[pointer] for pointer in todo]
        draft = apply_draft(reviewed, steps, reviewer.name)
        if not draft.is_outdated:
            stored.reviewed = reviewed
            pointers = {field: pointer for pointer, field in reviewed.fields.items()}
            undecided = [field for field in asked if field.seen_in != DRAFT_SAVE]
            todo = [pointers[field] for field in undecided if field in pointers]
            todo = list(dict.fromkeys([*todo, *filter(reviewed.is_unfilled, reviewed.fields)]))
    view = _page_view(stored, todo, around)
    return summary_of(stored, reviewer) | view | {"draft": draft and _draft_view(draft)}


def place_of(reviewed: ReviewedRecord, pointer: str) -> Span | None:
    """Where the value that the field has now stands. A list has no place of its own."""
    field = reviewed.fields[pointer]
    if isinstance(json_pointer.find(reviewed.data, pointer), dict | list):
        return None
    return field.span if reviewed.is_changed(pointer) else field.audit.span


def _page_view(stored: StoredRecord, todo: list[str], around: str) -> Json:
    reviewed = stored.reviewed
    starts = _first_rows(reviewed.data, [around, *todo[:_MOST_TODO]])
    shown = [pointer for pointer in reviewed.pointers() if _is_shown(reviewed, pointer, starts)]
    to_check = unseen_fields(reviewed, stored.checks)
    lists = [at for at in shown if isinstance(json_pointer.find(reviewed.data, at), list)]
    return {
        "todo": list(dict.fromkeys([*todo[:_MOST_TODO], *filter(set(shown).__contains__, todo)])),
        "todo_count": len(todo),
        "is_partial": len(shown) < len(reviewed.fields),
        "fields": [
            _field(reviewed, pointer, stored.sample) | {"is_to_check": pointer in to_check}
            for pointer in shown
        ],
        "lists": {pointer: _list(reviewed, pointer, starts.get(pointer, 0)) for pointer in lists},
        "failing": _failing_rules(reviewed, set(shown)),
        "held_by_rule": sorted(reviewed.held_by_rules),
    }


def _first_rows(data: Any, wanted: list[str]) -> dict[str, int]:
    """For each list, where the rows begin that hold the first of the wanted pointers."""
    starts: dict[str, int] = {}
    for pointer in wanted:
        for above in json_pointer.ancestors(pointer):
            parent, _, step = above.rpartition("/")
            items = json_pointer.find(data, parent)
            if above and isinstance(items, list) and json_pointer.is_index(step):
                index = max(min(int(step), len(items) - 1), 0)
                starts.setdefault(parent, index // ROWS * ROWS)
    return starts


def _is_shown(reviewed: ReviewedRecord, pointer: str, starts: dict[str, int]) -> bool:
    parent = ""
    for step in pointer.split("/")[1:]:
        is_outside = (
            json_pointer.is_index(step) and not 0 <= int(step) - starts.get(parent, 0) < ROWS
        )
        if is_outside and isinstance(json_pointer.find(reviewed.data, parent), list):
            return False
        parent = f"{parent}/{step}"
    return True


def _field(reviewed: ReviewedRecord, pointer: str, sample_share: float) -> Json:
    view = field_view(reviewed, pointer, sample_share, _cut_short)
    span = place_of(reviewed, pointer)
    boxes = record_json.boxes_to_json(span, reviewed.record.document)
    field = reviewed.fields[pointer]
    return view | {
        "name": field_name(reviewed.data, pointer),
        "origin": field.origin,
        "span": span,
        "boxes": boxes,
        "waits": reviewed.is_waiting(pointer),
        "is_drafted": field.seen_in == DRAFT_SAVE,
    }


def _cut_short(value: Any) -> str:
    """A long list or object is given by its size."""
    text = jsontext.dumps(value)
    if isinstance(value, dict | list) and len(text) > _LONGEST_CONTAINER:
        return f"{text[0]}{len(value)}…"
    return text


def _list(reviewed: ReviewedRecord, pointer: str, start: int) -> Json:
    length = len(json_pointer.find(reviewed.data, pointer))
    check = sum_of(reviewed, pointer)
    return {"length": length, "start": start, "rows": ROWS, "sum": check and asdict(check)}


def _failing_rules(reviewed: ReviewedRecord, shown: set[str]) -> list[Json]:
    unaccepted = reviewed.unaccepted_rules()
    return [
        {
            "name": name,
            "message": reviewed.explain_rule(name),
            "pointers": [pointer for pointer in reviewed.fields_of(rule) if pointer in shown],
            "is_accepted": name not in unaccepted,
        }
        for name, rule in reviewed.rules.items()
        if rule.state == "failed"
    ]


def _draft_view(draft: AppliedDraft) -> Json:
    obstacle = draft.obstacle
    return {
        "changes": [Change.of(step).model_dump(exclude_none=True) for step in draft.steps],
        "is_outdated": draft.is_outdated,
        "obstacle": obstacle and {"code": obstacle.cause, "message": str(obstacle)},
        "rules": [rule["name"] for rule in obstacle.details.get("rules", ())] if obstacle else [],
    }
