"""A record's items, and what the record adds to the counters.

An item is a row of the queue: one field that needs a reviewer, or that has had one. Its kind is:

- `flagged`, if the audit flagged it;
- `sample`, if it was drawn for a spot check;
- `extra`, if a reviewer decided it without being asked, or `added`, if a reviewer added it;
- `disagreement`, if it was not flagged, though another answer differs;
- `check`, if it was drawn for a certificate. This row comes on top of any other for the field;
- `failed`, for the one item of a record that has no data.
"""

import functools
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from goodform import jsontext, text_caches
from goodform.audit.comparison import agree
from goodform.audit.reasons import Reason
from goodform.records.run_folder import Json
from goodform.review.checks import Check, unseen_fields
from goodform.review.field_history import ReviewedField
from goodform.review.keys import key_of
from goodform.review.offers import other_value
from goodform.review.reviewed_record import ReviewedRecord
from goodform.review.schema_words import field_name
from goodform.review.store.searchable import searchable_values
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
FAILED = 4
"""Records that failed, which can be listed but not reviewed."""

DISAGREEMENTS = ("disagrees", "independent_disagrees")

Counts = Counter[tuple[int, str | None, str]]
"""By contract id, field pattern and counter name. Whole records are under the field None."""

_SHOWN_CHARACTERS = 120
_FIRST_CHECK_SLOT = 1 << 30


@functools.lru_cache(1024)
def tag(word: str) -> str:
    """A set of words is stored as their tags in a row, which either database can search."""
    return f"{key_of(word)[:12]},"


@text_caches.cached(1 << 15)
def draw(source: str, pointer: str) -> float:
    """A field's random number for spot checks, in [0, 1). It is the same at every import."""
    return int(key_of(source, pointer)[:12], 16) / 16**12


def kind_of(reviewed: ReviewedRecord, pointer: str, sample_share: float) -> str | None:
    """The kind of the field's item, or None if it has no item."""
    if reviewed.is_unfilled(pointer):
        return "added"
    return _kind(reviewed, reviewed.fields[pointer], sample_share)


def items_of(
    reviewed: ReviewedRecord, sample_share: float, checks: Sequence[Check]
) -> Iterator[Json]:
    """The record's rows of the items table. A field that a reviewer removed keeps its row."""
    if reviewed.record.status == "forgotten":
        return
    if reviewed.record.status == "failed":
        yield _failure(reviewed)
        return
    unseen = unseen_fields(reviewed, checks)
    for slot, (pointer, field) in enumerate(reviewed.fields.items()):
        if pointer in unseen and not reviewed.is_waiting(pointer):
            yield {"slot": _FIRST_CHECK_SLOT + slot, **_check(reviewed, pointer, unseen[pointer])}
        if kind := kind_of(reviewed, pointer, sample_share):
            yield {"slot": slot, **_item(reviewed, pointer, field, kind)}
    for slot, field in enumerate(reviewed.removed, len(reviewed.fields)):
        if field.origin is not None and (kind := _kind(reviewed, field, sample_share)):
            yield {"slot": slot, **_item(reviewed, None, field, kind)}


def count_items(rows: Iterable[Mapping[Any, Any]]) -> Counts:
    """Counts each item as KIND_OUTCOME, and by reason:CODE.

    The outcome is the item's state or, once it is done, `kept`, `changed` or `bulk`. One that a
    person has seen and that still waits also counts as `unsettled_kept` or `unsettled_changed`.
    """
    counts = Counts()
    for row in rows:
        if row["lane"] == FAILED:
            continue
        outcome = row["state"]
        if outcome == "done" and row["bulk"]:
            outcome = "bulk"
        elif outcome == "done":
            outcome = "changed" if row["changed"] else "kept"
        counts[row["contract_id"], row["field"], f"{row['kind']}_{outcome}"] += 1
        if row["shown"].get("is_seen"):
            verdict = "changed" if row["changed"] else "kept"
            counts[row["contract_id"], row["field"], f"{row['kind']}_unsettled_{verdict}"] += 1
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


