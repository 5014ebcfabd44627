"""Puts records on the shelf. Doing so twice adds nothing, and no decision is ever lost."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from goodform import jsontext
from goodform.records.record import Record
from goodform.records.run_folder import Json
from goodform.review.reviewed_record import ReviewedRecord, in_force
from goodform.review.rulebook import Rulebook
from goodform.review.store.items import tally_record
from goodform.review.store.repository import Stored, Writing
from goodform.review.store.tables import decisions, key_of, records
from goodform.schema import json_pointer

_BATCH = 500


@dataclass(frozen=True)
class Terms:
    """What a batch of records has in common."""

    contract_id: int
    rulebook: Rulebook
    sample: float


@dataclass(frozen=True)
class IncomingRecord:
    """A record on its way into the store, with its row of the records table."""

    record: Record
    row: Json

    @property
    def source_key(self) -> str:
        return str(self.row["source_key"])


def searchable(text: str) -> str:
    return " ".join(text.replace("\0", " ").casefold().split()).encode(errors="replace").decode()


def incoming_of(record: Record, body: Json, part: str, terms: Terms) -> IncomingRecord:
    """`body` is the JSON of the record that the database is to keep."""
    values = (value for _, value in json_pointer.walk([record.data, record.document.metadata]))
    words = [str(value) for value in values if isinstance(value, str | int | float)]
    words += [record.id, record.source, record.document.text]
    row = {
        "contract_id": terms.contract_id,
        "source_key": key_of(record.source),
        "id_key": key_of(record.id),
        "part": part,
        "stamp": key_of(body, part, terms.contract_id, terms.sample),
        "sample": terms.sample,
        "names": {"id": record.id, "source": record.source},
        "search": searchable(" ".join(words)),
        "body": body,
    }
    return IncomingRecord(record, row)


def take_in(writing: Writing, incoming: Sequence[IncomingRecord], terms: Terms) -> list[int]:
    """Returns the numbers of the records that are new."""
    unique = iter({new.source_key: new for new in incoming}.items())
    added: list[int] = []
    while batch := dict(itertools.islice(unique, _BATCH)):
        query = sa.select(records.c.source_key, records.c.id, records.c.stamp).where(
            records.c.run_id == writing.repository.run_id, records.c.source_key.in_(batch)
        )
        changed = {}
        for key, number, stamp in writing.connection.execute(query).all():
            new = batch.pop(key)
            if new.row["stamp"] != stamp:
                changed[number] = new
        if changed:
            _update(writing, changed, terms)
        if batch:
            added += _insert(writing, batch, terms)
    return added


def drop_others(writing: Writing, part: str, kept: set[str]) -> None:
    """Removes what a part no longer holds, unless someone has worked on it."""
    query = sa.select(records.c.id, records.c.source_key).where(
        records.c.run_id == writing.repository.run_id, records.c.part == part
    )
    gone = [number for number, key in writing.connection.execute(query) if key not in kept]
    for start in range(0, len(gone), _BATCH):
        which = records.c.id.in_(gone[start : start + _BATCH])
        loaded = writing.repository.load(writing.connection, which, lock=True)
        untouched = [stored for stored in loaded if not stored.reviewed.history]
        for stored in untouched:
            writing.tally.subtract(tally_record(stored.reviewed, stored.contract_id))
        writing.drop_items(numbers := [stored.id for stored in untouched])
        writing.connection.execute(records.delete().where(records.c.id.in_(numbers)))


def has_history() -> Any:
    return sa.exists().where(decisions.c.record_id == records.c.id)


def _insert(writing: Writing, batch: dict[str, IncomingRecord], terms: Terms) -> list[int]:
    fresh: Json = {"version": 0, "holder": "", "holder_name": "", "held_until": 0}
    insert = writing.repository.database.insert(records).on_conflict_do_nothing()
    inserted = writing.connection.execute(
        insert.returning(records.c.id, records.c.source_key),
        [{"run_id": writing.repository.run_id, **fresh, **new.row} for new in batch.values()],
    )
    added = []
    for number, key in inserted.all():
        reviewed = ReviewedRecord(batch[key].record, terms.rulebook)
        writing.tally.update(tally_record(reviewed, terms.contract_id))
        part = batch[key].row["part"]
        added.append(
            Stored(number, terms.contract_id, part, terms.sample, reviewed=reviewed, **fresh)
        )
    writing.add_items(added)
    return [stored.id for stored in added]


def _update(writing: Writing, changed: dict[int, IncomingRecord], terms: Terms) -> None:
    renewed = []
    for stored in writing.repository.load(writing.connection, records.c.id.in_(changed), lock=True):
        new, old = changed[stored.id], stored.reviewed
        update = records.update().where(records.c.id == stored.id)
        is_same = jsontext.same(new.record.data, old.record.data)
        if not is_same and in_force(old.history):
            # The decisions are about the data that the reviewer saw, so that record stands.
            writing.connection.execute(update.values(part=new.row["part"]))
            continue
        writing.connection.execute(update, {**new.row, "version": stored.version + (not is_same)})
        writing.tally.subtract(tally_record(old, stored.contract_id))
        stored.reviewed = ReviewedRecord(new.record, terms.rulebook, old.history)
        stored.contract_id, stored.sample = terms.contract_id, terms.sample
        writing.tally.update(tally_record(stored.reviewed, stored.contract_id))
        renewed.append(stored)
    writing.drop_items([stored.id for stored in renewed])
    writing.add_items(renewed)
