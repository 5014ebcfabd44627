"""Checks the input files, and plans them into work units that any process can read."""

import itertools
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from goodform.errors import InputError, RunError, one_line
from goodform.extraction.records import Document
from goodform.pipelines import jsonl
from goodform.pipelines.jsonl import Columns

_DEFAULT_ID_COLUMN = "id"


@dataclass(frozen=True)
class InputFile:
    number: int
    label: str
    """The path as the user wrote it."""
    path: Path
    stamp: tuple[int, int]


@dataclass(frozen=True)
class WorkUnit:
    """A run of rows in one file. It gives one part file, so doing it twice doubles nothing."""

    file: InputFile
    position: int
    first_line: int
    rows: int

    @property
    def name(self) -> str:
        return f"{self.file.number:05}-{self.first_line:010}"

    def read(self, columns: Columns) -> list[Document]:
        try:
            if _stamp(self.file.path) != self.file.stamp:
                raise RunError(f"{self.file.label} changed while the job was reading it")
            with jsonl.open_text(self.file.path) as text:
                text.seek(self.position)
                found = itertools.islice(jsonl.lines(text, self.first_line), self.rows)
                return [
                    jsonl.to_document(row, f"{self.file.label}:{n}", columns) for n, row in found
                ]
        except OSError as cause:
            raise RunError(f"can't read {self.file.label}: {cause.strerror}") from None


def find_inputs(locations: Sequence[str], columns: Columns) -> list[InputFile]:
    """Raises InputError for a file that can't give a single document."""
    files: dict[Path, InputFile] = {}
    empty = []
    for location in locations:
        path = local_path(location, "input")
        label = os.fsencode(location).decode(errors="backslashreplace")
        try:
            stamp = _stamp(path)
            if not path.is_file():
                raise InputError(f"the input {label} is not a file; name JSON Lines files")
            if path not in files:
                files[path] = InputFile(len(files), label, path, stamp)
                if not _has_rows(files[path], columns):
                    empty.append(label)
        except OSError as cause:
            raise InputError(f"can't read the input {label}: {cause.strerror}") from None
    if len(empty) == len(files):
        raise InputError(f"there are no documents in {', '.join(empty)}")
    return list(files.values())


def plan_units(files: Sequence[InputFile], rows: int, limit: int | None) -> Iterator[WorkUnit]:
    for file in files:
        with jsonl.open_text(file.path) as text:
            numbered = jsonl.lines(text)
            first_line = 1
            while limit != 0:
                position = text.tell()
                taken = [
                    number for number, _ in itertools.islice(numbered, min(rows, limit or rows))
                ]
                if not taken:
                    break
                yield WorkUnit(file, position, first_line, len(taken))
                first_line = taken[-1] + 1
                limit = limit and limit - len(taken)


def local_path(location: str, what: str) -> Path:
    if "://" in location:
        raise InputError(f"the {what} {location} is a URL, and only local paths are supported")
    # Unlike Path.expanduser, this leaves alone a name such as `~draft.jsonl`.
    return Path(os.path.expanduser(location)).resolve()  # noqa: PTH111


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _has_rows(file: InputFile, columns: Columns) -> bool:
    """Reads until the columns have been seen, which is nearly always the first line."""
    wanted = {columns.text: "--text-column"}
    if columns.id != _DEFAULT_ID_COLUMN:
        wanted[columns.id] = "--id-column"
    example, fault = None, None
    with jsonl.open_text(file.path) as text:
        for number, line in jsonl.lines(text):
            if number == 1 and line.startswith("[") and not line.endswith("]"):
                raise InputError(f"{file.label} is a JSON array; write one object on each line")
            try:
                row = jsonl.parse_row(line)
            except ValueError as cause:
                fault = fault or f"line {number} can't be read: {one_line(cause)}"
                continue
            example = example or row
            wanted = {c: flag for c, flag in wanted.items() if jsonl.column_in(row, c) is None}
            if not wanted:
                return True
    if example is not None:
        column, flag = next(iter(wanted.items()))
        texts = [key for key, value in example.items() if isinstance(value, str)]
        longest = max(texts, key=lambda key: len(example[key]), default=None)
        guess = longest if column == columns.text and longest else "NAME"
        names = ", ".join(map(repr, list(example)[:12])) or "none"
        raise InputError(
            f"{file.label} has no '{column}' column (it has {names}); try {flag} {guess}"
        )
    if fault:
        raise InputError(f"{file.label} is not JSON Lines: {fault}")
    return False
