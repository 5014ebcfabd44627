"""One unit's part file, from its first record to its last.

A marker file in `open/` says that the part is not whole yet. It also counts how often a worker
crashed on this part, since the next worker to take the unit has no other way to know.
"""

import json
from collections import Counter
from collections.abc import Callable

from goodform.documents.document import Document
from goodform.errors import RunError
from goodform.pipelines.runs.lock import LOCK_FILE
from goodform.pipelines.runs.plan import WorkUnit
from goodform.pipelines.runs.saved_ocr import PartOcr
from goodform.records.run_folder import AnyRecord, RunFolder, parse_any_record, records_to_lines


class OpenPart:
    """A part that a worker is writing. It starts from the records that the file already has."""

    def __init__(
        self,
        folder: RunFolder,
        unit: WorkUnit,
        lock_token: str,
        is_to_redo: Callable[[AnyRecord], bool] | None = None,
        markers: str = "open",
    ) -> None:
        """`is_to_redo` picks the saved records that are to be replaced. `markers` is a folder."""
        _check_lock(folder, lock_token)
        self._folder = folder
        self._unit = unit
        self._lock_token = lock_token
        self._file = folder.part(unit.name)
        self._marker = folder.path / f"{markers}/{unit.name}.json"
        self._records: dict[str, AnyRecord] = {}
        self._has_unsaved = False
        self._version = self._read_saved()
        self._check_sources()

        self.tries = 0
        """How often this job has begun to run the unit's documents together."""
        self.crashes: Counter[str] = Counter()
        """By source, the crashes during which only that document was running."""
        # A record stays in the file until its new one is there to replace it.
        self._to_redo: set[str] = set()
        # SeaweedFS stores an empty file if the writer dies between a PUT's headers and its body.
        found = self._marker.read()
        marker = json.loads(found[0]) if found and found[0] else {}
        if marker.get("job") == lock_token:
            self.tries = marker["tries"]
            self.crashes.update(marker["strikes"])
            self._to_redo.update(marker["redo"])
        elif is_to_redo:
            records = self._records.values()
            self._to_redo.update(record.source for record in records if is_to_redo(record))

    def left(self) -> list[Document]:
        """The documents that still need a record."""
        return [
            document
            for document in self._unit.documents
            if document.source not in self._records or document.source in self._to_redo
        ]

    def record_of(self, document: Document) -> AnyRecord:
        return self._records[document.source]

    def add(self, document: Document, record: AnyRecord) -> None:
        self._records[document.source] = record
        self._to_redo.discard(document.source)
        self.crashes.pop(document.source, None)
        self._has_unsaved = True

    def statuses(self) -> Counter[str]:
        return Counter(self._records[document.source].status for document in self._unit.documents)

    def write_marker(self) -> None:
        marker = {
            "job": self._lock_token,
            "tries": self.tries,
            "strikes": self.crashes,
            "redo": sorted(self._to_redo),
        }
        self._marker.write(json.dumps(marker).encode())

    def save(self) -> None:
        """Safe to call while another thread calls `add`.

        A worker that was given up for dead may still have written records, and those are kept.
        """
        while self._has_unsaved:
            self._has_unsaved = False
            sources = (document.source for document in self._unit.documents)
            records = [self._records[source] for source in sources if source in self._records]
            if version := self._file.swap(self._version, records_to_lines(records)):
                self._version = version
                return
            self._version = self._read_saved()
            self._has_unsaved = True

    def close(self) -> None:
        self.save()
        # A retry of the failures would need it again.
        if self._unit.may_have_ocr and not self.statuses()["failed"]:
            PartOcr(self._folder, self._unit.name).delete()
        self._marker.delete()

    def _read_saved(self) -> str | None:
        """Adds the file's records to those in memory, and returns the file's version."""
        if not (found := self._file.read()):
            return None
        content, version = found
        for record in self._folder.records_in(self._unit.name, content, parse_any_record):
            self._records.setdefault(record.source, record)
        return version

    def _check_sources(self) -> None:
        """Saving would drop a good record whose document is no longer in the unit."""
        sources = {document.source for document in self._unit.documents}
        for source, record in self._records.items():
            if source not in sources and record.status != "failed":
                raise RunError(f"{source} can't be read now as it was before; run this again")


def _check_lock(folder: RunFolder, token: str) -> None:
    lock = (folder.path / LOCK_FILE).read()
    if not lock or token.encode() not in lock[0]:
        raise RunError(
            f"a worker does not find this job's lock in {folder}: either its node does not "
            "share that path, or another job has taken the run over"
        )
