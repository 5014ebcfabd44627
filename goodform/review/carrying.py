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
from goodform.review.store.repository import RecordRepository, StoredRecord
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
            saves = {key_of(repository.run_id, decision.save) for decision in decided}
            carried = [decision for decision in stored.reviewed.history if decision.save in saves]
            if not carried:
                for part in _open_parts(stored.reviewed, unchanged):
                    made = _decisions_for(part, old, stored.reviewed)
                    carried += _apply(stored, made, repository.run_id, unchanged_rules)
                carried += _accept_again(stored, old, carried)
                if carried:
                    transaction.append(stored, carried)
        # An edit to a whole object is carried once for each of its parts.
        count = len({decision.at for decision in carried})
        counts.update(carried=count, left=len(decided) - count)
    return counts


def _open_parts(new: ReviewedRecord, unchanged: Sequence[str]) -> list[str]:
    """Those that the new data has a place for, and that nobody has decided there yet."""
    decided = [decision.reach for decision in in_force(new.history)]
    return [
        part
        for part in unchanged
        if (not part or isinstance(json_pointer.find(new.data, json_pointer.parent(part)), dict))
        and not any(json_pointer.overlap(part, pointer) for pointer in decided)
    ]


def _decisions_for(part: str, old: ReviewedRecord, new: ReviewedRecord) -> list[Decision]:
    """What was decided of this part, as it applies to the new record."""
    extracted = json_pointer.find(old.record.data, part)
    is_carried = jsontext.same(extracted, json_pointer.find(new.record.data, part))
    replay, made = old.replayed([]), []
    for decision in in_force(old.history):
        before = json_pointer.find(replay.data, part)
        replay.add(decision)
        if json_pointer.is_under(decision.pointer, part):
            made.append(decision)
        elif not jsontext.same(before, json_pointer.find(replay.data, part)):
            # An edit to the whole is made to the whole again, so that it approves no more.
            made.append(_as_edit(decision, part, replay.data, new.data))
    last = next((decision for decision in reversed(made) if decision.action != "skip"), None)
    if is_carried or not last:
        return made if is_carried else []
    # The model had to be asked again after all. What people made of the part still stands.
    return [_as_edit(last, part, old.data, new.data)]


def _as_edit(decision: Decision, part: str, reviewed: Any, data: Any) -> Decision:
    """An edit that gives `data` the value that `reviewed` has at this part."""
    holder = json_pointer.parent(part)
    is_left_out = isinstance(json_pointer.find(reviewed, holder), dict)
    value = json_pointer.find(reviewed, part, MISSING if is_left_out else None)
    previous = json_pointer.find(data, holder)
    edited = json_pointer.put(previous, part.removeprefix(holder), value)
    marks = {
        key: decision.detail[key] for key in ("bulk", "accepted_rules") if key in decision.detail
    }
    detail = marks | {"value": edited, "previous": previous}
    return replace(decision, action="edit", pointer=holder, detail=detail)


def _accept_again(
    stored: StoredRecord, old: ReviewedRecord, carried: list[Decision]
) -> list[Decision]:
    """The parts are carried in turn, so an acceptance may now come before what it accepted."""
    again = []
    for name in stored.reviewed.unaccepted_rules().keys() - old.unaccepted_rules().keys():
        accepting = [each for each in carried if name in each.detail.get("accepted_rules", ())]
        kept = [at for at in stored.reviewed.held_by_rules if accepting]
        for pointer in kept:
            detail = {
                "value": json_pointer.find(stored.reviewed.data, pointer),
                "accepted_rules": [name],
            }
            again.append(replace(accepting[-1], action="keep", pointer=pointer, detail=detail))
            stored.reviewed.add(again[-1])
    return again


def _apply(
    stored: StoredRecord, made: list[Decision], run_id: int, unchanged_rules: Collection[str]
) -> list[Decision]:
    """All of them, or none if that would break the schema."""
    history = list(stored.reviewed.history)
    applied = []
    for decision in made:
        detail = dict(decision.detail)
        if accepted := [
            rule for rule in detail.pop("accepted_rules", ()) if rule in unchanged_rules
        ]:
            detail["accepted_rules"] = accepted
        applied.append(replace(decision, save=key_of(run_id, decision.save), detail=detail))
        stored.reviewed.add(applied[-1])
    if applied and stored.reviewed.policy.validator.errors(stored.reviewed.data):
        stored.reviewed = stored.reviewed.replayed(history)
        return []
    return applied
