"""The plan of a run: which rows of which files go into which part.

Files are listed in chunks. A chunk's documents are cut into units of equal size, and each unit
gives one part whose name follows from its place. So resuming is listing parts.
"""

import itertools
from collections.abc import Container, Iterator
from dataclasses import asdict, dataclass
from typing import Any, Self

from goodform.documents.document import Document, Failure
from goodform.documents.readers import ReadOptions, read_documents
from goodform.errors import FileError, OutageError, RunError, StorageError, one_line
from goodform.storage import storage_path


@dataclass(frozen=True)
class PlannedFile:
    label: str
    location: str
    stamp: str
    fingerprint: str
    rows: int
    """How many records it gives."""
    picked: list[int] | None = None
    """In a sample, which of its documents those are."""
    failure: Failure | None = None
    """Set for a file that can't be read at all, which gives one record."""

    def documents(self, read_options: ReadOptions, patience: float = 0) -> Iterator[Document]:
        """Exactly `rows` of them."""
        count, failure = 0, self.failure
        try:
            for document in () if failure else self._read(read_options, patience):
                count += 1
                yield document
        except OutageError:
            raise
        except (FileError, StorageError) as cause:
            failure = Failure(FileError.code, one_line(cause))
        failure = failure or Failure(FileError.code, "the file has fewer rows than were counted")
        for number in range(count + 1, self.rows + 1):
            source = self.label if self.rows == 1 else f"{self.label}#unread-{number}"
            yield Document(source, source, "", failure=failure)

    def _read(self, read_options: ReadOptions, patience: float) -> Iterator[Document]:
        place = storage_path(self.location, patience)
        entry = place.entry()
        if entry and entry.stamp != self.stamp and place.fingerprint(entry) != self.fingerprint:
            raise RunError(f"{self.label} changed while the job was running")
        with place.open() as stream:
            documents = read_documents(stream, self.label, read_options)
            if self.picked is not None:
                picked = set(self.picked)
                documents = (document for n, document in enumerate(documents) if n in picked)
            yield from itertools.islice(documents, self.rows)


@dataclass(frozen=True)
class WorkUnit:
    name: str
    documents: list[Document]


@dataclass(frozen=True)
class PlanSection:
    number: int
    unit_rows: int
    files: list[PlannedFile]

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        files = [
            PlannedFile(**file | {"failure": file["failure"] and Failure(**file["failure"])})
            for file in stored["files"]
        ]
        return cls(stored["number"], stored["unit_rows"], files)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def rows(self) -> int:
        return sum(file.rows for file in self.files)

    def spans(self) -> Iterator[tuple[PlannedFile, int, range]]:
        """Each file, with the place of its first row and the units that hold its rows."""
        start = 0
        for file in self.files:
            last = (start + file.rows - 1) // self.unit_rows
            yield file, start, range(start // self.unit_rows, last + 1 if file.rows else 0)
            start += file.rows

    def units(
        self, read_options: ReadOptions, done: Container[int], patience: float
    ) -> Iterator[WorkUnit]:
        """A file whose units are all done is not opened."""
        numbered = (
            (place // self.unit_rows, document)
            for file, start, units in self.spans()
            if not all(unit in done for unit in units)
            for place, document in enumerate(file.documents(read_options, patience), start)
        )
        for unit, pairs in itertools.groupby(numbered, key=lambda pair: pair[0]):
            if unit not in done:
                yield WorkUnit(part_name(self.number, unit), [document for _, document in pairs])


def section_name(number: int) -> str:
    return f"{number:07}"


def part_name(section: int, unit: int) -> str:
    return f"{section_name(section)}-{unit:09}"


def section_and_unit(part: str) -> tuple[int, int]:
    section, _, unit = part.partition("-")
    if not (section.isdecimal() and unit.isdecimal()):
        raise RunError(f"the run holds a part named {part}, which goodform did not write")
    return int(section), int(unit)
