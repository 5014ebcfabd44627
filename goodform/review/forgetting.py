"""Forgets records in the review store, by their ids or by their age."""

import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from goodform.review.keys import key_of
from goodform.review.store import erasure
from goodform.review.store.repository import RECORDS_AT_ONCE, RecordRepository
from goodform.review.store.tables import records
from goodform.wording import counted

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
    database = repository.database
    others = sa.select(records.c.run_id).where(
        records.c.run_id != repository.run_id, ~records.c.is_forgotten
    )
    with database.reading() as connection:
        queues = {
            run_id
            for id in ids
            for run_id in connection.scalars(others.where(records.c.id_key == key_of(id)))
        }
    if queues:
        yield (
            f"Records with the same id in {counted(len(queues), 'other queue')} of the review "
            "store. Each run, and an endpoint, has its own queue, and forgets by itself."
        )
    if database.is_sqlite:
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
