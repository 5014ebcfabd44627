"""One unit's part file, from its first record to its last.

A marker in `open/` says that the part is not whole yet. It also counts the times that a worker
died over the unit, since whoever takes the unit next knows nothing else of them.
"""

import json
from collections import Counter

from goodform.documents.document import Document
from goodform.errors import RunError
from goodform.pipelines.runs.lock import LOCK_FILE
from goodform.pipelines.runs.plan import WorkUnit
from goodform.records.run_folder import AnyRecord, RunFolder, parse_any_record, records_to_lines


class OpenPart:
    def __init__(self, folder: RunFolder, unit: WorkUnit, job: str, *, retry_failed: bool) -> None:
        if not (lock := (folder.path / LOCK_FILE).read()) or job.encode() not in lock[0]:
            raise RunError(
                f"a worker does not find this job's lock in {folder}: either its node does not "
                "share that path, or another job has taken the run over"
            )
        self._folder = folder
        self._unit = unit
        self._job = job
        self._file = folder.part(unit.name)
        self._marker = folder.path / f"open/{unit.name}.json"
        self._records: dict[str, AnyRecord] = {}
        self._version = self._take_in()
        sources = {document.source for document in unit.documents}
        for source, row in self._records.items():
            if source not in sources and row.status != "failed":
                raise RunError(f"{source} can't be read now as it was before; run this again")
        self._unsaved = False
        marker = json.loads(found[0]) if (found := self._marker.read()) else {}
        is_ours = marker.get("job") == job
        self.tries: int = marker["tries"] if is_ours else 0
        self.crashes: Counter[str] = Counter(marker["strikes"] if is_ours else {})
        """By source, the deaths for which that document alone was running."""
        failed = [source for source, row in self._records.items() if row.status == "failed"]
        # A failure stays in the file until its new record is there to replace it.
        self._to_redo: set[str] = set(marker["redo"] if is_ours else failed * retry_failed)

    def left(self) -> list[Document]:
        documents = self._unit.documents
        return [d for d in documents if d.source not in self._records or d.source in self._to_redo]

    def add(self, document: Document, record: AnyRecord) -> None:
        self._records[document.source] = record
        self._to_redo.discard(document.source)
        self.crashes.pop(document.source, None)
        self._unsaved = True

    def statuses(self) -> Counter[str]:
        return Counter(self._records[d.source].status for d in self._unit.documents)

    def mark(self) -> None:
        state = {"tries": self.tries, "strikes": self.crashes, "redo": sorted(self._to_redo)}
        self._marker.write(json.dumps({"job": self._job, **state}).encode())

    def save(self) -> None:
        """Safe beside `add`. What a worker thought dead has written meanwhile is kept."""
        while self._unsaved:
            self._unsaved = False
            rows = [row for d in self._unit.documents if (row := self._records.get(d.source))]
            if version := self._file.swap(self._version, records_to_lines(rows)):
                self._version = version
                return
            self._version, self._unsaved = self._take_in(), True

    def close(self) -> None:
        self.save()
        self._marker.delete()

    def _take_in(self) -> str | None:
        found = self._file.read()
        for row in (
            self._folder.records_in(self._unit.name, found[0], parse_any_record) if found else ()
        ):
            self._records.setdefault(row.source, row)
        return found and found[1]
