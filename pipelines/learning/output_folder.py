"""The folder that `learn` writes. Until it is done, `.learning/` holds the work so far."""

import time
from collections.abc import Sequence
from typing import Any

from goodform.errors import InputError
from goodform.learning.learnt_folder import CONTRACT_FILE
from goodform.pipelines.runs.lock import LOCK_FILE
from goodform.pipelines.runs.saved_ocr import PartOcr
from goodform.records import record_json
from goodform.records.record import Record
from goodform.records.run_folder import Json, RunFolder, records_to_lines
from goodform.storage.path import StoragePath

REPORT_FILE = "report.json"

_WORK_FOLDER = ".learning"
_STATE_FILE = "state.json"


class OutputFolder:
    def __init__(self, path: StoragePath) -> None:
        self.path = path
        self._folder = RunFolder(path)
        self._work = RunFolder(path / _WORK_FOLDER)
        self._state: Json = {"seconds": 0.0}
        self._counted_until = time.monotonic()
        self.saved_ocr = PartOcr(self._work, "documents")

    def check(self) -> None:
        """Raises InputError unless it is new, or `learn` has written in it."""
        if self.path.entry():
            raise InputError(f"the output {self.path} is a file; choose another --output")
        names = (entry.name for entry in self.path.entries())
        is_empty = all(name.startswith((LOCK_FILE, ".")) for name in names)
        is_finished = (self.path / REPORT_FILE).entry() and (self.path / CONTRACT_FILE).entry()
        if not (is_empty or is_finished or self._work.read_json(_STATE_FILE)):
            raise InputError(f"the output {self.path} is not empty; choose another --output")

    def finished_report(self, fingerprint: str) -> Json | None:
        """Raises InputError if it holds the result of other labels or settings."""
        if not (self.path / CONTRACT_FILE).entry():
            return None
        report: Json = self._folder.read_json(REPORT_FILE) or {}
        if report.get("fingerprint") != fingerprint:
            raise InputError(
                f"{self.path} holds a contract that was learnt from other labels or with another "
                "model; choose another --output"
            )
        return report

    def resume(self, fingerprint: str) -> bool:
        """Whether there is work to go on from. Work for other labels or settings is dropped."""
        state = self._work.read_json(_STATE_FILE)
        is_same = bool(state) and state["fingerprint"] == fingerprint
        if is_same:
            self._state = state
        else:
            (self._work.path / "steps").delete_folder()
        self.note(fingerprint=fingerprint)
        return is_same

    @property
    def seconds_spent(self) -> float:
        """Since the command began, with those of earlier tries."""
        return float(self._state["seconds"]) + time.monotonic() - self._counted_until

    def noted(self, name: str) -> Any:
        return self._state.get(name)

    def note(self, **facts: Any) -> None:
        """Saves these, and the time spent."""
        self._state |= facts | {"seconds": self.seconds_spent}
        self._counted_until = time.monotonic()
        self._work.write_json(_STATE_FILE, self._state)

    def step(self, name: str) -> StoragePath:
        """Where a step keeps its result."""
        return self._work.path / f"steps/{name}"

    def records(self, trial: str) -> list[Record] | None:
        found = self.step(f"{trial}.jsonl").read()
        return self._work.records_in(trial, found[0], record_json.from_json) if found else None

    def save_records(self, trial: str, records: Sequence[Record]) -> None:
        self.step(f"{trial}.jsonl").write(records_to_lines(records))

    def write_report(self, report: Json) -> None:
        self._folder.write_json(REPORT_FILE, report)

    def delete_work(self) -> None:
        self._work.path.delete_folder()
