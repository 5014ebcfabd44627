"""Erases records. Each leaves a row that holds only hashes of its id and its source."""

import time
from collections.abc import Sequence

import sqlalchemy as sa

from goodform.records import record_json
from goodform.records.record import ContractId, forgotten_marker
from goodform.review.store.database import Database
from goodform.review.store.items import count_record
from goodform.review.store.repository import Transaction
from goodform.review.store.tables import (
    checks,
    counters,
    decisions,
    drafts,
    erasures,
    originals,
    outdated,
    records,
)

ERASED_COLUMNS = {
    "is_forgotten": True,
    "stamp": "",
    "version": 0,
    "holder": "",
    "holder_name": "",
    "held_until": 0,
    "names": {"id": "", "source": ""},
    "search": "",
    "body": record_json.to_json(forgotten_marker("", "", ContractId("", 0))),
}


def erase(transaction: Transaction, numbers: Sequence[int]) -> int:
    """Returns how many of these records were not erased already."""
    connection = transaction.connection
    loaded = transaction.repository.load(connection, records.c.id.in_(numbers), lock=True)
    if not loaded:
        return 0
    numbers = [stored.id for stored in loaded]
    for stored in loaded:
        transaction.counts.subtract(count_record(stored.reviewed, stored.contract_id))
        transaction.counts[stored.contract_id, None, "records_forgotten"] += 1
    transaction.drop_items(numbers)
    latest = sa.select(sa.func.max(decisions.c.id)).where(decisions.c.record_id.in_(numbers))
    last_decision = connection.scalar(latest) or 0
    # The row is marked first, since the store refuses to delete any other record's decisions.
    connection.execute(records.update().where(records.c.id.in_(numbers)), ERASED_COLUMNS)
    for table in (originals, decisions, drafts, checks, outdated):
        connection.execute(table.delete().where(table.c.record_id.in_(numbers)))
    connection.execute(erasures.update().values(erased=erasures.c.erased + len(numbers)))
    is_behind = erasures.c.last_decision < last_decision
    connection.execute(erasures.update().where(is_behind).values(last_decision=last_decision))
    return len(numbers)


def compact(database: Database) -> None:
    """Rids the database's files of what was erased. It takes as long as copying them."""
    drop_empty_counters(database)
    # First, since there may be no room on the disk for the rest.
    database.empty_log()
    with database.writing() as connection:
        state = connection.execute(sa.select(erasures)).one()
        if state.erased == state.compacted:
            return
        connection.execute(erasures.update().values(compacted_at=time.time()))
    database.vacuum()
    with database.writing() as connection:
        connection.execute(erasures.update().values(compacted=state.erased))


def is_due_for_compacting(database: Database, every_seconds: float) -> bool:
    with database.reading() as connection:
        state = connection.execute(sa.select(erasures)).one()
    return bool(state.erased > state.compacted and state.compacted_at + every_seconds < time.time())


def drop_empty_counters(database: Database) -> None:
    """A counter names a field, and a schema may let the document's words be the keys."""
    key = counters.c.run_id, counters.c.key
    empty = sa.select(*key).where(counters.c.amount == 0).with_for_update(skip_locked=True)
    with database.writing() as connection:
        connection.execute(counters.delete().where(sa.tuple_(*key).in_(empty)))
