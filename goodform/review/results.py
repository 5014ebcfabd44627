"""What review gives back: a run's records with their decisions merged, and gold rows."""

import contextlib
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator

import sqlalchemy as sa

from goodform import jsontext
from goodform.records.record import Record
from goodform.records.run_folder import Json, RunFolder
from goodform.review.field_history import in_force
from goodform.review.keys import key_of
from goodform.review.policy import ReviewPolicy
from goodform.review.reviewed_record import ReviewedRecord
from goodform.review.store.intake import has_history
from goodform.review.store.link import attached, read_run
from goodform.review.store.repository import RecordRepository
from goodform.review.store.tables import records
from goodform.storage import storage_path

_BATCH = 200


def gold_rows(run: str, database: str | None) -> Iterator[Json]:
    """A gold row for each record in which a person has settled a field."""
    if repository := attached(RunFolder(storage_path(run)), database):
        with contextlib.closing(repository.database):
            yield from gold_rows_in(repository)


def gold_rows_in(repository: RecordRepository) -> Iterator[Json]:
    for stored in repository.with_history():
        if row := stored.reviewed.gold():
            yield row


def with_decisions(
    repository: RecordRepository,
    folder: RunFolder,
    run_records: Iterable[Record],
    mismatches: Counter[str],
) -> Iterator[Record]:
    """Counts in `mismatches` the reviewed records that the run has since "replaced" or "lost"."""
    manifest, schema = read_run(folder)
    policy = ReviewPolicy(manifest["contract"], schema)
    query = sa.select(records.c.source_key, records.c.id).where(
        records.c.run_id == repository.run_id, has_history()
    )
    with repository.database.reading() as connection:
        unmatched = {row.source_key: row.id for row in connection.execute(query)}

    stream = iter(run_records)
    while batch := list(itertools.islice(stream, _BATCH)):
        keys = [key_of(record.source) for record in batch]
        numbers = [unmatched.pop(key) for key in keys if key in unmatched]
        decided = _decided_by_source(repository, numbers)
        for record in batch:
            reviewed = decided.get(record.source)
            if reviewed is None or record.status == "forgotten":
                yield record
            elif jsontext.same(record.data, reviewed.record.data):
                # The run's flags may be newer than the store's.
                yield ReviewedRecord(record, policy, reviewed.history).merged()
            else:
                mismatches["replaced"] += 1
                yield reviewed.merged()
    lost = iter(unmatched.values())
    while numbers := list(itertools.islice(lost, _BATCH)):
        mismatches["lost"] += len(_decided_by_source(repository, numbers))


def _decided_by_source(
    repository: RecordRepository, numbers: list[int]
) -> dict[str, ReviewedRecord]:
    """Those of these records that have a decision in force."""
    if not numbers:
        return {}
    with repository.database.reading() as connection:
        loaded = repository.load(connection, records.c.id.in_(numbers))
    return {
        stored.reviewed.record.source: stored.reviewed
        for stored in loaded
        if in_force(stored.reviewed.history)
    }
