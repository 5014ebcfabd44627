"""Takes saves back, and lists those that a reviewer could take back."""

import time
import uuid
from collections import Counter
from collections.abc import Sequence

import sqlalchemy as sa

from goodform.records.decision import Decision
from goodform.records.run_folder import Json
from goodform.review.changes import check_schema
from goodform.review.drafts import read_draft, write_draft
from goodform.review.field_history import in_force
from goodform.review.refusal import RefusalError
from goodform.review.reviewer import Reviewer
from goodform.review.store.repository import (
    RECORDS_AT_ONCE,
    RecordRepository,
    StoredRecord,
    Transaction,
)
from goodform.review.store.tables import decisions, records
from goodform.schema import json_pointer

_MOST_LISTED = 20
# Some of the latest saves will have been undone already.
_MOST_SEARCHED = 500


def undo(
    repository: RecordRepository, save: str, reviewer: Reviewer, *, one_step: bool = False
) -> Json:
    """A save is undone in each of its records where no later decision rests on it.

    With `one_step`, all but the last step of the save become the reviewer's draft again.
    """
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
                    steps = _undo_in(transaction, stored, save, reviewer)
                except RefusalError as refusal:
                    refusals.append(refusal)
                    continue
                undone.append(stored.id)
                if one_step and not steps[0].is_bulk:
                    _keep_earlier_steps(transaction, stored, steps, reviewer)
    left = [refusal for refusal in refusals if "undone" not in refusal.details]
    if undone:
        return {"records": undone, "left": len(left)}
    if refusals:
        raise (left or refusals)[0]
    raise RefusalError("not_found", "there is no such save")


def latest_saves(
    repository: RecordRepository, reviewer: Reviewer, *, only_bulk: bool
) -> list[Json]:
    """This reviewer's saves that are in force in some record, the latest first."""
    in_run = decisions.join(records, records.c.id == decisions.c.record_id)
    theirs = decisions.c.reviewer == reviewer.name, records.c.run_id == repository.run_id
    last_id = sa.func.max(decisions.c.id).label("last_id")
    sizes = sa.func.count().label("fields"), sa.func.count(records.c.id.distinct()).label("records")
    saves = sa.select(last_id, *sizes).select_from(in_run).group_by(decisions.c.save)
    saves = saves.where(*theirs, decisions.c.action != "undo")
    if only_bulk:
        saves = saves.where(sa.type_coerce(decisions.c.detail, sa.Text).contains('"bulk":true'))
    latest = saves.order_by(last_id.desc()).limit(_MOST_SEARCHED).subquery()
    query = sa.select(decisions, latest).join_from(
        latest, decisions, decisions.c.id == latest.c.last_id
    )
    undos = sa.select(decisions.c.detail).where(
        decisions.c.reviewer == reviewer.name, decisions.c.action == "undo"
    )
    with repository.database.reading() as connection:
        undone = Counter(detail["undoes"] for detail in connection.scalars(undos))
        rows = connection.execute(query.order_by(decisions.c.id.desc())).all()
    listed = [
        {
            "save": row.save,
            "at": row.at,
            "action": row.action,
            "record": row.record_id,
            "pointer": row.pointer,
            "bulk": bool(row.detail.get("bulk")),
            "fields": row.fields,
            "records": row.records,
            "undone_in": undone[row.save],
        }
        for row in rows
        if undone[row.save] < row.records
    ]
    return [save for save in listed if save["bulk"] or not only_bulk][:_MOST_LISTED]


def _undo_in(
    transaction: Transaction, stored: StoredRecord, save: str, reviewer: Reviewer
) -> list[Decision]:
    """Returns the decisions that were taken back."""
    reviewed = stored.reviewed
    current = in_force(reviewed.history)
    steps = [decision for decision in current if decision.save == save]
    if not steps:
        raise RefusalError("stale", "that was already undone", undone=True)
    if steps[0].reviewer != reviewer.name:
        raise RefusalError("invalid_change", f"only {steps[0].reviewer} can undo that")
    later = current[current.index(steps[-1]) + 1 :]
    for decision in later:
        if _rests_on(decision, steps):
            raise RefusalError("stale", f"{decision.reviewer} has since done more on this record")
    # Whoever has the record open has done nothing with what was decided in bulk.
    if not steps[0].is_bulk:
        stored.check_lease(reviewer)
    detail = {"undoes": save}
    made = Decision(uuid.uuid4().hex, reviewer.name, time.time(), "undo", steps[0].pointer, detail)
    stored.reviewed = reviewed.replayed([*reviewed.history, made])
    if later:
        check_schema(stored.reviewed)
    transaction.append(stored, [made])
    return steps


def _rests_on(later: Decision, earlier: Sequence[Decision]) -> bool:
    """Whether the later decision would mean something else without the earlier ones."""
    if "accepted_rules" in later.detail and any(each.action != "keep" for each in earlier):
        return True
    return any(json_pointer.overlap(later.reach, decision.reach) for decision in earlier)


def _keep_earlier_steps(
    transaction: Transaction, stored: StoredRecord, steps: list[Decision], reviewer: Reviewer
) -> None:
    """Where the changes were saved in spite of a rule, that was the last step."""
    was_saved_anyway = "accepted_rules" in steps[-1].detail and any(
        step.action != "keep" for step in steps
    )
    if earlier := steps if was_saved_anyway else steps[:-1]:
        newer = read_draft(transaction.connection, stored.id, reviewer)
        write_draft(transaction.connection, stored.id, reviewer, [*earlier, *newer])
