"""The plan of a run: which rows of which files go into which part.

The plan lists files in sections. A section's documents are cut into work units of equal size. Each
unit gives one part, named by the numbers of its section and unit, so the names of the parts tell a
resumed job what is done.
"""

import itertools
from collections.abc import Container, Iterator
from dataclasses import asdict, dataclass
from typing import Any, Self

from goodform.documents.document import Document
from goodform.documents.readers import ReadOptions
from goodform.errors import RunError
from goodform.pipelines.runs.planned_file import DocumentReference, PlannedFile


@dataclass(frozen=True)
class WorkUnit:
    """The documents of one part."""

    name: str
    documents: list[Document]
    may_have_ocr: bool = False
    """Whether the run folder may hold what OCR read of them."""


@dataclass(frozen=True)
class FoundUnit:
    """A work unit before its files have been read."""

    name: str
    documents: list[Document | DocumentReference]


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
    ) -> Iterator[WorkUnit | FoundUnit]:
        """Those that are not `done`. A file whose units are all done is not opened."""
        numbered = (
            (row // self.unit_rows, document)
            for file, start in self.unfinished_files(done)
            for row, document in enumerate(file.find(read_options, patience), start)
        )
        for unit, pairs in itertools.groupby(numbered, key=lambda pair: pair[0]):
            if unit not in done:
                yield _unit(part_name(self.number, unit), [document for _, document in pairs])


def _unit(name: str, found: list[Document | DocumentReference]) -> WorkUnit | FoundUnit:
    documents = [each for each in found if isinstance(each, Document)]
    return WorkUnit(name, documents) if len(documents) == len(found) else FoundUnit(name, found)


def section_name(number: int) -> str:
    return f"{number:07}"


def part_name(section: int, unit: int) -> str:
    return f"{section_name(section)}-{unit:09}"


def section_and_unit(part: str) -> tuple[int, int]:
    section, _, unit = part.partition("-")
    if not (section.isdecimal() and unit.isdecimal()):
        raise RunError(f"the run holds a part named {part}, which goodform did not write")
    return int(section), int(unit)
