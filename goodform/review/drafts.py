"""Changes that a rule or the schema holds back. They are kept until saved or discarded."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from goodform import jsontext
from goodform.records.decision import Decision
from goodform.records.run_folder import Json
from goodform.review.changes import Change, apply_changes, check_changes
from goodform.review.keys import key_of
from goodform.review.refusal import RefusalError
from goodform.review.reviewed_record import ReviewedRecord
from goodform.review.reviewer import Reviewer
from goodform.review.store.repository import RecordRepository
from goodform.review.store.tables import drafts, records

DRAFT_SAVE = "draft"
"""Stands in for the id of a save, in decisions that are only tried."""

_MOST_LISTED = 50


@dataclass(frozen=True)
class AppliedDraft:
    """A draft, as it bears on the record now."""

    steps: list[Decision]
    is_outdated: bool = False
    """The values that it would replace have changed since, so it was not applied."""
    obstacle: RefusalError | None = None
    """Why it can't be saved as it is."""


def read_draft(connection: sa.Connection, number: int, reviewer: Reviewer) -> list[Decision]:
    steps = connection.scalar(sa.select(drafts.c.steps).where(*_is_theirs(number, reviewer)))
    return list(map(Decision.from_json, steps or ()))


def write_draft(
    connection: sa.Connection, number: int, reviewer: Reviewer, steps: Sequence[Decision]
) -> None:
    """The record must be locked. No steps remove the draft."""
    connection.execute(drafts.delete().where(*_is_theirs(number, reviewer)))
    if steps:
        row = {
            "record_id": number,
            "reviewer_key": key_of(reviewer.name),
            "at": time.time(),
            "steps": [step.to_json() for step in steps],
        }
        connection.execute(drafts.insert(), row)


def shorten_draft(
    repository: RecordRepository, number: int, reviewer: Reviewer, steps_left: int
) -> None:
    with repository.database.writing() as connection:
        repository.one(connection, number, lock=True)
        steps = read_draft(connection, number, reviewer)
        write_draft(connection, number, reviewer, steps[:steps_left])


def begins_with(made: Sequence[Decision], steps: Sequence[Decision]) -> bool:
    """Whether these decisions do all that the steps of a draft did, to the same values."""
    return jsontext.same(list(map(_effect, made[: len(steps)])), list(map(_effect, steps)))


def apply_draft(reviewed: ReviewedRecord, steps: list[Decision], reviewer: str) -> AppliedDraft:
    """If the draft is outdated, `reviewed` may be left with a part of it."""
    old_data = reviewed.data
    try:
        made = apply_changes(reviewed, list(map(Change.of, steps)), DRAFT_SAVE, reviewer)
    except RefusalError:
        return AppliedDraft(steps, is_outdated=True)
    if not begins_with(made, steps):
        return AppliedDraft(steps, is_outdated=True)
    try:
        check_changes(reviewed, old_data, made, ())
    except RefusalError as obstacle:
        return AppliedDraft(steps, obstacle=obstacle)
    return AppliedDraft(steps)


def as_drafted(repository: RecordRepository, number: int, reviewer: Reviewer) -> ReviewedRecord:
    """The record as this reviewer sees it."""
    with repository.database.reading() as connection:
        saved = repository.one(connection, number).reviewed
        steps = read_draft(connection, number, reviewer)
    if not steps:
        return saved
    drafted = saved.replayed(saved.history)
    return saved if apply_draft(drafted, steps, reviewer.name).is_outdated else drafted


def drafted_records(repository: RecordRepository, reviewer: Reviewer) -> list[Json]:
    """The records on which this reviewer has a draft, the latest first."""
    query = _in_run(repository, records.c.id, records.c.names, drafts.c.at)
    query = query.where(drafts.c.reviewer_key == key_of(reviewer.name))
    query = query.order_by(drafts.c.at.desc()).limit(_MOST_LISTED)
    with repository.database.reading() as connection:
        return [
            {"record": number, "at": at, **names} for number, names, at in connection.execute(query)
        ]


def count_drafted_records(repository: RecordRepository) -> int:
    query = _in_run(repository, sa.func.count(drafts.c.record_id.distinct()))
    with repository.database.reading() as connection:
        return int(connection.scalar(query))


def _in_run(repository: RecordRepository, *columns: Any) -> Any:
    joined = drafts.join(records, records.c.id == drafts.c.record_id)
    return sa.select(*columns).select_from(joined).where(records.c.run_id == repository.run_id)


def _is_theirs(number: int, reviewer: Reviewer) -> tuple[Any, Any]:
    return drafts.c.record_id == number, drafts.c.reviewer_key == key_of(reviewer.name)


def _effect(decision: Decision) -> list[Any]:
    detail = decision.detail
    return [decision.action, decision.pointer, detail.get("value"), detail.get("previous")]
