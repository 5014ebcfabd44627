"""Hands out work. A lease is on a whole record, so a document is read once and by one person."""

import itertools
import time
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from goodform.records.run_folder import Json
from goodform.review.filters import Filter, mentions
from goodform.review.page_view import view_for
from goodform.review.reviewer import Reviewer
from goodform.review.store.items import ASIDE, CLOSED, MAIN, SAMPLE, tag
from goodform.review.store.repository import RecordRepository, StoredRecord
from goodform.review.store.tables import items, records

SAMPLE_EVERY = 5
ORDER = items.c.lane, items.c.rank, items.c.record_id, items.c.slot
JOINED = items.join(records, records.c.id == items.c.record_id)


class ReviewQueue:
    """Lists a run's items, and leases their records to reviewers."""

    def __init__(self, repository: RecordRepository) -> None:
        self._repository = repository
        self._turns: dict[str, itertools.count[int]] = defaultdict(lambda: itertools.count(1))

    def next(
        self,
        reviewer: Reviewer,
        item_filter: Filter,
        seconds: float,
        exclude: Sequence[int] = (),
        around: str | None = None,
    ) -> Json | None:
        """Leases the record with the riskiest free item, or at times the next spot check's.

        Records that the same person holds in another tab come last, as that tab may be gone.
        """
        is_sample_turn = next(self._turns[reviewer.name]) % SAMPLE_EVERY == 0
        is_sample_first = is_sample_turn or item_filter.reason == "sample"
        order = (SAMPLE, MAIN, ASIDE) if is_sample_first else (MAIN, ASIDE, SAMPLE)
        lanes = [lane for lane in order if lane in item_filter.lanes]
        holders = records.c.holder == reviewer.holder, records.c.holder_name == reviewer.name
        for is_theirs, lane in itertools.product(holders, lanes):
            conditions = (
                is_theirs | (records.c.held_until <= time.time()),
                records.c.id.not_in(exclude),
            )
            while number := self._first(*conditions, *item_filter.conditions_for(reviewer, lane)):
                if claimed := self._claim(number, reviewer, item_filter, seconds):
                    stored, todo = claimed
                    return view_for(self._repository, stored, reviewer, todo, around)
        return None

    def open(
        self,
        number: int,
        reviewer: Reviewer,
        item_filter: Filter,
        seconds: float,
        around: str | None = None,
    ) -> Json:
        """Takes or renews the lease, unless someone else has it."""
        with self._repository.database.writing() as connection:
            stored = self._repository.one(connection, number, lock=True)
            if not stored.is_leased_to_another(reviewer):
                lease(connection, stored, reviewer, seconds)
            todo = todo_in(connection, number, reviewer, item_filter)
        return view_for(self._repository, stored, reviewer, todo, around)

    def read(self, number: int, reviewer: Reviewer) -> Json:
        with self._repository.database.reading() as connection:
            stored = self._repository.one(connection, number)
            todo = todo_in(connection, number, reviewer, Filter())
        return view_for(self._repository, stored, reviewer, todo, None)

    def renew(self, numbers: Sequence[int], reviewer: Reviewer, seconds: float) -> list[int]:
        """Returns those that this reviewer still held. With no seconds, they are released."""
        if seconds:
            new_lease: Json = {"held_until": time.time() + seconds}
        else:
            new_lease = {"held_until": 0, "holder": ""}
        query = sa.select(records.c.id).where(
            records.c.id.in_(numbers), records.c.holder == reviewer.holder
        )
        with self._repository.database.writing() as connection:
            locking = query.order_by(records.c.id).with_for_update(key_share=True)
            held = connection.scalars(locking).all()
            connection.execute(records.update().where(records.c.id.in_(held)).values(new_lease))
        return list(held)

    def waiting(self, reviewer: Reviewer, item_filter: Filter) -> Json:
        """Why there is nothing for this reviewer, though there may be open items."""
        reviewer_tag = tag(reviewer.name)
        now = time.time()
        is_held = (records.c.held_until > now) & (records.c.holder_name != reviewer.name)
        is_approved = items.c.approvers.contains(reviewer_tag)
        why = sa.case(
            (is_approved & (items.c.state == "rule"), "rule"),
            (is_approved, "second"),
            (is_held, "leased"),
            (items.c.skippers.contains(reviewer_tag), "skipped"),
            else_="free",
        )
        rows = self._select(why.label("why"), records.c.held_until)
        inner = rows.where(items.c.lane < CLOSED, *item_filter.conditions()).subquery()
        query = sa.select(inner.c.why, sa.func.count(), sa.func.min(inner.c.held_until))
        with self._repository.database.reading() as connection:
            groups = connection.execute(query.group_by(inner.c.why)).all()
        waiting: Json = dict.fromkeys(("leased", "skipped", "second", "rule", "free"), 0)
        waiting["returns_in"] = None
        for cause, count, first_lease_end in groups:
            waiting[cause] = count
            if cause == "leased":
                waiting["returns_in"] = round(first_lease_end - now)
        return waiting

    def items(self, item_filter: Filter, offset: int, limit: int) -> Json:
        lease_columns = records.c.held_until, records.c.holder_name
        page = self._select(items, records.c.names, *lease_columns).where(*item_filter.conditions())
        # Counting needs the records only to search them.
        count = sa.select(sa.func.count()).select_from(JOINED if item_filter.q.strip() else items)
        count = count.where(items.c.run_id == self._repository.run_id, *item_filter.conditions())
        with self._repository.database.reading() as connection:
            rows = connection.execute(page.order_by(*ORDER).offset(offset).limit(limit))
            return {"items": list(map(_item_json, rows)), "total": connection.scalar(count)}

    def find(self, words: str, limit: int) -> list[Json]:
        """The records that mention these words, whether or not they have items."""
        query = sa.select(records.c.id, records.c.names).where(~records.c.is_forgotten)
        query = query.order_by(records.c.id).limit(limit)
        with self._repository.database.reading() as connection:
            rows = connection.execute(
                query.where(records.c.run_id == self._repository.run_id, mentions(words))
            )
            return [{"record": number, **names} for number, names in rows]

    def _select(self, *columns: Any) -> Any:
        return (
            sa.select(*columns).select_from(JOINED).where(items.c.run_id == self._repository.run_id)
        )

    def _first(self, *conditions: Any) -> int | None:
        """The number of the record with the first item that meets them."""
        query = self._select(items.c.record_id).where(*conditions)
        # A rare filter reads far, so this takes no lock that would hold up those who are saving.
        with self._repository.database.reading() as connection:
            number: int | None = connection.scalar(query.order_by(*ORDER[1:]).limit(1))
        return number

    def _claim(
        self, number: int, reviewer: Reviewer, item_filter: Filter, seconds: float
    ) -> tuple[StoredRecord, list[str]] | None:
        """The record and its `todo`, or None if someone has since taken or finished it."""
        with self._repository.database.writing() as connection:
            found = self._repository.load(connection, records.c.id == number, lock=True)
            if not found or found[0].is_leased_to_another(reviewer):
                return None
            if not (todo := todo_in(connection, number, reviewer, item_filter)):
                return None
            lease(connection, found[0], reviewer, seconds)
        return found[0], todo


def lease(
    connection: sa.Connection, stored: StoredRecord, reviewer: Reviewer, seconds: float
) -> None:
    stored.holder = reviewer.holder
    stored.holder_name = reviewer.name
    stored.held_until = time.time() + seconds
    values = {name: getattr(stored, name) for name in ("holder", "holder_name", "held_until")}
    connection.execute(records.update().where(records.c.id == stored.id), values)


def todo_in(
    connection: sa.Connection, number: int, reviewer: Reviewer, item_filter: Filter
) -> list[str]:
    """The pointers that this reviewer is asked about, riskiest first."""
    query = sa.select(items.c.pointer).select_from(JOINED).order_by(*ORDER)
    query = query.where(items.c.record_id == number, items.c.lane < CLOSED)
    pointers = connection.scalars(query.where(*item_filter.conditions_for(reviewer)))
    return list(dict.fromkeys(pointers))


def _item_json(row: Any) -> Json:
    return {
        "record": row.record_id,
        **row.names,
        "pointer": row.pointer,
        "kind": row.kind,
        "state": row.state,
        "changed": row.changed,
        "bulk": row.bulk,
        "skipped": bool(row.skippers),
        "held_by": row.holder_name if row.held_until > time.time() else None,
        **row.shown,
    }
