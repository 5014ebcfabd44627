"""Keeps a store up to date with a run folder, which a job or a rescoring may still be writing."""

import contextlib
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from goodform.errors import GoodformError, InputError, one_line
from goodform.records import record_json
from goodform.records.record import Record
from goodform.records.run_folder import Json, RunFolder
from goodform.review.keys import key_of
from goodform.review.store.intake import (
    IncomingRecord,
    IntakeContext,
    drop_missing,
    import_records,
    prepare_record,
)
from goodform.review.store.link import read_run
from goodform.review.store.repository import RecordRepository, Transaction
from goodform.review.store.tables import parts, runs
from goodform.storage.read_ahead import read_ahead

# Reviewers wait while a batch is written.
_BATCH_RECORDS = 250
_PAUSE_SECONDS = 3


class _IncomingPart(NamedTuple):
    name: str
    stamp: str
    """Changes whenever the part must be imported again. Empty if its file is gone."""
    records: list[IncomingRecord]


class RunSync:
    """Imports the parts of a run that are new or have changed."""

    def __init__(self, repository: RecordRepository, folder: RunFolder, sample: float) -> None:
        self.folder = folder
        self.state: str | None = None
        """The state in the run's manifest, as of the last pass."""
        self.parts_left: int | None = None
        """None until the parts have been listed."""
        self.error: str | None = None
        self._repository = repository
        self._sample = sample

    def follow(self, stop: threading.Event) -> None:
        """Makes pass after pass, until it is stopped."""
        while not stop.is_set():
            started = time.monotonic()
            try:
                self.once(stop)
                self.error = None
            except GoodformError as cause:
                self.error = one_line(cause)
            # Listing a large run must not take up the machine.
            stop.wait(min(60, max(_PAUSE_SECONDS, 5 * (time.monotonic() - started))))

    def once(self, stop: threading.Event | None = None) -> None:
        """Makes one pass. A damaged part is reported after the others have been read."""
        manifest, schema = read_run(self.folder)
        context = self._context(manifest, schema)
        with self._repository.database.reading() as connection:
            query = sa.select(parts.c.name, parts.c.stamp)
            rows = connection.execute(query.where(parts.c.run_id == self._repository.run_id))
            known = {row.name: row.stamp for row in rows}
        listed = {
            entry.name.removesuffix(".jsonl"): key_of(
                entry.stamp, context.contract_id, context.sample
            )
            for entry in (self.folder.path / "records").entries()
            if entry.name.endswith(".jsonl") and not entry.name.startswith(".")
        }
        due = [(name, stamp) for name, stamp in listed.items() if known.get(name) != stamp]
        due += [(name, "") for name, stamp in known.items() if stamp and name not in listed]
        self.parts_left = len(due)
        damaged: list[InputError] = []
        for batch in self._batches(due, context, damaged):
            if stop and stop.is_set():
                return
            self._write(batch, context, known)
            self.parts_left -= len(batch)
        self.state = manifest.get("state")
        self.parts_left = 0
        if damaged:
            raise damaged[0]

    def import_markers(self, markers: Mapping[str, Sequence[Record]]) -> None:
        """Imports just these markers of forgotten records, which are given by their parts' names.

        A pass that read such a record before it was forgotten then can't add it.
        """
        context = self._context(*read_run(self.folder))
        for part, records in markers.items():
            with self._taking_a_turn() as transaction:
                incoming = [_incoming(record, part, context) for record in records]
                import_records(transaction, incoming, context)

    def _context(self, manifest: Json, schema: Any) -> IntakeContext:
        return IntakeContext(*self._repository.register(manifest["contract"], schema), self._sample)

    @contextlib.contextmanager
    def _taking_a_turn(self) -> Iterator[Transaction]:
        """Two processes that follow one run take turns."""
        this_run = sa.select(runs.c.id).where(runs.c.id == self._repository.run_id)
        with self._repository.writing() as transaction:
            transaction.connection.execute(this_run.with_for_update(key_share=True))
            yield transaction

    def _batches(
        self, due: list[tuple[str, str]], context: IntakeContext, damaged: list[InputError]
    ) -> Iterator[list[_IncomingPart]]:
        def fetch(part: tuple[str, str]) -> tuple[str, str, Any]:
            name, stamp = part
            return name, stamp, self.folder.part(name).read()

        batch: list[_IncomingPart] = []
        for name, stamp, found in read_ahead(fetch, due):
            try:
                content = found[0] if found else b""
                records = self.folder.records_in(name, content, record_json.from_json)
                incoming = [_incoming(record, name, context) for record in records]
                batch.append(_IncomingPart(name, stamp, incoming))
            except InputError as cause:
                damaged.append(cause)
            if sum(len(part.records) + 1 for part in batch) >= _BATCH_RECORDS:
                yield batch
                batch = []
        if batch:
            yield batch

    def _write(
        self, batch: list[_IncomingPart], context: IntakeContext, known: dict[str, str]
    ) -> None:
        run_id = self._repository.run_id
        insert = self._repository.database.insert(parts)
        upsert = insert.on_conflict_do_update(
            index_elements=["run_id", "name"], set_={"stamp": insert.excluded.stamp}
        )
        with self._taking_a_turn() as transaction:
            import_records(transaction, [new for part in batch for new in part.records], context)
            for part in batch:
                if part.name in known:
                    drop_missing(transaction, part.name, {new.source_key for new in part.records})
            stamps = [{"run_id": run_id, "name": part.name, "stamp": part.stamp} for part in batch]
            transaction.connection.execute(upsert, stamps)


def _incoming(record: Record, part: str, context: IntakeContext) -> IncomingRecord:
    return prepare_record(record, record_json.to_json_without_outputs(record), part, context)
