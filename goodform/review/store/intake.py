"""Puts records into the store. Doing so twice adds nothing, and no decision is ever lost.

The marker of a forgotten record erases what the store has of it, and nothing replaces a marker.
"""

import itertools
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import sqlalchemy as sa

from goodform import jsontext
from goodform.records.record import Record
from goodform.records.run_folder import Json
from goodform.review.field_history import in_force
from goodform.review.keys import key_of
from goodform.review.policy import ReviewPolicy
from goodform.review.reviewed_record import ReviewedRecord
from goodform.review.store.erasure import ERASED_COLUMNS, erase
from goodform.review.store.items import count_record
from goodform.review.store.repository import StoredRecord, Transaction
from goodform.review.store.searchable import searchable_values
from goodform.review.store.tables import checks, decisions, drafts, records, runs

_BATCH = 500


@dataclass(frozen=True)
class IntakeContext:
    """What a batch of records has in common."""

    contract_id: int
    policy: ReviewPolicy
    sample: float
    """The share of unflagged fields to spot-check."""


@dataclass(frozen=True)
class IncomingRecord:
    """A record on its way into the store, with its row of the records table."""

    record: Record
    row: Json

    @property
    def source_key(self) -> str:
        return str(self.row["source_key"])


def prepare_record(record: Record, body: Json, part: str, context: IntakeContext) -> IncomingRecord:
    """`body` is the JSON of the record that the database is to keep."""
    document = record.document
    findable = [record.data, document.metadata, record.id, record.source, document.text]
    row = {
        "contract_id": context.contract_id,
        "source_key": key_of(record.source),
        "id_key": key_of(record.id),
        "part": part,
        "stamp": key_of(body, part, context.contract_id, context.sample),
        "names": {"id": record.id, "source": record.source},
        "search": searchable_values(findable),
        "body": body,
        "is_forgotten": False,
    }
    if record.status == "forgotten":
        row |= {name: ERASED_COLUMNS[name] for name in ("is_forgotten", "names", "search", "body")}
    return IncomingRecord(record, row)


def import_records(
    transaction: Transaction, incoming: Sequence[IncomingRecord], context: IntakeContext
) -> list[int]:
    """Adds new records and updates changed ones. Returns the numbers of those that are new."""
    drawn = sa.select(runs.c.sample).where(runs.c.id == transaction.repository.run_id)
    share = max(context.sample, transaction.connection.execute(drawn).scalar_one())
    context = replace(context, sample=share)
    unique = iter({new.source_key: new for new in incoming}.items())
    added: list[int] = []
    while batch := dict(itertools.islice(unique, _BATCH)):
        query = sa.select(records.c.source_key, records.c.id, records.c.stamp).where(
            records.c.run_id == transaction.repository.run_id, records.c.source_key.in_(batch)
        )
        changed = {}
        forgotten = []
        for key, number, stamp in transaction.connection.execute(query).all():
            new = batch.pop(key)
            if new.record.status == "forgotten":
                forgotten.append(number)
            elif new.row["stamp"] != stamp:
                changed[number] = new
        if forgotten:
            erase(transaction, forgotten)
        if changed:
            _update(transaction, changed, context)
        if batch:
            added += _insert(transaction, batch, context)
    return added


def drop_missing(transaction: Transaction, part: str, kept: set[str]) -> None:
    """Removes what a part no longer holds, unless someone has worked on it."""
    query = sa.select(records.c.id, records.c.source_key).where(
        records.c.run_id == transaction.repository.run_id, records.c.part == part
    )
    gone = [number for number, key in transaction.connection.execute(query) if key not in kept]
    for start in range(0, len(gone), _BATCH):
        end = start + _BATCH
        in_batch = records.c.id.in_(gone[start:end])
        loaded = transaction.repository.load(transaction.connection, in_batch, lock=True)
        query = sa.select(drafts.c.record_id).where(drafts.c.record_id.in_(gone[start:end]))
        drafted = set(transaction.connection.scalars(query))
        untouched = [
            stored for stored in loaded if not stored.reviewed.history and stored.id not in drafted
        ]
        for stored in untouched:
            transaction.counts.subtract(count_record(stored.reviewed, stored.contract_id))
        numbers = [stored.id for stored in untouched]
        transaction.drop_items(numbers)
        transaction.connection.execute(checks.delete().where(checks.c.record_id.in_(numbers)))
        transaction.connection.execute(records.delete().where(records.c.id.in_(numbers)))


def has_history() -> Any:
    """A condition on `records`: that someone has made a decision on the record."""
    return sa.exists().where(decisions.c.record_id == records.c.id)


def _insert(
    transaction: Transaction, batch: dict[str, IncomingRecord], context: IntakeContext
) -> list[int]:
    fresh: Json = {"version": 0, "holder": "", "holder_name": "", "held_until": 0}
    fresh["sample"] = context.sample
    insert = transaction.repository.database.insert(records).on_conflict_do_nothing()
    common = {"run_id": transaction.repository.run_id, "added": time.time(), **fresh}
    inserted = transaction.connection.execute(
        insert.returning(records.c.id, records.c.source_key),
        [common | new.row for new in batch.values()],
    )
    added = []
    for number, key in inserted.all():
        reviewed = ReviewedRecord(batch[key].record, context.policy)
        transaction.counts.update(count_record(reviewed, context.contract_id))
        part = batch[key].row["part"]
        added.append(StoredRecord(number, context.contract_id, part, reviewed=reviewed, **fresh))
    transaction.add_items(added)
    return [stored.id for stored in added]


def _update(
    transaction: Transaction, changed: dict[int, IncomingRecord], context: IntakeContext
) -> None:
    renewed = []
    for stored in transaction.repository.load(
        transaction.connection, records.c.id.in_(changed), lock=True
    ):
        new = changed[stored.id]
        old = stored.reviewed
        update = records.update().where(records.c.id == stored.id)
        is_same = jsontext.same(new.record.data, old.record.data)
        if not is_same and in_force(old.history):
            # The decisions are about the data that the reviewer saw, so that record stands.
            transaction.connection.execute(update.values(part=new.row["part"]))
            continue
        # Only new data makes a reviewer's open copy of the record stale.
        version = stored.version if is_same else stored.version + 1
        row = {**new.row, "version": version, "sample": context.sample}
        transaction.connection.execute(update, row)
        transaction.counts.subtract(count_record(old, stored.contract_id))
        stored.reviewed = ReviewedRecord(new.record, context.policy, old.history)
        stored.contract_id = context.contract_id
        stored.sample = context.sample
        transaction.counts.update(count_record(stored.reviewed, stored.contract_id))
        renewed.append(stored)
    transaction.drop_items([stored.id for stored in renewed])
    transaction.add_items(renewed)
