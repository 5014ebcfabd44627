"""Finds the files that a job's inputs name: files, folders and globs, local or in S3."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from goodform.documents.readers.archive import CLUTTER
from goodform.errors import InputError, OutageError, StorageError
from goodform.storage import storage_path
from goodform.storage.path import FileEntry, StoragePath

_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


@dataclass(frozen=True)
class InputFile:
    label: str
    """Its path as the user would write it."""
    path: StoragePath
    entry: FileEntry
    is_named: bool
    """Whether the user named this very file."""


def find_inputs(
    locations: Sequence[str], output: StoragePath | None = None, patience: float = 0
) -> Iterator[InputFile]:
    """Raises InputError for a location that names nothing. A file may come more than once.

    Files inside `output` are left out. `patience` is how many seconds to wait out an outage.
    """
    output_prefix = f"{str(output).rstrip('/')}/"
    for location in locations:
        found = False
        try:
            for file in _files(location, patience):
                if not (output and str(file.path).startswith(output_prefix)):
                    found = True
                    yield file
        except OutageError:
            raise
        except StorageError as cause:
            raise InputError(str(cause)) from None
        if not found:
            raise InputError(
                f"can't read the input {_shown(location)}: No such file, or no files in it"
            )


def _files(location: str, patience: float) -> Iterator[InputFile]:
    # The first calls do not wait out an outage, so that a wrong address is reported at once.
    if entry := storage_path(location).entry():
        yield InputFile(_shown(location), storage_path(location, patience), entry, is_named=True)
        return
    next(storage_path(location).entries(), None)
    # A folder's name may hold a bracket, so it is a glob only if it names nothing.
    is_folder = False
    for file in _below(location, None, patience):
        is_folder = True
        yield file
    if not is_folder and glob.has_magic(location):
        steps = location.split("/")
        fixed = next(index for index, step in enumerate(steps) if glob.has_magic(step))
        folder = "".join(f"{step}/" for step in steps[:fixed])
        yield from _below(folder, _matcher("/".join(steps[fixed:])), patience)


def _below(folder: str, wanted: re.Pattern[str] | None, patience: float) -> Iterator[InputFile]:
    path = storage_path(folder or ".", patience)
    prefix = folder if folder.endswith("/") or not folder else f"{folder}/"
    for entry in path.entries():
        if not CLUTTER.search(entry.name) and (not wanted or wanted.fullmatch(entry.name)):
            yield InputFile(_shown(prefix + entry.name), path / entry.name, entry, is_named=False)


def _matcher(pattern: str) -> re.Pattern[str]:
    """As in a shell, a folder that matches stands for all that is in it."""

    def translated(found: re.Match[str]) -> str:
        if found[1]:
            inside = re.escape(found[1].removeprefix("!")).replace("\\-", "-")
            return f"[^{inside}]" if found[1].startswith("!") else f"[{inside}]"
        return _WILDCARDS.get(found[0]) or re.escape(found[0])

    source = re.sub(r"\*\*/?|\[(!?[^\]!][^\]]*)\]|.", translated, pattern.rstrip("/"))
    try:
        return re.compile(f"{source}(?:/.*)?", re.DOTALL)
    except re.error as cause:
        raise InputError(f"the glob {pattern} can't be read: {cause.msg}") from None


def _shown(location: str) -> str:
    return os.fsencode(location).decode(errors="backslashreplace")
