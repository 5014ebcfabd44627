"""The queue's rows for one record, and what the record adds to the tallies."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from goodform import jsontext
from goodform.records.run_folder import Json
from goodform.review.reviewed_record import ReviewedField, ReviewedRecord
from goodform.review.store.tables import key_of
from goodform.schema import json_pointer
from goodform.schema.json_pointer import MISSING

MAIN, SAMPLE, ASIDE, CLOSED = range(4)
"""Lanes. Spot checks are ranked at random, and the rest by risk. Disagreements that were not
flagged lie aside, for those who ask for them."""

DISAGREEMENTS = ("disagrees", "independent_disagrees")

Counts = Counter[tuple[int, str | None, str]]
"""By contract, field and what is counted. Whole records are counted under no field."""

_LANES = {("sample", "open"): SAMPLE, ("disagreement", "open"): ASIDE}
_SHOWN_CHARACTERS = 120


def tag(word: str) -> str:
    """A set of words is stored as their tags in a row, which either database can search."""
    return f"{key_of(word)[:12]},"


def draw(source: str, pointer: str) -> float:
    """Uniform in [0, 1), and the same at every import."""
    return int(key_of(source, pointer)[:12], 16) / 16**12


def kind_of(reviewed: ReviewedRecord, cell: ReviewedField, sample_share: float) -> str | None:
    if cell.flagged:
        return "flagged"
    at, source = cell.origin, reviewed.record.source
    if (
        sample_share
        and at is not None
        and draw(source, at) < sample_share
        and reviewed.policy.may_sample(at)
    ):
        return "sample"
    if cell.approvers:
        return "added" if at is None else "extra"
    disagrees = any(reason in DISAGREEMENTS for reason in cell.audit.reasons)
    return "disagreement" if disagrees else None


def items_of(reviewed: ReviewedRecord, sample_share: float) -> Iterator[Json]:
    gone = ((None, cell) for cell in reviewed.removed if cell.origin is not None)
    for slot, (at, cell) in enumerate([*reviewed.fields.items(), *gone]):
        if not (kind := kind_of(reviewed, cell, sample_share)):
            continue
        state = "done" if at is None else reviewed.state(at)
        pointer = (cell.origin or "") if at is None else at
        risk, reasons = cell.audit.risk, list(cell.audit.reasons)
        other = MISSING if at is None else reviewed.other(at)
        rank = -(float(cell.flagged) if risk is None else risk)
        yield {
            "slot": slot,
            "lane": CLOSED if state == "done" else _LANES.get((kind, state), MAIN),
            "rank": draw(reviewed.record.source, cell.origin or "") if kind == "sample" else rank,
            "kind": kind,
            "state": state,
            "changed": at is None or reviewed.is_changed(at),
            "reasons": "".join(map(tag, sorted(reasons))),
            "approvers": "".join(map(tag, cell.approvers)) if state == "second" else "",
            "skippers": "".join(map(tag, cell.skippers)) if state != "done" else "",
            "field": json_pointer.pattern_of(pointer),
            "pointer": pointer,
            "shown": {
                "risk": risk,
                "reasons": reasons,
                "value_json": None if at is None else _brief(json_pointer.find(reviewed.data, at)),
                "model_json": None if cell.origin is None else _brief(reviewed.original(cell)),
                "other_json": None if other is MISSING else _brief(other),
            },
        }


def count_items(rows: Iterable[Mapping[Any, Any]]) -> Counts:
    counts = Counts()
    for row in rows:
        outcome = (
            row["state"] if row["state"] != "done" else "changed" if row["changed"] else "kept"
        )
        reasons = [r for r in row["shown"]["reasons"] if row["lane"] != ASIDE or r in DISAGREEMENTS]
        names = [f"{row['kind']}_{outcome}", *(f"reason:{reason}" for reason in reasons)]
        counts.update((row["contract_id"], row["field"], name) for name in names)
    return counts


def count_record(reviewed: ReviewedRecord, contract_id: int) -> Counts:
    """Of the model's own record, whatever has been decided since."""
    counts = Counts([(contract_id, None, f"records_{reviewed.record.status}")])
    for at, audit in reviewed.record.fields.items():
        quiet = "passed" if reviewed.policy.may_sample(at) else "exempt"
        counts[contract_id, json_pointer.pattern_of(at), "flagged" if audit.flagged else quiet] += 1
    return counts


def _brief(value: Any) -> str:
    text = jsontext.dumps(value)
    return text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}…"
