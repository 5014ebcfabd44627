"""Saves decisions on one record, and takes them back."""

import time
import uuid
from collections.abc import Collection, Sequence

import sqlalchemy as sa

from goodform.records.decision import Decision
from goodform.records.run_folder import Json
from goodform.review.changes import Change, apply_changes, check_changes
from goodform.review.filters import Filter
from goodform.review.queue import lease, todo_in
from goodform.review.refusal import RefusalError
from goodform.review.reviewed_record import ReviewedRecord, in_force
from goodform.review.reviewer import Reviewer
from goodform.review.store.repository import RecordRepository, StoredRecord, Transaction
from goodform.review.store.tables import decisions, records
from goodform.review.view import view_of

RECORDS_AT_ONCE = 50


def decide(
    repository: RecordRepository,
    number: int,
    version: int,
    changes: Sequence[Change],
    reviewer: Reviewer,
    *,
    seconds: float,
    item_filter: Filter,
    accepted: Collection[str] = (),
) -> Json:
    """All of the changes are saved, or none. The lease is renewed."""
    save = uuid.uuid4().hex
    with repository.writing() as transaction:
        stored = repository.one(transaction.connection, number, lock=True)
        _check_can_save(stored, version, reviewer)
        old_data = stored.reviewed.data
        made = apply_changes(stored.reviewed, _with_pointers(changes), save, reviewer.name)
        check_changes(stored.reviewed, old_data, made, accepted)
        transaction.append(stored, made)
        lease(transaction.connection, stored, reviewer, seconds)
        todo = todo_in(transaction.connection, number, reviewer, item_filter)
    return {"save": save, "record": view_of(stored, reviewer, todo)}


def preview(
    repository: RecordRepository,
    number: int,
    version: int,
    changes: Sequence[Change],
    reviewer: Reviewer,
) -> Json:
    """The record as the changes would leave it, even if they would be refused."""
    with repository.database.reading() as connection:
        stored = repository.one(connection, number)
    _check_can_save(stored, version, reviewer)
    history = list(stored.reviewed.history)
    apply_changes(stored.reviewed, _with_pointers(changes), "", reviewer.name)
    stored.reviewed.history = history
    return view_of(stored, reviewer, [])


def undo(repository: RecordRepository, save: str, reviewer: Reviewer) -> Json:
    """A save that spans records is undone in each record where it is still the latest."""
    with repository.database.reading() as connection:
        query = sa.select(decisions.c.record_id).where(decisions.c.save == save).distinct()
        numbers = sorted(connection.scalars(query))
    undone: list[int] = []
    refusals: list[RefusalError] = []
    for start in range(0, len(numbers), RECORDS_AT_ONCE):
        with repository.writing() as transaction:
            in_batch = records.c.id.in_(numbers[start : start + RECORDS_AT_ONCE])
            for stored in repository.load(transaction.connection, in_batch, lock=True):
                try:
                    _undo_in(transaction, stored, save, reviewer)
                    undone.append(stored.id)
                except RefusalError as refusal:
                    refusals.append(refusal)
    if undone:
        return {"records": undone, "left": len(refusals)}
    if refusals:
        raise refusals[0]
    raise RefusalError("not_found", "there is no such save")


def _with_pointers(changes: Sequence[Change]) -> list[tuple[str, Change]]:
    return [(change.pointer, change) for change in changes]


def _undo_in(transaction: Transaction, stored: StoredRecord, save: str, reviewer: Reviewer) -> None:
    reviewed = stored.reviewed
    current = in_force(reviewed.history)
    first = next((decision for decision in current if decision.save == save), None)
    if first is None:
        raise RefusalError("stale", "that was already undone")
    if first.reviewer != reviewer.name:
        raise RefusalError("invalid_change", f"only {first.reviewer} can undo that")
    if current[-1].save != save:
        raise RefusalError("stale", f"{current[-1].reviewer} has since done more on this record")
    _check_can_save(stored, stored.version, reviewer)
    detail = {"undoes": save}
    made = Decision(uuid.uuid4().hex, reviewer.name, time.time(), "undo", first.pointer, detail)
    stored.reviewed = ReviewedRecord(reviewed.record, reviewed.policy, [*reviewed.history, made])
    transaction.append(stored, [made])


def _check_can_save(stored: StoredRecord, version: int, reviewer: Reviewer) -> None:
    if stored.version != version:
        if history := stored.reviewed.history:
            change = f"{history[-1].reviewer} has changed this record"
        else:
            change = "this record has changed"
        raise RefusalError("stale", f"{change} since you opened it", version=stored.version)
    if stored.is_leased_to_another(reviewer):
        raise RefusalError("leased", f"{stored.holder_name} is reviewing this record now")
