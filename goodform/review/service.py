"""A review queue in its database: that of one run, or that of an endpoint's records."""

from collections.abc import Collection
from typing import Any, Self

import sqlalchemy as sa

from goodform.records import record_json
from goodform.records.record import ContractId, Record, forgotten_marker
from goodform.records.run_folder import Json, RunFolder
from goodform.review import forgetting, statistics
from goodform.review.certificate import Certificate, current_certificate
from goodform.review.forgetting import Forgotten
from goodform.review.keys import key_of
from goodform.review.queue import ReviewQueue
from goodform.review.store.database import Database
from goodform.review.store.intake import IntakeContext, import_records, prepare_record
from goodform.review.store.link import attach
from goodform.review.store.outdated import update_outdated
from goodform.review.store.repository import RecordRepository
from goodform.review.store.run_sync import RunSync
from goodform.review.store.tables import contracts, originals, records
from goodform.settings import Settings
from goodform.storage import storage_path

# In the store, an endpoint's records are a run with this key.
_ONLINE_RUN = "online"
_DEFAULT_SAMPLE = Settings().review_sample
_CALLERS_COPIES = (
    "The text or file that the caller sent, and the replies that it got.",
    "Gold rows that were downloaded earlier, and any contract that learnt from the document or "
    "has it as an example.",
)


class ReviewService:
    """One review queue, of which `sample` is the share of unflagged fields to spot-check.

    It is safe in several threads and processes. Its calls block, and may raise StorageError.
    """

    def __init__(
        self, repository: RecordRepository, sample: float, folder: RunFolder | None = None
    ) -> None:
        self.repository = repository
        self.queue = ReviewQueue(repository)
        self.sync = RunSync(repository, folder, sample) if folder else None
        self._sample = sample
        update_outdated(repository)

    @classmethod
    def open(cls, url: str, sample: float = _DEFAULT_SAMPLE) -> Self:
        """The queue of online records, in a SQLite file or at a postgresql:// URL."""
        return cls(RecordRepository.of(Database(url), _ONLINE_RUN), sample)

    @classmethod
    def of_run(cls, run: str, database: str | None, sample: float = _DEFAULT_SAMPLE) -> Self:
        """A run's queue, which is empty or behind until `sync` has been run."""
        folder = RunFolder(storage_path(run))
        return cls(attach(folder, database), sample, folder)

    def close(self) -> None:
        self.repository.database.close()

    def add_online(
        self, record: Record, contract: Json, schema: Any, original: tuple[str, bytes] | None = None
    ) -> None:
        """Adds a record from an endpoint. `original` is the name and content of its upload."""
        context = IntakeContext(*self.repository.register(contract, schema), self._sample)
        incoming = prepare_record(record, record_json.to_json(record), "", context)
        with self.repository.writing() as transaction:
            added = import_records(transaction, [incoming], context)
            if added and original:
                name, content = original
                upload = {"record_id": added[0], "name": name, "content": content}
                transaction.connection.execute(originals.insert(), upload)

    def reviewed(self, id: str) -> Record | None:
        """The newest record with this id, as its decisions leave it, or its "forgotten" marker."""
        query = sa.select(records.c.id, contracts.c.label).join_from(records, contracts)
        query = query.where(
            records.c.run_id == self.repository.run_id, records.c.id_key == key_of(id)
        )
        with self.repository.database.reading() as connection:
            newest = connection.execute(query.order_by(records.c.id.desc()).limit(1)).first()
            if newest is None:
                return None
            if kept := self.repository.load(connection, records.c.id == newest.id):
                return kept[0].reviewed.merged()
        name, _, version = newest.label.rpartition("@")
        return forgotten_marker(id, "", ContractId(name, int(version)))

    def forget(self, ids: Collection[str]) -> Forgotten:
        """Erases every record of the queue that has one of these ids. A run's folder is left."""
        unknown = forgetting.unknown_ids(self.repository, ids)
        known = set(ids).difference(unknown)
        if not known:
            return Forgotten(0, unknown, ())
        erased = forgetting.forget_ids(self.repository, known)
        in_database = forgetting.out_of_reach(self.repository, known)
        return Forgotten(erased, unknown, (*_CALLERS_COPIES, *in_database))

    def forget_older_than(self, seconds: float) -> int:
        """Erases the records that were added longer ago, a few at a time. Returns how many."""
        return forgetting.forget_older_than(self.repository, seconds)

    def last_forgotten(self) -> int:
        """A cheap value that changes whenever any process forgets a record in this store.

        On finding that it has changed, this empties this process's caches of documents.
        """
        return self.repository.last_forgotten()

    def certificate(self) -> Certificate | None:
        """Only a run can have one."""
        if not self.sync:
            return None
        folder = self.sync.folder
        return current_certificate(folder, folder.required_manifest(), self.repository)

    def by_contract(
        self, served: Collection[tuple[str, int]] | None = None
    ) -> list[statistics.ContractMetrics]:
        """Rows for metrics. Their number is bounded, however many contracts callers name."""
        return statistics.by_contract(self.repository, served)
