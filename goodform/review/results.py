"""What review gives back: a run's records with their decisions merged, and gold rows."""

import contextlib
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator

import sqlalchemy as sa

from goodform import jsontext
from goodform.records.record import Record
from goodform.records.run_folder import Json, RunFolder
from goodform.review.policy import ReviewPolicy
from goodform.review.reviewed_record import ReviewedRecord, in_force
from goodform.review.store.intake import has_history
from goodform.review.store.link import attached, read_run
from goodform.review.store.repository import RecordRepository
from goodform.review.store.tables import key_of, records
from goodform.storage import storage_path


def gold_rows(run: str, database: str | None) -> Iterator[Json]:
    """One for each record in which a person has settled a field."""
    if repository := attached(RunFolder(storage_path(run)), database):
        with contextlib.closing(repository.database):
            yield from gold_rows_in(repository)


def gold_rows_in(repository: RecordRepository) -> Iterator[Json]:
    return (
        row for batch in repository.decided() for stored in batch if (row := stored.reviewed.gold())
    )


def with_decisions(
    repository: RecordRepository, folder: RunFolder, found: Iterable[Record], odd: Counter[str]
) -> Iterator[Record]:
    """Counts in `odd` the reviewed records that the run has since "replaced" or "lost"."""
    manifest, schema = read_run(folder)
    policy = ReviewPolicy(manifest["contract"], schema)
    with repository.database.reading() as connection:
        query = sa.select(records.c.source_key, records.c.id)
        rows = connection.execute(query.where(records.c.run_id == repository.run_id, has_history()))
        numbers = {row.source_key: row.id for row in rows}

    def reviewed_records(item_filter: list[int]) -> dict[str, ReviewedRecord]:
        with repository.database.reading() as connection:
            loaded = repository.load(connection, records.c.id.in_(item_filter))
        return {
            s.reviewed.record.source: s.reviewed for s in loaded if in_force(s.reviewed.history)
        }

    stream = iter(found)
    while batch := list(itertools.islice(stream, 200)):
        item_filter = [n for record in batch if (n := numbers.pop(key_of(record.source), None))]
        decided = reviewed_records(item_filter) if item_filter else {}
        for record in batch:
            if not (reviewed := decided.get(record.source)):
                yield record
            elif jsontext.same(record.data, reviewed.record.data):
                # The run's own flags may be newer than the store's.
                yield ReviewedRecord(record, policy, reviewed.history).merged()
            else:
                odd["replaced"] += 1
                yield reviewed.merged()
    left = iter(numbers.values())
    while item_filter := list(itertools.islice(left, 200)):
        odd["lost"] += len(reviewed_records(item_filter))
