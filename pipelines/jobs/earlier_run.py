"""The run that `extract --reuse` takes values and decisions from."""

import contextlib
import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from goodform import text_caches
from goodform.contracts.contract import Contract
from goodform.contracts.rules.rule_set import RuleSet
from goodform.contracts.unchanged import ContractInUse, unchanged_fields
from goodform.documents.document import Document
from goodform.errors import InputError
from goodform.extraction.reuse import Reuse
from goodform.records import record_json
from goodform.records.record import Record
from goodform.records.run_folder import Json, RunFolder, caveats
from goodform.review import ReviewService
from goodform.review.carrying import carry_decisions
from goodform.review.keys import key_of
from goodform.review.originals import is_unchanged, planned_file
from goodform.review.reviewed_record import ReviewedRecord
from goodform.review.store.link import LINK_FILE, attached, read_run
from goodform.review.store.repository import RecordRepository
from goodform.schema import json_pointer
from goodform.settings import Settings
from goodform.storage import storage_path

_PARTS_KEPT = 8


class _Location(NamedTuple):
    source: str
    part: str


class EarlierRecords:
    """Finds a document's record by its text. It is sent to each worker, which reads the parts."""

    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder
        self._locations: dict[bytes, list[_Location]] = defaultdict(list)
        self.forgotten_ids: set[str] = set()
        for part, found in folder.parts(record_json.from_json):
            for record in found:
                if record.status == "forgotten" and _names_the_same_document(folder, part, record):
                    self.forgotten_ids.add(record.id)
                if not record.error:
                    self._locations[_digest(record.document)].append(_Location(record.source, part))

    def source_for(self, document: Document) -> str | None:
        return location.source if (location := self._location_of(document)) else None

    def record_for(self, document: Document) -> Record | None:
        if not (location := self._location_of(document)):
            return None
        record = _records_in(self._folder, location.part).get(location.source)
        return record if record and record.document.text == document.text else None

    def _location_of(self, document: Document) -> _Location | None:
        """Of several with the same text, the one with the same source, or else the first."""
        locations = self._locations.get(_digest(document), [])
        same = (location for location in locations if location.source == document.source)
        return next(same, locations[0] if locations else None)


class EarlierRun:
    """Raises InputError if the run, or the store with its decisions, can't be used."""

    def __init__(self, location: str, contract: Contract, settings: Settings) -> None:
        self.folder = RunFolder(storage_path(location, settings.storage_seconds))
        manifest, _ = read_run(RunFolder(storage_path(location)))
        if caveat := next(caveats(manifest), None):
            raise InputError(f"{self.folder} can't be reused yet: its {caveat}")
        began = manifest.get("settings", {})
        if settings.audit and not began.get("audit", True):
            raise InputError(f"{self.folder} was run with --no-audit, so its values have no risks")
        if settings.vision or began.get("vision"):
            raise InputError("--reuse knows a document by its text, so it can't go with --vision")
        self.key = key_of(manifest.get("started"), manifest["contract"]["schema"])
        self._settings = settings
        self._contract = contract
        self._old_contract = Contract.model_validate(manifest["contract"])
        self.unchanged = unchanged_fields(
            ContractInUse(self._old_contract, began.get("on_absent", "allow")),
            ContractInUse(contract, settings.on_absent),
        )
        if not self.unchanged:
            raise InputError(f"no field is defined as it is in {self.folder}; leave out --reuse")
        self.fitted_on = self._old_contract.calibration.fitted_on
        is_scored_anew = _asks_for_other_scoring(contract, settings, self._old_contract, began)
        self.reuse = Reuse(self.unchanged, self._old_contract, is_scored_anew)
        # A store that can't be reached is better known of before the model has done its work.
        with self._store():
            pass
        self.records = EarlierRecords(self.folder)

    def carry_decisions_to(self, run: RunFolder) -> Counter[str]:
        """The new run's store is made only if there are decisions."""
        with self._store() as old_store:
            if not old_store or not next(old_store.with_history(), None):
                return Counter()
            settings = self._settings
            service = ReviewService.of_run(str(run), settings.database, settings.review_sample)
            with contextlib.closing(service):
                assert service.sync
                service.sync.once()
                reviewed = self._reviewed(old_store, run)
                return carry_decisions(
                    service.repository, reviewed, self.unchanged, self._same_rules()
                )

    @contextlib.contextmanager
    def _store(self) -> Iterator[RecordRepository | None]:
        is_reviewed = (self.folder.path / LINK_FILE).entry()
        repository = attached(self.folder, self._settings.database) if is_reviewed else None
        with contextlib.closing(repository.database) if repository else contextlib.nullcontext():
            yield repository

    def _reviewed(
        self, old_store: RecordRepository, run: RunFolder
    ) -> Iterator[tuple[str, ReviewedRecord]]:
        """The source of each new record, with its earlier one if that has decisions."""
        numbers = {stored.reviewed.record.source: stored.id for stored in old_store.with_history()}
        for record in run.records():
            source = None if record.error else self.records.source_for(record.document)
            if source and source in numbers:
                yield record.source, old_store.read(numbers[source]).reviewed

    def _same_rules(self) -> list[str]:
        """Those that are as they were, and read only fields that are."""
        old = {rule.name: rule.check for rule in self._old_contract.rules}
        rules = RuleSet(self._contract.rules, self._contract.json_schema)
        return [
            rule.name
            for rule in self._contract.rules
            if old.get(rule.name) == rule.check
            and all(map(self._is_unchanged, rules.read_by(rule.name)))
        ]

    def _is_unchanged(self, pattern: str) -> bool:
        return any(json_pointer.is_under(pattern, pointer) for pointer in self.unchanged)


def _names_the_same_document(folder: RunFolder, part: str, record: Record) -> bool:
    """A row without an id is named by its position, which is another's once the row is deleted."""
    if record.id != record.source:
        return True
    file = planned_file(folder, part, record.source)
    return not file or file["label"] == record.source or is_unchanged(file)


def _asks_for_other_scoring(new: Contract, settings: Settings, old: Contract, began: Json) -> bool:
    """The defaults don't count, since the earlier run may have been rescored to better ones."""
    wanted = new.scoring(settings)
    is_threshold_given = settings.risk_threshold or "threshold" in new.calibration.model_fields_set
    if is_threshold_given and wanted.threshold != began.get("risk_threshold"):
        return True
    return wanted.weights not in (None, old.calibration.weights)


def _digest(document: Document) -> bytes:
    return hashlib.sha256(document.text.encode(errors="surrogatepass")).digest()[:16]


@text_caches.cached(_PARTS_KEPT)
def _records_in(folder: RunFolder, part: str) -> dict[str, Record]:
    """By source. Documents mostly come in the order that they had before."""
    found = folder.part(part).read()
    parsed = folder.records_in(part, found[0], record_json.from_json) if found else []
    return {record.source: record for record in parsed}
