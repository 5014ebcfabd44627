"""What a run has planned and what it has done, read from its folder."""

import bisect
import pickle
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from goodform.errors import InputError
from goodform.pipelines.runs.input_scan import key_of, scratch_database
from goodform.pipelines.runs.inputs import InputFile
from goodform.pipelines.runs.plan import (
    PlannedFile,
    PlanSection,
    part_name,
    section_and_unit,
    section_name,
)
from goodform.records.run_folder import RunFolder, in_order, parse_any_record
from goodform.storage import storage_path

_SECTION_FILES = 1000
_SECTION_ROWS = 20_000


@dataclass
class NumberRanges:
    """Whole numbers, added in rising order and kept as runs."""

    edges: list[int] = field(default_factory=list)

    def add(self, number: int) -> None:
        if self.edges and self.edges[-1] == number:
            self.edges[-1] += 1
        else:
            self.edges += [number, number + 1]

    def __contains__(self, number: object) -> bool:
        return isinstance(number, int) and bisect.bisect_right(self.edges, number) % 2 == 1


@dataclass
class Backlog:
    documents: int = 0
    """In the whole plan."""
    left: int = 0
    units: int = 0
    sections: dict[int, NumberRanges] = field(default_factory=dict)
    """Those with work left, each with its finished units."""


@dataclass(frozen=True)
class RunState:
    folder: RunFolder

    def section(self, number: int) -> PlanSection:
        return PlanSection.from_json(self.folder.read_json(f"plan/{section_name(number)}.json"))

    def sections(self) -> Iterator[PlanSection]:
        return in_order(self.section, map(int, self.folder.names_in("plan")))

    def add(self, files: Iterable[PlannedFile], unit_rows: int) -> None:
        """An unreadable file gets a chunk of its own, so that it can be planned again."""
        number = max(map(int, self.folder.names_in("plan")), default=-1)
        for group in _grouped(files):
            number += 1
            self._store(PlanSection(number, unit_rows, group))

    def forget(self) -> None:
        """For a run without records."""
        for folder in ("open", "plan"):
            for name in self.folder.names_in(folder):
                (self.folder.path / f"{folder}/{name}.json").delete()

    def new_among(self, files: Iterable[InputFile], *, retry_failed: bool) -> Iterator[InputFile]:
        """Raises InputError for a file that has changed. One that has only moved is followed.

        With `retry_failed`, a file that could not be read counts as new.
        """
        with scratch_database() as scratch:
            scratch.execute("create table old (location primary key, label unique, chunk, file)")
            scratch.execute("create table moved (label primary key, chunk, location)")
            scratch.executemany(
                "insert into old values (?, ?, ?, ?)",
                (
                    (key_of(file.location), file.label, section.number, pickle.dumps(file))
                    for section in self.sections()
                    for file in section.files
                ),
            )
            unreadable = []
            for file in files:
                query = "select chunk, file from old where location = ? or label = ?"
                if not (
                    found := scratch.execute(query, [key_of(str(file.path)), file.label]).fetchone()
                ):
                    yield file
                elif (old := pickle.loads(found[1])).failure and retry_failed:
                    unreadable.append(found[0])
                    yield file
                elif _has_moved(old, file):
                    move = old.label, found[0], key_of(str(file.path))
                    scratch.execute("insert or replace into moved values (?, ?, ?)", move)
            for number in unreadable:
                # In this order, a crash between two only has the record written again.
                self.folder.part(part_name(number, 0)).delete()
                (self.folder.path / f"open/{part_name(number, 0)}.json").delete()
                (self.folder.path / f"plan/{section_name(number)}.json").delete()
            for (number,) in scratch.execute("select distinct chunk from moved").fetchall():
                moves = scratch.execute(
                    "select label, location from moved where chunk = ?", [number]
                )
                self._relocate(
                    number, {label: at.decode(errors="surrogatepass") for label, at in moves}
                )

    def _relocate(self, number: int, locations: dict[str, str]) -> None:
        section = self.section(number)
        files = [replace(f, location=locations.get(f.label, f.location)) for f in section.files]
        self._store(replace(section, files=files))

    def _store(self, section: PlanSection) -> None:
        self.folder.write_json(f"plan/{section_name(section.number)}.json", section.to_json())

    def backlog(self, *, retry_failed: bool = False) -> Backlog:
        unfinished = set(self.folder.names_in("open"))
        done: dict[int, NumberRanges] = defaultdict(NumberRanges)
        names = self.folder.names_in("records")
        if retry_failed:
            parts = self.folder.parts(parse_any_record)
            names = (name for name, rows in parts if all(r.status != "failed" for r in rows))
        for section_number, unit in (section_and_unit(n) for n in names if n not in unfinished):
            done[section_number].add(unit)
        backlog = Backlog()
        for section in self.sections():
            rows, size = section.rows, section.unit_rows
            backlog.documents += rows
            for start in range(0, rows, size):
                if start // size not in done[section.number]:
                    backlog.left += min(size, rows - start)
                    backlog.units += 1
                    backlog.sections[section.number] = done[section.number]
        return backlog

    def check_present(self, backlog: Backlog) -> None:
        """A file whose rows are all done may go, but one with rows left may not."""
        spans = (
            (file, units, done)
            for number, done in backlog.sections.items()
            for file, _, units in self.section(number).spans()
        )
        needed = (f for f, units, done in spans if not (f.failure or all(u in done for u in units)))
        for file, entry in in_order(lambda f: (f, storage_path(f.location).entry()), needed):
            if not entry:
                raise InputError(
                    f"{file.label} is gone, and this run has rows of it left to do; put it back, "
                    "or choose another --output"
                )


def _has_moved(old: PlannedFile, new: InputFile) -> bool:
    """Raises InputError if it has changed."""
    moved = old.location != str(new.path)
    is_untouched = not moved and new.entry.stamp == old.stamp
    if not (is_untouched or new.path.fingerprint(new.entry) == old.fingerprint):
        way = "put the old file back and give new rows a new file, or choose another --output"
        way = "add --retry-failed to read it again" if old.failure else way
        raise InputError(f"{new.label} has changed since this run began; {way}")
    return moved


def _grouped(files: Iterable[PlannedFile]) -> Iterator[list[PlannedFile]]:
    group: list[PlannedFile] = []
    rows = 0
    for file in files:
        if group and (
            file.failure
            or group[0].failure
            or len(group) == _SECTION_FILES
            or rows >= _SECTION_ROWS
        ):
            yield group
            group, rows = [], 0
        group.append(file)
        rows += file.rows
    if group:
        yield group
