"""One run's records in a database: loads them, and keeps their items and counters in step."""

import contextlib
import json
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import sqlalchemy as sa

from goodform import text_caches
from goodform.errors import StorageError, one_line
from goodform.records import record_json
from goodform.records.decision import Decision
from goodform.records.record import Record
from goodform.records.run_folder import Json
from goodform.review.checks import Check
from goodform.review.keys import key_of
from goodform.review.policy import ReviewPolicy
from goodform.review.refusal import RefusalError
from goodform.review.reviewed_record import ReviewedRecord
from goodform.review.reviewer import Reviewer
from goodform.review.store.database import Database
from goodform.review.store.items import Counts, count_items, items_of
from goodform.review.store.tables import (
    checks,
    contracts,
    counters,
    decisions,
    erasures,
    items,
    records,
    runs,
)

RECORDS_AT_ONCE = 50
"""How many records one transaction takes, so that it holds up nobody's save for long."""

_MOST_CONTRACTS_KEPT = 256
_MOST_RECORDS_KEPT = 16
_SLOTS_AT_ONCE = 5000


@dataclass
class StoredRecord:
    """A row of the records table. Each field before `reviewed` has the name of its column."""

    id: int
    contract_id: int
    part: str
    sample: float
    version: int
    holder: str
    holder_name: str
    held_until: float
    reviewed: ReviewedRecord
    checks: Sequence[Check] = ()
    """Those that the queue asks for."""

    def is_leased_to_another(self, reviewer: Reviewer) -> bool:
        """A person is never kept out by their own lease, which a closed tab may have left."""
        return self.held_until > time.time() and self.holder_name != reviewer.name

    def check_lease(self, reviewer: Reviewer) -> None:
        if self.is_leased_to_another(reviewer):
            raise RefusalError("leased", f"{self.holder_name} is reviewing this record now")


_STORED_COLUMNS = [records.c[name] for name in StoredRecord.__annotations__ if name in records.c]


