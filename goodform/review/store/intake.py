"""Puts records on the shelf. Doing so twice adds nothing, and no decision is ever lost."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from goodform import jsontext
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


def searchable(text: str) -> str:
    return " ".join(text.replace("\0", " ").casefold().split()).encode(errors="replace").decode()


def row_of(record: Json, part: str, terms: Terms) -> Json:
    values = (value for _, value in json_pointer.walk([record.get("data"), record.get("metadata")]))
    words = [str(value) for value in values if isinstance(value, str | int | float)]
    words += [record["id"], record["source"], record.get("text") or ""]
    return {
        "contract_id": terms.contract_id,
        "source_key": key_of(record["source"]),
        "id_key": key_of(record["id"]),
        "part": part,
        "stamp": key_of(record, part, terms.contract_id, terms.sample),
        "sample": terms.sample,
        "names": {"id": record["id"], "source": record["source"]},
        "search": searchable(" ".join(words)),
        "body": record,
    }


def take_in(writing: Writing, rows: Sequence[Json], terms: Terms) -> list[int]:
    """Returns the numbers of the records that are new."""
    unique = iter({row["source_key"]: row for row in rows}.values())
    added: list[int] = []
    while batch := {row["source_key"]: row for row in itertools.islice(unique, _BATCH)}:
        query = sa.select(records.c.source_key, records.c.id, records.c.stamp).where(
            records.c.run_id == writing.repository.run_id, records.c.source_key.in_(batch)
        )
        changed = {}
        for key, number, stamp in writing.connection.execute(query).all():
            if (row := batch.pop(key))["stamp"] != stamp:
                changed[number] = row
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


def _insert(writing: Writing, batch: dict[str, Json], terms: Terms) -> list[int]:
    fresh: Json = {"version": 0, "holder": "", "holder_name": "", "held_until": 0}
    insert = writing.repository.database.insert(records).on_conflict_do_nothing()
    inserted = writing.connection.execute(
        insert.returning(records.c.id, records.c.source_key),
        [{"run_id": writing.repository.run_id, **fresh, **row} for row in batch.values()],
    )
    added = []
    for number, key in inserted.all():
        reviewed = ReviewedRecord(batch[key]["body"], terms.rulebook)
        writing.tally.update(tally_record(reviewed, terms.contract_id))
        part = batch[key]["part"]
        added.append(
            Stored(number, terms.contract_id, part, terms.sample, reviewed=reviewed, **fresh)
        )
    writing.add_items(added)
    return [stored.id for stored in added]


def _update(writing: Writing, rows: dict[int, Json], terms: Terms) -> None:
    renewed = []
    for stored in writing.repository.load(writing.connection, records.c.id.in_(rows), lock=True):
        row, old = rows[stored.id], stored.reviewed
        update = records.update().where(records.c.id == stored.id)
        is_same = jsontext.same(row["body"].get("data"), old.record.get("data"))
        if not is_same and in_force(old.history):
            # The decisions are about the data that the reviewer saw, so that record stands.
            writing.connection.execute(update.values(part=row["part"]))
            continue
        writing.connection.execute(update, {**row, "version": stored.version + (not is_same)})
        writing.tally.subtract(tally_record(old, stored.contract_id))
        stored.reviewed = ReviewedRecord(row["body"], terms.rulebook, old.history)
        stored.contract_id, stored.sample = terms.contract_id, terms.sample
        writing.tally.update(tally_record(stored.reviewed, stored.contract_id))
        renewed.append(stored)
    writing.drop_items([stored.id for stored in renewed])
    writing.add_items(renewed)
