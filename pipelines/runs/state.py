"""What a run has planned and what it has done, read from its folder."""

import pickle
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, replace

from goodform.errors import InputError
from goodform.pipelines.runs.backlog import Backlog, NumberRanges
from goodform.pipelines.runs.inputs import InputFile
from goodform.pipelines.runs.plan import (
    PlanSection,
    part_name,
    section_and_unit,
    section_name,
)
from goodform.pipelines.runs.planned_file import PlannedFile
from goodform.pipelines.runs.scratch import from_blob, scratch_database, to_blob
from goodform.records.record import FORGOTTEN
from goodform.records.run_folder import RunFolder, parse_any_record
from goodform.storage import storage_path
from goodform.storage.read_ahead import read_ahead

_SECTION_FILES = 1000
_SECTION_ROWS = 20_000


@dataclass(frozen=True)
class RunState:
    folder: RunFolder

    def section(self, number: int) -> PlanSection:
        return PlanSection.from_json(self.folder.read_json(_plan_file(number)))

    def sections(self) -> Iterator[PlanSection]:
        return read_ahead(self.section, map(int, self.folder.names_in("plan")))

    def add(self, files: Iterable[PlannedFile], unit_rows: int) -> None:
        """Appends these files to the plan."""
        last = max(map(int, self.folder.names_in("plan")), default=-1)
        for number, group in enumerate(_grouped(files), last + 1):
            self._store(PlanSection(number, unit_rows, group))

    def forget(self) -> None:
        """Deletes the plan of a run that has no records."""
        for folder in ("open", "plan"):
            for name in self.folder.names_in(folder):
                (self.folder.path / f"{folder}/{name}.json").delete()

    def forget_failures(self, part: str, sources: Container[str]) -> None:
        """Why a file could not be read may quote it. Such a file is then never read again."""
        number, _ = section_and_unit(part)
        if not (self.folder.path / _plan_file(number)).entry():
            return
        section = self.section(number)
        files = [
            replace(file, failure=FORGOTTEN) if file.failure and file.label in sources else file
            for file in section.files
        ]
        if files != section.files:
            self._store(replace(section, files=files))

    def new_among(self, files: Iterable[InputFile], *, retry_failed: bool) -> Iterator[InputFile]:
        """The files that the plan lacks. With `retry_failed`, also those that could not be read.

        Raises InputError for a file that has changed. One that has only moved is followed.
        """
        with scratch_database() as scratch:
            scratch.execute("create table old (location primary key, label unique, section, file)")
            scratch.execute("create table moved (label primary key, section, location)")
            scratch.executemany(
                "insert into old values (?, ?, ?, ?)",
                (
                    (to_blob(file.location), file.label, section.number, pickle.dumps(file))
                    for section in self.sections()
                    for file in section.files
                ),
            )
            unreadable = []
            for file in files:
                location = to_blob(str(file.path))
                query = "select section, file from old where location = ? or label = ?"
                found = scratch.execute(query, [location, file.label]).fetchone()
                if not found:
                    yield file
                    continue
                number, old = found[0], pickle.loads(found[1])
                if old.failure == FORGOTTEN:
                    continue
                if old.failure and retry_failed:
                    unreadable.append(number)
                    yield file
                elif _has_moved(old, file):
                    move = old.label, number, location
                    scratch.execute("insert or replace into moved values (?, ?, ?)", move)
            for number in unreadable:
                self._drop_unreadable(number)
            for (number,) in scratch.execute("select distinct section from moved").fetchall():
                query = "select label, location from moved where section = ?"
                moves = scratch.execute(query, [number])
                self._relocate(number, {label: from_blob(blob) for label, blob in moves})

    def backlog(self, *, retry_failed: bool = False) -> Backlog:
        done = self._finished_units(retry_failed=retry_failed)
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
        """A file whose rows are all done may be deleted, but one with rows left may not."""

        def look_up(file: PlannedFile) -> tuple[PlannedFile, bool]:
            return file, bool(storage_path(file.location).entry())

        for file, is_present in read_ahead(look_up, self.files_to_read(backlog)):
            if not is_present:
                raise InputError(
                    f"{file.label} is gone, and this run has rows of it left to do; put it back, "
                    "or choose another --output"
                )

    def files_to_read(self, backlog: Backlog) -> Iterator[PlannedFile]:
        for number, done in backlog.sections.items():
            for file, _ in self.section(number).unfinished_files(done):
                if not file.failure:
                    yield file

    def _finished_units(self, *, retry_failed: bool) -> dict[int, NumberRanges]:
        """By the number of their section."""
        unfinished = set(self.folder.names_in("open"))
        names = self._parts_without_failures() if retry_failed else self.folder.names_in("records")
        done: dict[int, NumberRanges] = defaultdict(NumberRanges)
        for name in names:
            if name not in unfinished:
                section, unit = section_and_unit(name)
                done[section].add(unit)
        return done

    def _parts_without_failures(self) -> Iterator[str]:
        for name, records in self.folder.parts(parse_any_record):
            if all(record.status != "failed" for record in records):
                yield name

    def _drop_unreadable(self, number: int) -> None:
        """Removes the section of a file that could not be read, with its one record."""
        part = part_name(number, 0)
        # The plan goes last, so that a crash in between only has the record written again.
        self.folder.part(part).delete()
        (self.folder.path / f"open/{part}.json").delete()
        (self.folder.path / _plan_file(number)).delete()

    def _relocate(self, number: int, locations: dict[str, str]) -> None:
        section = self.section(number)
        files = [
            replace(file, location=locations.get(file.label, file.location))
            for file in section.files
        ]
        self._store(replace(section, files=files))

    def _store(self, section: PlanSection) -> None:
        self.folder.write_json(_plan_file(section.number), section.to_json())


def _plan_file(number: int) -> str:
    return f"plan/{section_name(number)}.json"


def _has_moved(old: PlannedFile, new: InputFile) -> bool:
    """Raises InputError if it has changed."""
    moved = old.location != str(new.path)
    is_untouched = not moved and new.entry.stamp == old.stamp
    if is_untouched or new.path.has_content(new.entry, old.fingerprint):
        return moved
    if old.failure:
        advice = "add --retry-failed to read it again"
    else:
        advice = "put the old file back and give new rows a new file, or choose another --output"
    raise InputError(f"{new.label} has changed since this run began; {advice}")


def _grouped(files: Iterable[PlannedFile]) -> Iterator[list[PlannedFile]]:
    """The files of each section. An unreadable file is alone, so that it can be planned again."""
    group: list[PlannedFile] = []
    rows = 0
    for file in files:
        is_full = len(group) == _SECTION_FILES or rows >= _SECTION_ROWS
        if group and (is_full or file.failure or group[0].failure):
            yield group
            group = []
            rows = 0
        group.append(file)
        rows += file.rows
    if group:
        yield group
