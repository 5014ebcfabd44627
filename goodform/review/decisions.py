"""Saves decisions on one record."""

from collections.abc import Collection, Sequence

from goodform.records.decision import Decision
from goodform.records.run_folder import Json
from goodform.review.changes import Change, apply_changes, check_changes
from goodform.review.drafts import begins_with, read_draft, write_draft
from goodform.review.field_history import in_force
from goodform.review.filters import Filter
from goodform.review.keys import key_of
from goodform.review.page_view import view_for
from goodform.review.queue import lease, todo_in
from goodform.review.refusal import RefusalError
from goodform.review.reviewer import Reviewer
from goodform.review.store.repository import RecordRepository, StoredRecord, Transaction
from goodform.review.view import view_of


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
    around: str | None = None,
) -> Json:
    """All of the changes are saved, or none. The lease is renewed.

    `around` comes from the page. Changes that only need others to follow then become its draft,
    and the reply's `save` is None.
    """
    # The same request gives the same id, so it can be sent again when its reply is lost.
    asked = [change.model_dump(exclude_unset=True) for change in changes]
    save: str | None = key_of(number, version, reviewer.name, asked, sorted(accepted))
    with repository.writing() as transaction:
        stored = repository.one(transaction.connection, number, lock=True)
        if not any(decision.save == save for decision in in_force(stored.reviewed.history)):
            _check_can_save(stored, version, reviewer)
            saving = _save if around is None else _save_or_draft
            save = saving(transaction, stored, changes, str(save), reviewer, accepted)
        if not stored.is_leased_to_another(reviewer):
            lease(transaction.connection, stored, reviewer, seconds)
        todo = todo_in(transaction.connection, number, reviewer, item_filter)
    return {"save": save, "record": view_for(repository, stored, reviewer, todo, around)}


def preview(
    repository: RecordRepository,
    number: int,
    version: int,
    changes: Sequence[Change],
    reviewer: Reviewer,
) -> Json:
    """The record as the changes would leave it, even if they would be refused."""
    stored = repository.read(number)
    _check_can_save(stored, version, reviewer)
    history = list(stored.reviewed.history)
    apply_changes(stored.reviewed, changes, "", reviewer.name)
    stored.reviewed.history = history
    return view_of(stored, reviewer, [])


def _save(
    transaction: Transaction,
    stored: StoredRecord,
    changes: Sequence[Change],
    save: str,
    reviewer: Reviewer,
    accepted: Collection[str],
) -> str | None:
    old_data = stored.reviewed.data
    made = apply_changes(stored.reviewed, changes, save, reviewer.name)
    check_changes(stored.reviewed, old_data, made, accepted)
    transaction.append(stored, made)
    return save


def _save_or_draft(
    transaction: Transaction,
    stored: StoredRecord,
    changes: Sequence[Change],
    save: str,
    reviewer: Reviewer,
    accepted: Collection[str],
) -> str | None:
    old_data, history = stored.reviewed.data, list(stored.reviewed.history)
    made = apply_changes(stored.reviewed, changes, save, reviewer.name)
    _check_includes_draft(transaction, stored, made, reviewer)
    try:
        check_changes(stored.reviewed, old_data, made, accepted)
    except RefusalError as refusal:
        # No later change would put right a value that is wrong in itself.
        if "pointer" in refusal.details:
            raise
        write_draft(transaction.connection, stored.id, reviewer, made)
        stored.reviewed = stored.reviewed.replayed(history)
        return None
    write_draft(transaction.connection, stored.id, reviewer, [])
    transaction.append(stored, made)
    return save


def _check_includes_draft(
    transaction: Transaction, stored: StoredRecord, made: list[Decision], reviewer: Reviewer
) -> None:
    if not begins_with(made, read_draft(transaction.connection, stored.id, reviewer)):
        reason = "you have other unsaved changes on this record"
        raise RefusalError("stale", reason, version=stored.version)


def _check_can_save(stored: StoredRecord, version: int, reviewer: Reviewer) -> None:
    if stored.version != version:
        if history := stored.reviewed.history:
            change = f"{history[-1].reviewer} has changed this record"
        else:
            change = "this record has changed"
        raise RefusalError("stale", f"{change} since you opened it", version=stored.version)
    stored.check_lease(reviewer)
