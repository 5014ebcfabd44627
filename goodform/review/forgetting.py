"""Forgets records in the review store, by their ids or by their age."""

import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from goodform.errors import InputError
from goodform.review.keys import key_of
from goodform.review.store import erasure
from goodform.review.store.repository import RECORDS_AT_ONCE, RecordRepository
from goodform.review.store.tables import records, runs
from goodform.wording import counted, listed

# Compacting holds up every writer, and records come of age all day long.
_COMPACTING_SECONDS = 24 * 3600


@dataclass(frozen=True)
class Forgotten:
    records: int
    """Those that were erased now, and not before."""
    unknown: tuple[str, ...]
    """The ids that no record has, nor had."""
    out_of_reach: tuple[str, ...]
    """Sentences that say where else the documents may be."""


def unknown_ids(repository: RecordRepository, ids: Collection[str]) -> tuple[str, ...]:
    query = sa.select(records.c.id).where(records.c.run_id == repository.run_id).limit(1)
    with repository.database.reading() as connection:
        return tuple(
            id
            for id in dict.fromkeys(ids)
            if connection.scalar(query.where(records.c.id_key == key_of(id))) is None
        )


def unknown_id_error(place: str, unknown: Collection[str], advice: str) -> InputError:
    names = listed([repr(id) for id in unknown], "or")
    return InputError(f"nothing was forgotten: {place} has no record with the id {names}{advice}")


def other_queues_with(repository: RecordRepository, ids: Collection[str]) -> int:
    """How many other runs in the database, its online records included, have one of these ids."""
    others = sa.select(runs.c.id).where(runs.c.id != repository.run_id)
    query = sa.select(records.c.run_id).where(records.c.run_id.in_(others), ~records.c.is_forgotten)
    queues: set[int] = set()
    with repository.database.reading() as connection:
        for id in ids:
            queues.update(connection.scalars(query.where(records.c.id_key == key_of(id))))
    return len(queues)


def forget_ids(repository: RecordRepository, ids: Collection[str]) -> int:
    """Returns how many records were erased. It also finishes a call that was cut short."""
    erased = sum(_erase_all(repository, records.c.id_key == key_of(id)) for id in ids)
    erasure.compact(repository.database)
    return erased


def forget_older_than(repository: RecordRepository, seconds: float) -> int:
    database = repository.database
    erased = _erase_all(repository, records.c.added < time.time() - seconds)
    if erasure.is_due_for_compacting(database, _COMPACTING_SECONDS):
        erasure.compact(database)
    elif erased:
        erasure.drop_empty_counters(database)
        database.empty_log()
    return erased


def out_of_reach(repository: RecordRepository, ids: Collection[str]) -> Iterator[str]:
    """What the database may still hold of the records with these ids."""
    if queues := other_queues_with(repository, ids):
        yield (
            f"Records with the same id in {counted(queues, 'other queue')} of the review "
            "store. Each run, and an endpoint, has its own queue, and forgets by itself."
        )
    if repository.database.is_sqlite:
        yield "Copies and backups of the review store."
    else:
        yield (
            "PostgreSQL's write-ahead log, standbys and backups, and old versions of rows that it "
            "has not yet overwritten."
        )


def _erase_all(repository: RecordRepository, condition: Any) -> int:
    is_kept = records.c.is_forgotten == sa.false()
    query = sa.select(records.c.id).where(records.c.run_id == repository.run_id, is_kept, condition)
    erased = 0
    while True:
        with repository.database.reading() as connection:
            numbers = connection.scalars(query.limit(RECORDS_AT_ONCE)).all()
        if not numbers:
            break
        with repository.writing() as transaction:
            erased += erasure.erase(transaction, numbers)
    repository.last_forgotten()
    return erased
