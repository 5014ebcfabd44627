"""Carries the decisions on unchanged fields over from an earlier run's review."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any

from goodform import jsontext
from goodform.records.decision import Decision
from goodform.review.field_history import in_force
from goodform.review.keys import key_of
from goodform.review.reviewed_record import ReviewedRecord
from goodform.review.store.repository import RecordRepository
from goodform.review.store.tables import records
from goodform.schema import json_pointer
from goodform.schema.json_pointer import MISSING


def carry_decisions(
    repository: RecordRepository,
    earlier: Iterable[tuple[str, ReviewedRecord]],
    unchanged: Sequence[str],
    unchanged_rules: Collection[str],
) -> Counter[str]:
    """`earlier` has the source of each new record, with the reviewed one that it was made from.

    Counts the decisions that are `carried` and those that are `left`. Doing it again adds nothing.
    """
    counts = Counter[str]()
    for source, old in earlier:
        decided = in_force(old.history)
        with repository.writing() as transaction:
            in_run = records.c.run_id == repository.run_id
            wanted = in_run & (records.c.source_key == key_of(source))
            [stored] = repository.load(transaction.connection, wanted, lock=True)
            new = stored.reviewed
            saves = {key_of(repository.run_id, decision.save) for decision in decided}
            carried = [decision for decision in new.history if decision.save in saves]
            if not carried:
                carried = _carry(new, old, repository.run_id, unchanged, unchanged_rules)
                if carried:
                    transaction.append(stored, carried)
        counts.update(carried=len(carried), left=len(decided) - len(carried))
    return counts


def _carry(
    new: ReviewedRecord,
    old: ReviewedRecord,
    run_id: int,
    unchanged: Sequence[str],
    unchanged_rules: Collection[str],
) -> list[Decision]:
    """Applies to `new` those decisions of `old` that still mean the same, and returns them."""
    # A field may have been extracted anew after all, or decided while the job was running.
    decided_since = [decision.reach for decision in in_force(new.history)]
    open_parts = [
        pointer
        for pointer in unchanged
        if jsontext.same(*(json_pointer.find(each.record.data, pointer) for each in (old, new)))
        and not any(json_pointer.overlap(pointer, decided) for decided in decided_since)
    ]
    carried = []
    for decision in in_force(old.history):
        if (detail := _detail_in(new.data, decision, open_parts)) is None:
            continue
        accepted = [name for name in detail.pop("accepted_rules", ()) if name in unchanged_rules]
        if accepted:
            detail["accepted_rules"] = accepted
        carried.append(replace(decision, save=key_of(run_id, decision.save), detail=detail))
        new.add(carried[-1])
    return [] if new.policy.validator.errors(new.data) else carried


def _detail_in(data: Any, decision: Decision, parts: Sequence[str]) -> dict[str, Any] | None:
    """The decision's detail for the new data, or None if it is not about these parts of it."""
    pointer, detail = decision.pointer, dict(decision.detail)
    holder = json_pointer.find(data, json_pointer.parent(decision.reach))
    if any(json_pointer.is_under(pointer, part) for part in parts):
        return detail if decision.reach == "" or isinstance(holder, dict | list) else None
    inside = [part.removeprefix(pointer) for part in parts if json_pointer.is_under(part, pointer)]
    current = json_pointer.find(data, pointer, MISSING)
    if not inside or current is MISSING or decision.action not in ("edit", "other", "absent"):
        return None
    # Of an edit to a whole object, only what it did to these parts is carried.
    if isinstance(detail.get("value"), dict):
        detail["value"] = json_pointer.overlaid(current, detail["value"], inside)
    return detail | {"previous": current}
