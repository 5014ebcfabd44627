"""The plan of a run: which rows of which files go into which part.

The plan lists files in sections. A section's documents are cut into work units of equal size. Each
unit gives one part, named by the numbers of its section and unit, so the names of the parts tell a
resumed job what is done.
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
    """Its path as the user would write it."""
    location: str
    stamp: str
    """Cheap to get, and changes whenever the file is touched."""
    fingerprint: str
    """Changes only with the content."""
    rows: int
    """How many records it gives."""
    picked: list[int] | None = None
    """In a sample, which of its documents those are."""
    failure: Failure | None = None
    """Set for a file that can't be read at all, which gives one record."""

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        failure = Failure(**stored["failure"]) if stored["failure"] else None
        fields: dict[str, Any] = stored | {"failure": failure}
        return cls(**fields)

    def documents(self, read_options: ReadOptions, patience: float = 0) -> Iterator[Document]:
        """Exactly `rows` of them. Those that can't be read are documents with a failure."""
        if self.failure:
            yield from self._unread(0, self.failure)
            return
        count = 0
        failure = Failure(FileError.code, "the file has fewer rows than were counted")
        try:
            for document in self._read(read_options, patience):
                count += 1
                yield document
        except OutageError:
            raise
        except (FileError, StorageError) as cause:
            failure = Failure(FileError.code, one_line(cause))
        yield from self._unread(count, failure)

    def _unread(self, rows_read: int, failure: Failure) -> Iterator[Document]:
        for number in range(rows_read + 1, self.rows + 1):
            source = self.label if self.rows == 1 else f"{self.label}#unread-{number}"
            yield Document(source, source, "", failure=failure)

    def _read(self, read_options: ReadOptions, patience: float) -> Iterator[Document]:
        path = storage_path(self.location, patience)
        entry = path.entry()
        if entry and entry.stamp != self.stamp and path.fingerprint(entry) != self.fingerprint:
            raise RunError(f"{self.label} changed while the job was running")
        with path.open() as stream:
            documents = read_documents(stream, self.label, read_options)
            if self.picked is not None:
                picked = set(self.picked)
                documents = (
                    document for index, document in enumerate(documents) if index in picked
                )
            yield from itertools.islice(documents, self.rows)


@dataclass(frozen=True)
class WorkUnit:
    """The documents of one part."""

    name: str
    documents: list[Document]


@dataclass(frozen=True)
class PlanSection:
    """One file of `plan/`."""

    number: int
    unit_rows: int
    files: list[PlannedFile]

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        files = [PlannedFile.from_json(file) for file in stored["files"]]
        return cls(stored["number"], stored["unit_rows"], files)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def rows(self) -> int:
        return sum(file.rows for file in self.files)

    def unfinished_files(self, done: Container[int]) -> Iterator[tuple[PlannedFile, int]]:
        """The files with a row outside the `done` units, each with the index of its first row."""
        start = 0
        for file in self.files:
            last_unit = (start + file.rows - 1) // self.unit_rows
            units = range(start // self.unit_rows, last_unit + 1)
            if file.rows and not all(unit in done for unit in units):
                yield file, start
            start += file.rows

    def units(
        self, read_options: ReadOptions, done: Container[int], patience: float
    ) -> Iterator[WorkUnit]:
        """Those that are not `done`. A file whose units are all done is not opened."""
        numbered = (
            (row // self.unit_rows, document)
            for file, start in self.unfinished_files(done)
            for row, document in enumerate(file.documents(read_options, patience), start)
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
