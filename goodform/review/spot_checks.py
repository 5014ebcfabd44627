"""Draws more spot checks, by raising the share of unflagged fields that are sampled."""

import heapq
import math
from collections.abc import Iterator

import sqlalchemy as sa

from goodform.review.store.items import draw
from goodform.review.store.repository import RECORDS_AT_ONCE, RecordRepository
from goodform.review.store.tables import records, runs

_BATCH = 500


def draw_more(repository: RecordRepository, count: int) -> int:
    """Returns how many were drawn. A field keeps its random number, so the sample stays fair."""
    drawn = heapq.nsmallest(count, _undrawn(repository))
    if not drawn:
        return 0
    share = math.nextafter(drawn[-1][0], 1)
    numbers = sorted({number for _, number in drawn})
    with repository.writing() as transaction:
        connection = transaction.connection
        this_run = runs.update().where(runs.c.id == repository.run_id, runs.c.sample < share)
        connection.execute(this_run.values(sample=share))
        behind = records.c.run_id == repository.run_id, records.c.sample < share
        connection.execute(records.update().where(*behind).values(sample=share))
        for start in range(0, len(numbers), RECORDS_AT_ONCE):
            in_batch = records.c.id.in_(numbers[start : start + RECORDS_AT_ONCE])
            for stored in repository.load(connection, in_batch, lock=True):
                transaction.update_items(stored)
    return len(drawn)


def _undrawn(repository: RecordRepository) -> Iterator[tuple[float, int]]:
    """The random number of each field that could be drawn, with its record's number."""
    in_run = sa.select(records.c.id).where(
        records.c.run_id == repository.run_id, ~records.c.is_forgotten
    )
    last = 0
    while True:
        with repository.database.reading() as connection:
            query = in_run.where(records.c.id > last).order_by(records.c.id).limit(_BATCH)
            batch = repository.load(connection, records.c.id.in_(connection.scalars(query).all()))
        if not batch:
            return
        last = batch[-1].id
        for stored in batch:
            record, policy = stored.reviewed.record, stored.reviewed.policy
            for pointer, audit in record.fields.items():
                number = draw(record.source, pointer)
                if number >= stored.sample and not audit.flagged and policy.may_sample(pointer):
                    yield number, stored.id
