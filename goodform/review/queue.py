"""Hands out work. A lease is on a whole record, so a document is read once and by one person."""

import itertools
import time
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from goodform.records.run_folder import Json
from goodform.review.filters import Filter, mentions
from goodform.review.store.items import ASIDE, CLOSED, MAIN, SAMPLE, tag
from goodform.review.store.repository import RecordRepository, Reviewer, StoredRecord
from goodform.review.store.tables import items, records
from goodform.review.view import view_of

SAMPLE_EVERY = 5
ORDER = items.c.lane, items.c.rank, items.c.record_id, items.c.slot
JOINED = items.join(records, records.c.id == items.c.record_id)


class ReviewQueue:
    def __init__(self, repository: RecordRepository) -> None:
        self._repository = repository
        self._turns: dict[str, itertools.count[int]] = defaultdict(lambda: itertools.count(1))

    def next(
        self, reviewer: Reviewer, item_filter: Filter, seconds: float, exclude: Sequence[int] = ()
    ) -> Json | None:
        """Leases the record with the riskiest free item, or at times the next spot check's."""
        is_sample_turn = next(self._turns[reviewer.name]) % SAMPLE_EVERY == 0
        is_sample_first = is_sample_turn or item_filter.reason == "sample"
        order = (SAMPLE, MAIN, ASIDE) if is_sample_first else (MAIN, ASIDE, SAMPLE)
        for lane in (lane for lane in order if lane in item_filter.lanes):
            while True:
                # A rare filter reads far, which must not hold up those who are saving.
                with self._repository.database.reading() as connection:
                    query = self._free(reviewer, item_filter, lane, exclude)
                    if (number := connection.scalar(query)) is None:
                        break
                if found := self._claim(number, reviewer, item_filter, seconds):
                    return found
        return None

    def open(self, number: int, reviewer: Reviewer, item_filter: Filter, seconds: float) -> Json:
        """Takes or renews the lease, unless someone else has it."""
        with self._repository.database.writing() as connection:
            stored = self._repository.one(connection, number, lock=True)
            if not stored.is_leased_to_another(reviewer):
                lease(connection, stored, reviewer, seconds)
            todo = todo_in(connection, number, reviewer, item_filter)
        return view_of(stored, reviewer, todo)

    def read(self, number: int, reviewer: Reviewer) -> Json:
        with self._repository.database.reading() as connection:
            stored = self._repository.one(connection, number)
            return view_of(stored, reviewer, todo_in(connection, number, reviewer, Filter()))

    def renew(self, numbers: Sequence[int], reviewer: Reviewer, seconds: float) -> list[int]:
        """Those that are still this reviewer's. With no seconds, they are given back."""
        mine = records.c.id.in_(numbers), records.c.holder == reviewer.holder
        lease_end = (
            {"held_until": time.time() + seconds} if seconds else {"held_until": 0, "holder": ""}
        )
        with self._repository.database.writing() as connection:
            locked = sa.select(records.c.id).where(*mine).order_by(records.c.id)
            held = connection.scalars(locked.with_for_update(key_share=True)).all()
            connection.execute(records.update().where(records.c.id.in_(held)).values(lease_end))
        return list(held)

    def waiting(self, reviewer: Reviewer, item_filter: Filter) -> Json:
        """Why there is nothing for this reviewer, though there may be open items."""
        mine, now = tag(reviewer.name), time.time()
        is_held = (records.c.held_until > now) & (records.c.holder != reviewer.holder)
        why = sa.case(
            (items.c.approvers.contains(mine), "second"),
            (is_held, "leased"),
            (items.c.skippers.contains(mine), "skipped"),
            else_="free",
        )
        rows = self._select(why.label("why"), records.c.held_until)
        inner = rows.where(items.c.lane < CLOSED, *item_filter.conditions()).subquery()
        query = sa.select(inner.c.why, sa.func.count(), sa.func.min(inner.c.held_until))
        with self._repository.database.reading() as connection:
            found = {row[0]: row[1:] for row in connection.execute(query.group_by(inner.c.why))}
        counts = {name: found.get(name, [0])[0] for name in ("leased", "skipped", "second", "free")}
        return counts | {
            "returns_in": round(found["leased"][1] - now) if "leased" in found else None
        }

    def items(self, item_filter: Filter, offset: int, limit: int) -> Json:
        lease_columns = records.c.held_until, records.c.holder_name
        page = self._select(items, records.c.names, *lease_columns).where(*item_filter.conditions())
        # Counting needs the records only to search them.
        count = sa.select(sa.func.count()).select_from(JOINED if item_filter.q.strip() else items)
        count = count.where(items.c.run_id == self._repository.run_id, *item_filter.conditions())
        with self._repository.database.reading() as connection:
            rows = connection.execute(page.order_by(*ORDER).offset(offset).limit(limit))
            return {"items": list(map(_listed, rows)), "total": connection.scalar(count)}

    def find(self, words: str, limit: int) -> list[Json]:
        """Records, whether or not they have items."""
        query = sa.select(records.c.id, records.c.names).order_by(records.c.id).limit(limit)
        with self._repository.database.reading() as connection:
            rows = connection.execute(
                query.where(records.c.run_id == self._repository.run_id, mentions(words))
            )
            return [{"record": number, **names} for number, names in rows]

    def _select(self, *columns: Any) -> Any:
        return (
            sa.select(*columns).select_from(JOINED).where(items.c.run_id == self._repository.run_id)
        )

    def _free(
        self, reviewer: Reviewer, item_filter: Filter, lane: int, exclude: Sequence[int]
    ) -> Any:
        is_free = (records.c.held_until <= time.time()) | (records.c.holder == reviewer.holder)
        query = self._select(items.c.record_id).where(
            items.c.record_id.not_in(exclude), is_free, *item_filter.conditions_for(reviewer, lane)
        )
        return query.order_by(*ORDER[1:]).limit(1)

    def _claim(
        self, number: int, reviewer: Reviewer, item_filter: Filter, seconds: float
    ) -> Json | None:
        """None if another has taken or finished the record since it was found."""
        with self._repository.database.writing() as connection:
            found = self._repository.load(connection, records.c.id == number, lock=True)
            if not found or found[0].is_leased_to_another(reviewer):
                return None
            if not (todo := todo_in(connection, number, reviewer, item_filter)):
                return None
            lease(connection, found[0], reviewer, seconds)
        return view_of(found[0], reviewer, todo)


def lease(
    connection: sa.Connection, stored: StoredRecord, reviewer: Reviewer, seconds: float
) -> None:
    stored.holder, stored.holder_name = reviewer.holder, reviewer.name
    stored.held_until = time.time() + seconds
    values = {name: getattr(stored, name) for name in ("holder", "holder_name", "held_until")}
    connection.execute(records.update().where(records.c.id == stored.id), values)


def todo_in(
    connection: sa.Connection, number: int, reviewer: Reviewer, item_filter: Filter
) -> list[str]:
    """The pointers that this reviewer is asked about, riskiest first."""
    query = sa.select(items.c.pointer).select_from(JOINED).order_by(*ORDER)
    own = items.c.record_id == number, items.c.lane < CLOSED
    return list(connection.scalars(query.where(*own, *item_filter.conditions_for(reviewer))))


def _listed(row: Any) -> Json:
    return {
        "record": row.record_id,
        **row.names,
        "pointer": row.pointer,
        "kind": row.kind,
        "state": row.state,
        "changed": row.changed,
        "skipped": bool(row.skippers),
        "held_by": row.holder_name if row.held_until > time.time() else None,
        **row.shown,
    }