class RecordRepository:
    """One run's records in a database, which may hold other runs too."""

    def __init__(self, database: Database, run_id: int) -> None:
        self.database = database
        self.run_id = run_id
        self._policies: dict[int, ReviewPolicy] = {}
        self._contract_ids: dict[str, int] = {}
        self._last_forgotten = 0

    @classmethod
    def existing(cls, database: Database, key: str) -> "RecordRepository | None":
        with database.reading() as connection:
            run_id = connection.scalar(sa.select(runs.c.id).where(runs.c.key == key))
        return None if run_id is None else cls(database, run_id)

    @classmethod
    def of(cls, database: Database, key: str) -> "RecordRepository":
        """Adds the run to the database if it is new."""
        with database.writing() as connection:
            return cls(database, _id_of(database, connection, runs, {"key": key}))

    def register(self, contract: Json, schema: Any) -> tuple[int, ReviewPolicy]:
        """Stores the contract if it is new. Returns its id and its policy."""
        key = key_of(contract, schema)
        known_id = self._contract_ids.get(key)
        # Another thread may empty the caches between these two look-ups.
        if known_id and (policy := self._policies.get(known_id)):
            return known_id, policy
        policy = ReviewPolicy(contract, schema)
        row = {"key": key, "label": policy.label, "contract": contract, "schema": schema}
        with self.database.writing() as connection:
            number = _id_of(self.database, connection, contracts, row)
        self._remember(number, policy)
        self._contract_ids[key] = number
        return number, policy

    def load(
        self, connection: sa.Connection, condition: Any, *, lock: bool = False
    ) -> list[StoredRecord]:
        """The records of this run that meet a SQL condition, which should pick them by id.

        Forgotten ones are left out, so nothing can show them or change them.
        """
        body = sa.type_coerce(records.c.body, sa.Text).label("body")
        query = sa.select(*_STORED_COLUMNS, records.c.run_id, body)
        query = query.where(condition, ~records.c.is_forgotten).order_by(records.c.id)
        if lock:
            query = query.with_for_update(key_share=True)
        rows = [row for row in connection.execute(query) if row.run_id == self.run_id]
        histories = self._histories(connection, [row.id for row in rows if row.version])
        asked = _asked_checks(connection, [row.id for row in rows])
        loaded = []
        for row in rows:
            reviewed = ReviewedRecord(
                _record_of(row.body), self._policy(connection, row.contract_id), histories[row.id]
            )
            columns = {column.name: getattr(row, column.name) for column in _STORED_COLUMNS}
            loaded.append(StoredRecord(**columns, reviewed=reviewed, checks=asked[row.id]))
        return loaded

    def one(self, connection: sa.Connection, number: int, *, lock: bool = False) -> StoredRecord:
        if not (found := self.load(connection, records.c.id == number, lock=lock)):
            raise RefusalError("not_found", f"there is no record {number} in this queue")
        return found[0]

    def read(self, number: int) -> StoredRecord:
        with self.database.reading() as connection:
            return self.one(connection, number)

    def latest_decision(self) -> int:
        """A number that grows with each decision in the database."""
        with self.database.reading() as connection:
            kept = connection.scalar(sa.select(sa.func.max(decisions.c.id))) or 0
            erased = connection.execute(sa.select(erasures.c.last_decision)).scalar_one()
        return int(max(kept, erased))

    def last_forgotten(self) -> int:
        """A number that grows with each record that any process forgets in the database.

        When it has grown, this process's caches are emptied.
        """
        with self.database.reading() as connection:
            erased: int = connection.execute(sa.select(erasures.c.erased)).scalar_one()
        if erased != self._last_forgotten:
            text_caches.clear()
            self._last_forgotten = erased
        return erased

    def decided_since(self, last_decision: int) -> Iterator[tuple[ReviewedRecord, StoredRecord]]:
        """Each record that has later decisions: as it was without them, and as it is."""
        query = sa.select(decisions.c.record_id, sa.func.count())
        query = query.join(records, records.c.id == decisions.c.record_id)
        query = query.where(decisions.c.id > last_decision, records.c.run_id == self.run_id)
        with self.database.reading() as connection:
            for number, later in connection.execute(query.group_by(decisions.c.record_id)).all():
                stored = self.one(connection, number)
                yield stored.reviewed.replayed(stored.reviewed.history[:-later]), stored

    def with_history(self) -> Iterator[StoredRecord]:
        """Every record that has a decision. They are read some hundreds at a time."""
        last = 0
        while True:
            with self.database.reading() as connection:
                query = sa.select(decisions.c.record_id).distinct().order_by(decisions.c.record_id)
                numbers = connection.scalars(
                    query.where(decisions.c.record_id > last).limit(500)
                ).all()
                batch = self.load(connection, records.c.id.in_(numbers))
            if not numbers:
                return
            last = numbers[-1]
            yield from batch

    @contextlib.contextmanager
    def writing(self) -> Iterator["Transaction"]:
        with self.database.writing() as connection:
            transaction = Transaction(self, connection)
            yield transaction
            transaction.write_counts()

    def _histories(
        self, connection: sa.Connection, numbers: list[int]
    ) -> dict[int, list[Decision]]:
        histories: dict[int, list[Decision]] = defaultdict(list)
        if not numbers:
            return histories
        query = sa.select(decisions).where(decisions.c.record_id.in_(numbers))
        for row in connection.execute(query.order_by(decisions.c.id)):
            decision = Decision(row.save, row.reviewer, row.at, row.action, row.pointer, row.detail)
            histories[row.record_id].append(decision)
        return histories

    def _policy(self, connection: sa.Connection, number: int) -> ReviewPolicy:
        if not (policy := self._policies.get(number)):
            row = connection.execute(sa.select(contracts).where(contracts.c.id == number)).one()
            policy = ReviewPolicy(row.contract, row.schema)
            self._remember(number, policy)
        return policy

    def _remember(self, number: int, policy: ReviewPolicy) -> None:
        # Online callers may send a new schema with every request.
        if len(self._policies) >= _MOST_CONTRACTS_KEPT:
            self._policies = {}
            self._contract_ids = {}
        self._policies[number] = policy