def _kind(reviewed: ReviewedRecord, field: ReviewedField, sample_share: float) -> str | None:
    if field.flagged:
        return "flagged"
    if (
        sample_share
        and field.origin is not None
        and not field.is_bulk
        and draw(reviewed.record.source, field.origin) < sample_share
        and reviewed.policy.may_sample(field.origin)
    ):
        return "sample"
    if field.approvers:
        return "added" if field.origin is None else "extra"
    disagrees = any(reason in DISAGREEMENTS for reason in _reasons(reviewed, field))
    return "disagreement" if disagrees else None


def _reasons(reviewed: ReviewedRecord, field: ReviewedField) -> list[str]:
    """The audit's, but `disagrees` is of the two answers as the model wrote them.

    The audit's own is of the final value, which may be a repair of the first answer.
    """
    audit = field.audit
    reasons = list(audit.reasons)
    if not audit.unconstrained or not _is_repaired(field):
        return reasons
    reasons = [reason for reason in reasons if reason != Reason.DISAGREES.code]
    if agree(_first_answer(reviewed, field), audit.unconstrained.value):
        return reasons
    return [Reason.DISAGREES.code, *reasons]


def _is_repaired(field: ReviewedField) -> bool:
    return bool(field.audit.withheld) or Reason.SECOND_LOOK.code in field.audit.reasons


def _first_answer(reviewed: ReviewedRecord, field: ReviewedField) -> Any:
    """What the model wrote under the mask. Only a null gets a second look."""
    if field.audit.withheld:
        return field.audit.withheld.value
    return None if _is_repaired(field) else reviewed.original(field)


def _item(reviewed: ReviewedRecord, pointer: str | None, field: ReviewedField, kind: str) -> Json:
    """The pointer is None for a field that was removed."""
    reasons = _reasons(reviewed, field)
    if pointer is None:
        pointer = field.origin or ""
        state = "done"
        changed = True
        value = other = MISSING
    else:
        state = reviewed.state(pointer)
        changed = reviewed.is_changed(pointer)
        value = json_pointer.find(reviewed.data, pointer)
        other = other_value(reviewed, pointer)
        reasons += reviewed.audit_of(pointer).reasons[len(field.audit.reasons) :]
    shown = {
        "risk": field.audit.risk,
        "reasons": reasons,
        "value_json": None if value is MISSING else _brief(value),
        "model_json": None if field.origin is None else _brief(reviewed.original(field)),
        "other_json": None if other is MISSING else _brief(other),
    }
    if state in ("second", "rule") and not field.is_bulk:
        shown["is_seen"] = True
    if (name := field_name(reviewed.data, pointer)) != field_name(None, pointer):
        shown["name"] = name
    if Reason.DISAGREES.code in reasons and field.audit.unconstrained:
        answers = _first_answer(reviewed, field), field.audit.unconstrained.value
        shown["answers_json"] = list(map(_brief, answers))
    return {
        "lane": _lane(kind, state),
        "rank": _rank(reviewed, field, kind),
        "kind": kind,
        "state": state,
        "changed": changed,
        "bulk": field.is_bulk,
        "reasons": _tags(sorted(reasons)),
        "approvers": _tags(field.approvers) if state in ("second", "rule") else "",
        "skippers": _tags(field.skippers) if state != "done" else "",
        "field": json_pointer.pattern_of(pointer),
        "pointer": pointer,
        "shown": shown,
        # What is inside a list or an object has items of its own.
        "search": searchable_values(value)
        if changed and not isinstance(value, dict | list)
        else "",
    }


def _check(reviewed: ReviewedRecord, pointer: str, rank: float) -> Json:
    """Its rank puts it after the flagged fields."""
    field = reviewed.fields[pointer]
    item = _item(reviewed, pointer, field, "check")
    return item | {
        "lane": MAIN,
        "rank": rank,
        "state": "open",
        "changed": False,
        "bulk": False,
        "reasons": "",
        "skippers": _tags(field.skippers),
        "shown": item["shown"] | {"reasons": []},
    }


def _failure(reviewed: ReviewedRecord) -> Json:
    error = reviewed.record.error
    nothing = dict.fromkeys(("risk", "value_json", "model_json", "other_json"))
    return {
        "slot": 0,
        "lane": FAILED,
        "rank": 0.0,
        "kind": "failed",
        "state": "failed",
        "changed": False,
        "bulk": False,
        **dict.fromkeys(("reasons", "approvers", "skippers", "field", "pointer", "search"), ""),
        "shown": nothing | {"reasons": [], "error": error.message if error else ""},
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
