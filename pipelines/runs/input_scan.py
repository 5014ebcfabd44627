"""Counts the documents in new input files, and chooses those that a job takes."""

import pickle
import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from goodform.documents.document import Failure
from goodform.documents.readers import ReadOptions, count_documents
from goodform.errors import (
    ColumnError,
    DiskFullError,
    FileError,
    InputError,
    OutageError,
    StorageError,
    one_line,
)
from goodform.pipelines.runs.inputs import InputFile
from goodform.pipelines.runs.planned_file import PlannedFile
from goodform.pipelines.runs.scratch import scratch_database, to_blob
from goodform.storage.read_ahead import read_ahead


@dataclass(frozen=True)
class DocumentSelection:
    """Which of the documents a job takes: the first few, a random sample, or all."""

    limit: int | None = None
    sample: int | None = None
    seed: int = 0

    @property
    def is_everything(self) -> bool:
        return not (self.limit or self.sample)


def scan_inputs(
    files: Iterable[InputFile],
    read_options: ReadOptions,
    selection: DocumentSelection,
    *,
    needs_any: bool = True,
) -> Iterator[PlannedFile]:
    """Counts every file before it yields the first, so a bad input leaves nothing behind."""

    def count(file: InputFile) -> PlannedFile:
        return _counted(file, read_options, selection.limit)

    with scratch_database() as scratch:
        scratch.execute("create table files (file blob)")
        total = readable = 0
        first_failure = None
        for file in read_ahead(count, files):
            if selection.limit:
                file = replace(file, rows=min(file.rows, selection.limit - total))
            scratch.execute("insert into files values (?)", [pickle.dumps(file)])
            total += file.rows
            if not file.failure:
                readable += file.rows
            elif not first_failure:
                first_failure = file.failure
            if total == selection.limit:
                break
        if needs_any and not readable:
            raise InputError(
                first_failure.message if first_failure else "there are no documents in the input"
            )
        counted = (pickle.loads(row) for (row,) in scratch.execute("select file from files"))
        if selection.sample:
            yield from _sampled(counted, total, selection)
        else:
            yield from counted


def without_repeats(files: Iterable[InputFile]) -> Iterator[InputFile]:
    """Each file once, however many inputs name it."""
    with scratch_database() as scratch:
        scratch.execute("create table seen (location blob primary key)")
        for file in files:
            location = to_blob(str(file.path))
            inserted = scratch.execute("insert or ignore into seen values (?)", [location])
            if inserted.rowcount:
                yield file


def _counted(file: InputFile, read_options: ReadOptions, most: int | None) -> PlannedFile:
    planned = PlannedFile(
        file.label, str(file.path), file.entry.stamp, "", rows=1, opens_archives=True
    )
    try:
        planned = replace(planned, fingerprint=file.path.fingerprint(file.entry))
        rows = count_documents(file.path.open, file.label, read_options, most)
        return replace(planned, rows=rows)
    except (OutageError, DiskFullError):
        raise
    except (FileError, StorageError) as cause:
        if isinstance(cause, ColumnError) and file.is_named:
            raise
        code = cause.code if isinstance(cause, FileError) else FileError.code
        return replace(planned, failure=Failure(code, one_line(cause)))


def _sampled(
    files: Iterable[PlannedFile], total: int, selection: DocumentSelection
) -> Iterator[PlannedFile]:
    size = min(selection.sample or total, total)
    chosen = sorted(random.Random(selection.seed).sample(range(total), size), reverse=True)
    start = 0
    for file in files:
        picked = []
        while chosen and chosen[-1] < start + file.rows:
            picked.append(chosen.pop() - start)
        start += file.rows
        if picked:
            yield replace(file, rows=len(picked), picked=picked)