class Transaction:
    """Writes that keep items and counters in step. Load their records with `lock=True`."""

    def __init__(self, repository: RecordRepository, connection: sa.Connection) -> None:
        self.repository = repository
        self.connection = connection
        self.counts = Counts()

    def append(self, stored: StoredRecord, made: Sequence[Decision]) -> None:
        """Saves decisions that have already been applied to `stored.reviewed`."""
        stored.version += 1
        rows = [{"record_id": stored.id, **asdict(decision)} for decision in made]
        self.connection.execute(decisions.insert(), rows)
        update = records.update().where(records.c.id == stored.id)
        self.connection.execute(update.values(version=stored.version))
        self.update_items(stored)

    def update_items(self, stored: StoredRecord) -> None:
        """Writes only the items that differ, which in a long list are few."""
        of_record = items.c.record_id == stored.id
        found = self.connection.execute(sa.select(items).where(of_record)).mappings()
        old = {row["slot"]: dict(row) for row in found}
        new = {row["slot"]: row for row in self._item_rows([stored])}
        gone = [slot for slot, row in old.items() if row != new.get(slot)]
        for start in range(0, len(gone), _SLOTS_AT_ONCE):
            in_batch = items.c.slot.in_(gone[start : start + _SLOTS_AT_ONCE])
            self.connection.execute(items.delete().where(of_record, in_batch))
        self.counts.subtract(count_items(old[slot] for slot in gone))
        self._insert_items([row for slot, row in new.items() if row != old.get(slot)])

    def drop_items(self, numbers: Sequence[int]) -> None:
        delete = items.delete().where(items.c.record_id.in_(numbers)).returning(items)
        self.counts.subtract(count_items(self.connection.execute(delete).mappings()))

    def add_items(self, batch: Sequence[StoredRecord]) -> None:
        self._insert_items(self._item_rows(batch))

    def write_counts(self) -> None:
        """Every writer locks these few rows, so they are written last, and in a fixed order."""
        rows = [
            {
                "run_id": self.repository.run_id,
                "key": key_of(contract_id, field, name),
                "contract_id": contract_id,
                "field": field,
                "name": name,
                "amount": amount,
            }
            for (contract_id, field, name), amount in self.counts.items()
            if amount
        ]
        if rows:
            insert = self.repository.database.insert(counters)
            total = {"amount": counters.c.amount + insert.excluded.amount}
            upsert = insert.on_conflict_do_update(index_elements=["run_id", "key"], set_=total)
            self.connection.execute(upsert, sorted(rows, key=lambda row: str(row["key"])))

    def _item_rows(self, batch: Sequence[StoredRecord]) -> list[Json]:
        return [
            {
                "record_id": stored.id,
                "run_id": self.repository.run_id,
                "contract_id": stored.contract_id,
                **item,
            }
            for stored in batch
            for item in items_of(stored.reviewed, stored.sample, stored.checks)
        ]

    def _insert_items(self, rows: list[Json]) -> None:
        if rows:
            self.connection.execute(items.insert(), rows)
            self.counts.update(count_items(rows))


def _asked_checks(connection: sa.Connection, numbers: list[int]) -> dict[int, list[Check]]:
    asked: dict[int, list[Check]] = defaultdict(list)
    query = sa.select(checks).where(checks.c.record_id.in_(numbers), checks.c.is_asked)
    for row in connection.execute(query):
        asked[row.record_id].append(Check(row.field, row.rank, row.since))
    return asked


@text_caches.cached(_MOST_RECORDS_KEPT)
def _record_of(body: str) -> Record:
    """A record that is under review is loaded for every save and every page."""
    try:
        return record_json.from_json(json.loads(body))
    except ValueError as cause:
        raise StorageError(f"a record in the review store is damaged: {one_line(cause)}") from None


def _id_of(database: Database, connection: sa.Connection, table: sa.Table, row: Json) -> int:
    """The id of the row with this key, which is inserted if it is missing."""
    query = sa.select(table.c.id).where(table.c.key == row["key"])
    if connection.scalar(query) is None:
        connection.execute(database.insert(table).on_conflict_do_nothing(), row)
    return int(connection.execute(query).scalar_one())
