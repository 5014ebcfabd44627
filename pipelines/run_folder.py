"""The folder that a job writes: manifest, schema, records and report."""

import json
import os
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from goodform import jsontext
from goodform.errors import InputError, RunError

FORMAT_VERSION = 1


@dataclass(frozen=True)
class RunFolder:
    path: Path

    def check_usable(self) -> None:
        """Only a new or empty folder will do, or one whose job ended before any record."""
        try:
            if not self.path.exists():
                parent = next(parent for parent in self.path.parents if parent.exists())
                if not parent.is_dir() or not os.access(parent, os.W_OK):
                    raise InputError(f"can't create the output {self.path} in {parent}")
            elif any(self.path.iterdir()) and not self._is_false_start():
                raise InputError(f"the output {self.path} is not empty; choose another --output")
        except OSError as cause:
            raise InputError(f"can't use the output {self.path}: {cause.strerror}") from None

    def create(self, manifest: dict[str, Any], schema: Any) -> None:
        self.check_usable()
        try:
            if self._is_false_start():
                (self.path / "records").rmdir()
            # Of two jobs that start together, only one can make this folder.
            (self.path / "records").mkdir(parents=True)
        except OSError as cause:
            raise InputError(f"can't use the output {self.path}: {cause.strerror}") from None
        self.write_manifest(manifest)
        self._write("schema.json", _pretty(schema))

    def write_manifest(self, manifest: dict[str, Any]) -> None:
        self._write("manifest.json", _pretty({"format": FORMAT_VERSION, **manifest}))

    def write_report(self, page: str) -> None:
        self._write("report.html", page)

    def write_part(self, name: str, records: Iterable[dict[str, Any]]) -> None:
        text = "".join(jsontext.dumps_line(record) + "\n" for record in records)
        self._write(f"records/{name}.jsonl", text)

    def records(self) -> Iterator[dict[str, Any]]:
        """In the order of the input."""
        for part in sorted(self.path.glob("records/*.jsonl")):
            with part.open("rb") as file:
                yield from map(json.loads, file)

    def _is_false_start(self) -> bool:
        try:
            state = json.loads((self.path / "manifest.json").read_bytes())["state"]
            return state in ("failed", "interrupted") and not any((self.path / "records").iterdir())
        except (OSError, ValueError, KeyError, TypeError):
            return False

    def _write(self, name: str, text: str) -> None:
        """A file appears whole or not at all."""
        draft = self.path / f".{uuid.uuid4().hex}.tmp"
        try:
            with draft.open("w", encoding="utf-8") as file:
                file.write(text)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(self.path / name)
        except OSError as cause:
            raise RunError(f"can't write {self.path / name}: {cause.strerror}") from None
        finally:
            draft.unlink(missing_ok=True)


def _pretty(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, indent=2) + "\n"
