"""The folder that a job writes: manifest, schema, records and report."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

from goodform import jsontext
from goodform.errors import InputError, one_line
from goodform.records import record_json
from goodform.records.batch_record import BatchRecord
from goodform.records.record import Record
from goodform.storage.path import StoragePath
from goodform.storage.read_ahead import read_ahead

FORMAT_VERSION = 2
CALIBRATION_FILE = "calibration.json"
RESCORING_MARK = "is_being_rescored"
"""The key that a manifest has from the start of a rescoring until its end."""

Json = dict[str, Any]
AnyRecord = Record | BatchRecord

_Parsed = TypeVar("_Parsed")


@dataclass(frozen=True)
class RunFolder:
    path: StoragePath

    def __str__(self) -> str:
        return str(self.path)

    def manifest(self) -> Json | None:
        """None where no run has begun. Raises InputError for one that can't be opened."""
        if (manifest := self.read_json("manifest.json")) is None:
            return None
        if not isinstance(manifest, dict) or not isinstance(manifest.get("format"), int):
            raise InputError(f"{self} has a manifest.json that is not goodform's")
        if manifest["format"] > FORMAT_VERSION:
            raise InputError(
                f"{self} is in format {manifest['format']}; upgrade goodform to open it"
            )
        return manifest

    def required_manifest(self) -> Json:
        if self.path.entry() or (manifest := self.manifest()) is None:
            raise InputError(f"{self} is not a run folder: it has no manifest.json")
        return manifest

    def schema(self) -> Any:
        if (schema := self.read_json("schema.json")) is None:
            raise InputError(f"{self} has no schema.json")
        return schema

    def write_manifest(self, manifest: Json) -> None:
        self.write_json("manifest.json", {"format": FORMAT_VERSION, **manifest})

    def read_json(self, name: str) -> Any:
        """None if there is no such file."""
        if not (found := (self.path / name).read()):
            return None
        try:
            return json.loads(found[0])
        except ValueError:
            raise InputError(f"{self.path / name} is not JSON") from None

    def write_json(self, name: str, value: Any) -> None:
        text = json.dumps(value, ensure_ascii=False, indent=2) + "\n"
        # A file's name may not be UTF-8. Its stray bytes become JSON escapes.
        (self.path / name).write(text.encode(errors="backslashreplace"))

    def names_in(self, folder: str) -> Iterator[str]:
        """The names of a subfolder's files, sorted and without their endings."""
        entries = (self.path / folder).entries()
        names = (entry.name for entry in entries)
        return (name.partition(".")[0] for name in names if not name.startswith("."))

    def part(self, name: str) -> StoragePath:
        return self.path / f"records/{name}.jsonl"

    def records(self) -> Iterator[Record]:
        """Of a run of `goodform extract`, in the order of the input."""
        return self.records_as(record_json.from_json)

    def records_as(self, parse: Callable[[Any], _Parsed]) -> Iterator[_Parsed]:
        for _, records in self.parts(parse):
            yield from records

    def parts(self, parse: Callable[[Any], _Parsed]) -> Iterator[tuple[str, list[_Parsed]]]:
        """Each part's name and records, in the order of the input."""

        def read(name: str) -> tuple[str, tuple[bytes, str] | None]:
            return name, self.part(name).read()

        for name, found in read_ahead(read, self.names_in("records")):
            yield name, self.records_in(name, found[0], parse) if found else []

    def records_in(
        self, name: str, content: bytes, parse: Callable[[Any], _Parsed]
    ) -> list[_Parsed]:
        """Raises InputError for a part that is damaged."""
        try:
            return [parse(json.loads(line)) for line in content.splitlines()]
        except ValueError as cause:
            raise InputError(f"{self.part(name)} is damaged: {one_line(cause)}") from None


def caveats(manifest: Json) -> Iterator[str]:
    """The reasons why a run's records may be incomplete or out of date."""
    if (state := manifest.get("state")) != "done":
        yield f"state is '{state}', not 'done', so records may be missing"
    if manifest.get(RESCORING_MARK):
        yield "rescoring has not finished, so some records may have their old flags"


def parse_any_record(stored: Any) -> AnyRecord:
    """For code that serves every kind of job. Raises ValueError."""
    if isinstance(stored, dict) and "response" in stored and "data" not in stored:
        return BatchRecord.from_json(stored)
    return record_json.from_json(stored)


def records_to_lines(records: Iterable[AnyRecord]) -> bytes:
    """The content of a part."""
    return to_lines(
        record_json.to_json(record) if isinstance(record, Record) else record.to_json()
        for record in records
    )


def to_lines(rows: Iterable[Any]) -> bytes:
    return "".join(jsontext.dumps_line(row) + "\n" for row in rows).encode()
