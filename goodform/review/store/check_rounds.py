"""Keeps the checks of each round of certifying. Only one round's are in the queue at a time.

The others are kept, so that going back to a round does not forget the errors that it found.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from goodform.review.checks import Check
from goodform.review.keys import key_of
from goodform.review.store.repository import RECORDS_AT_ONCE, RecordRepository, StoredRecord
from goodform.review.store.tables import checks, records


class Unit(NamedTuple):
    """What can be drawn for a check."""

    rank: float
    source: str
    field: str | None


def rounds_of(repository: RecordRepository) -> dict[str, int]:
    """Each round of the run, with the latest decision that there was when it began."""
    query = sa.select(checks.c.round, sa.func.min(checks.c.last_decision)).group_by(checks.c.round)
    query = query.join(records, records.c.id == checks.c.record_id)
    with repository.database.reading() as connection:
        rows = connection.execute(query.where(records.c.run_id == repository.run_id))
        return {row[0]: row[1] for row in rows}


def checks_of(repository: RecordRepository, round_key: str) -> Iterator[tuple[StoredRecord, Check]]:
    """The round's checks, each with its record."""
    in_round = checks.c.round == round_key
    with repository.database.reading() as connection:
        numbers = connection.scalars(sa.select(checks.c.record_id).where(in_round).distinct()).all()
    for batch in _batches(numbers):
        with repository.database.reading() as connection:
            loaded = {
                each.id: each for each in repository.load(connection, records.c.id.in_(batch))
            }
            query = sa.select(checks).where(in_round, checks.c.record_id.in_(loaded))
            rows = connection.execute(query).all()
        for row in rows:
            yield loaded[row.record_id], Check(row.field, row.rank, row.since)


def ask_for(repository: RecordRepository, round_key: str, units: Sequence[Unit]) -> None:
    """Adds checks to the round, and makes it the one whose checks are in the queue."""
    _switch_to(repository, round_key)
    last_decision = repository.latest_decision()
    for start in range(0, len(units), RECORDS_AT_ONCE):
        batch = units[start : start + RECORDS_AT_ONCE]
        keys = [key_of(unit.source) for unit in batch]
        wanted = (records.c.run_id == repository.run_id) & records.c.source_key.in_(keys)
        with repository.writing() as transaction:
            connection = transaction.connection
            loaded = repository.load(connection, wanted, lock=True)
            by_source = {stored.reviewed.record.source: stored for stored in loaded}
            rows = [
                {
                    "record_id": by_source[unit.source].id,
                    "key": key_of(round_key, unit.field),
                    "round": round_key,
                    "field": unit.field,
                    "rank": unit.rank,
                    "since": len(by_source[unit.source].reviewed.history),
                    "last_decision": last_decision,
                    "is_asked": True,
                }
                for unit in batch
                # It may have been forgotten meanwhile.
                if unit.source in by_source
            ]
            if rows:
                insert = repository.database.insert(checks).on_conflict_do_nothing()
                connection.execute(insert, rows)
            for stored in repository.load(connection, wanted):
                transaction.update_items(stored)


def _switch_to(repository: RecordRepository, round_key: str) -> None:
    should_be_asked = checks.c.round == round_key
    query = sa.select(checks.c.record_id).join(records, records.c.id == checks.c.record_id)
    query = query.where(records.c.run_id == repository.run_id, checks.c.is_asked != should_be_asked)
    with repository.database.reading() as connection:
        numbers = connection.scalars(query.distinct()).all()
    for batch in _batches(numbers):
        with repository.writing() as transaction:
            update = checks.update().where(checks.c.record_id.in_(batch))
            transaction.connection.execute(update.values(is_asked=should_be_asked))
            for stored in repository.load(
                transaction.connection, records.c.id.in_(batch), lock=True
            ):
                transaction.update_items(stored)


def _batches(numbers: Sequence[int]) -> Iterator[Sequence[int]]:
    for start in range(0, len(numbers), RECORDS_AT_ONCE):
        yield numbers[start : start + RECORDS_AT_ONCE]
