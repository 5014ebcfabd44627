"""A record's items, and what the record adds to the counters.

An item is a row of the queue: one field that needs a reviewer, or that has had one. Its kind is:

- `flagged`, if the audit flagged it;
- `sample`, if it was drawn for a spot check;
- `extra`, if a reviewer decided it without being asked, or `added`, if a reviewer added it;
- `disagreement`, if it was not flagged, though another answer differs.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from goodform import jsontext
from goodform.records.run_folder import Json
from goodform.review.keys import key_of
from goodform.review.reviewed_record import ReviewedField, ReviewedRecord
from goodform.schema import json_pointer
from goodform.schema.json_pointer import MISSING

# A lane is a section of the queue with a separate order. These numbers are stored.
MAIN = 0
"""Items that wait for a reviewer, the riskiest first."""
SAMPLE = 1
"""Open spot checks, in a random order."""
ASIDE = 2
"""Open disagreements, which only those who filter for them are given."""
CLOSED = 3
"""Items that are settled."""

DISAGREEMENTS = ("disagrees", "independent_disagrees")

Counts = Counter[tuple[int, str | None, str]]
"""By contract id, field pattern and counter name. Whole records are under the field None."""

_SHOWN_CHARACTERS = 120


def tag(word: str) -> str:
    """A set of words is stored as their tags in a row, which either database can search."""
    return f"{key_of(word)[:12]},"


def draw(source: str, pointer: str) -> float:
    """A field's random number for spot checks, in [0, 1). It is the same at every import."""
    return int(key_of(source, pointer)[:12], 16) / 16**12


def kind_of(reviewed: ReviewedRecord, field: ReviewedField, sample_share: float) -> str | None:
    """The kind of the field's item, or None if it has no item."""
    if field.flagged:
        return "flagged"
    if (
        sample_share
        and field.origin is not None
        and draw(reviewed.record.source, field.origin) < sample_share
        and reviewed.policy.may_sample(field.origin)
    ):
        return "sample"
    if field.approvers:
        return "added" if field.origin is None else "extra"
    disagrees = any(reason in DISAGREEMENTS for reason in field.audit.reasons)
    return "disagreement" if disagrees else None


def items_of(reviewed: ReviewedRecord, sample_share: float) -> Iterator[Json]:
    """The record's rows of the items table. A field that a reviewer removed keeps its row."""
    removed = [(None, field) for field in reviewed.removed if field.origin is not None]
    for slot, (pointer, field) in enumerate([*reviewed.fields.items(), *removed]):
        if kind := kind_of(reviewed, field, sample_share):
            yield {"slot": slot, **_item(reviewed, pointer, field, kind)}


def count_items(rows: Iterable[Mapping[Any, Any]]) -> Counts:
    """Counts each item as KIND_open, KIND_second, KIND_kept or KIND_changed, and by reason:CODE."""
    counts = Counts()
    for row in rows:
        outcome = row["state"]
        if outcome == "done":
            outcome = "changed" if row["changed"] else "kept"
        counts[row["contract_id"], row["field"], f"{row['kind']}_{outcome}"] += 1
        for reason in row["shown"]["reasons"]:
            if row["lane"] != ASIDE or reason in DISAGREEMENTS:
                counts[row["contract_id"], row["field"], f"reason:{reason}"] += 1
    return counts


def count_record(reviewed: ReviewedRecord, contract_id: int) -> Counts:
    """Counts the record and its fields as the model left them, whatever was decided since."""
    counts = Counts([(contract_id, None, f"records_{reviewed.record.status}")])
    for pointer, audit in reviewed.record.fields.items():
        if audit.flagged:
            name = "flagged"
        elif reviewed.policy.may_sample(pointer):
            name = "passed"
        else:
            name = "exempt"
        counts[contract_id, json_pointer.pattern_of(pointer), name] += 1
    return counts


def _item(reviewed: ReviewedRecord, pointer: str | None, field: ReviewedField, kind: str) -> Json:
    """The pointer is None for a field that was removed."""
    if pointer is None:
        pointer = field.origin or ""
        state = "done"
        changed = True
        value_json = None
        other = MISSING
    else:
        state = reviewed.state(pointer)
        changed = reviewed.is_changed(pointer)
        value_json = _brief(json_pointer.find(reviewed.data, pointer))
        other = reviewed.other_value(pointer)
    return {
        "lane": _lane(kind, state),
        "rank": _rank(reviewed, field, kind),
        "kind": kind,
        "state": state,
        "changed": changed,
        "reasons": _tags(sorted(field.audit.reasons)),
        "approvers": _tags(field.approvers) if state == "second" else "",
        "skippers": _tags(field.skippers) if state != "done" else "",
        "field": json_pointer.pattern_of(pointer),
        "pointer": pointer,
        "shown": {
            "risk": field.audit.risk,
            "reasons": list(field.audit.reasons),
            "value_json": value_json,
            "model_json": None if field.origin is None else _brief(reviewed.original(field)),
            "other_json": None if other is MISSING else _brief(other),
        },
    }


def _lane(kind: str, state: str) -> int:
    match kind, state:
        case _, "done":
            return CLOSED
        case "sample", "open":
            return SAMPLE
        case "disagreement", "open":
            return ASIDE
    return MAIN


def _rank(reviewed: ReviewedRecord, field: ReviewedField, kind: str) -> float:
    """Within a lane, the lowest rank comes first."""
    if kind == "sample":
        return draw(reviewed.record.source, field.origin or "")
    risk = field.audit.risk
    if risk is None:
        risk = 1.0 if field.flagged else 0.0
    return -risk


def _tags(words: Iterable[str]) -> str:
    return "".join(map(tag, words))


def _brief(value: Any) -> str:
    text = jsontext.dumps(value)
    return text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}…"
