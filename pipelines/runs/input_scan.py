"""Counts the documents in new input files, and chooses those that a job takes."""

import contextlib
import pickle
import random
import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from goodform.documents.document import Failure
from goodform.documents.readers import ReadOptions, count_documents
from goodform.errors import ColumnError, FileError, InputError, OutageError, StorageError, one_line
from goodform.pipelines.runs.inputs import InputFile
from goodform.pipelines.runs.plan import PlannedFile
from goodform.records.run_folder import in_order


@dataclass(frozen=True)
class Selection:
    limit: int | None = None
    sample: int | None = None
    seed: int = 0

    @property
    def is_everything(self) -> bool:
        return not (self.limit or self.sample)


def scratch_database() -> contextlib.closing[sqlite3.Connection]:
    """On disk and gone when closed, for what grows with a run and so can't stay in memory."""
    return contextlib.closing(sqlite3.connect(""))


def scan_inputs(
    files: Iterable[InputFile],
    read_options: ReadOptions,
    selection: Selection,
    *,
    needs_any: bool = True,
) -> Iterator[PlannedFile]:
    """Counts every file before it yields the first, so a bad input leaves nothing behind."""
    with scratch_database() as scratch:
        scratch.execute("create table files (file blob)")
        total, readable, first_failure = 0, 0, None
        for file in in_order(lambda f: _counted(f, read_options, selection.limit), files):
            if selection.limit:
                file = replace(file, rows=min(file.rows, selection.limit - total))
            scratch.execute("insert into files values (?)", [pickle.dumps(file)])
            total += file.rows
            readable += 0 if file.failure else file.rows
            first_failure = first_failure or file.failure
            if total == selection.limit:
                break
        if needs_any and not readable:
            raise InputError(
                first_failure.message if first_failure else "there are no documents in the input"
            )
        counted = (pickle.loads(row) for (row,) in scratch.execute("select file from files"))
        yield from _sampled(counted, total, selection) if selection.sample else counted


def unseen(files: Iterable[InputFile]) -> Iterator[InputFile]:
    """Each file once, however many inputs name it."""
    with scratch_database() as scratch:
        scratch.execute("create table seen (location blob primary key)")
        for file in files:
            if scratch.execute(
                "insert or ignore into seen values (?)", [key_of(str(file.path))]
            ).rowcount:
                yield file


def key_of(text: str) -> bytes:
    """A file's name need not be UTF-8, which SQLite asks of text."""
    return text.encode(errors="surrogatepass")


def _counted(file: InputFile, read_options: ReadOptions, most: int | None) -> PlannedFile:
    planned = PlannedFile(file.label, str(file.path), file.entry.stamp, "", rows=1)
    try:
        planned = replace(planned, fingerprint=file.path.fingerprint(file.entry))
        return replace(
            planned, rows=count_documents(file.path.open, file.label, read_options, most)
        )
    except (FileError, StorageError) as cause:
        if isinstance(cause, OutageError) or (isinstance(cause, ColumnError) and file.named):
            raise
        code = cause.code if isinstance(cause, FileError) else FileError.code
        return replace(planned, failure=Failure(code, one_line(cause)))


def _sampled(
    files: Iterable[PlannedFile], total: int, selection: Selection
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
