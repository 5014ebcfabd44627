"""Where an export goes: one file, or a folder of shards."""

import contextlib
import importlib
import itertools
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

from goodform.errors import InputError, StorageError
from goodform.pipelines.export.table import ColumnTypes, Notes, TableRow, Writer
from goodform.storage import storage_path
from goodform.storage.local import LocalPath
from goodform.storage.path import StoragePath

FORMATS = ("parquet", "jsonl", "csv", "xlsx")
# Readers of Parquet folders skip a name that begins with an underscore.
RECEIPT = "_goodform_export.json"

_SHARD_ROWS = 1_000_000
# Whoever writes one of these expects a file, and not a folder of Parquet.
_OTHER_ENDINGS = (".json", ".ndjson", ".tsv", ".txt", ".xls", ".ods", ".pq", ".gz", ".zip")
# Not a bare `part-00000`, which other programs write too.
_SHARD = re.compile(rf"goodform-part-[0-9]{{5,}}\.({'|'.join(FORMATS)})")


@dataclass(frozen=True)
class Destination:
    path: StoragePath
    format: str
    shard_rows: int | None
    """None for one file."""

    def write(self, columns: ColumnTypes, rows: Iterator[TableRow], notes: Notes) -> int:
        """Returns the number of files."""
        # Each format loads only its own library.
        writer: Writer = importlib.import_module(f"{__package__}.{self.format}_file").write
        if self.shard_rows is None:
            with self.path.writing() as file:
                writer(file, columns, rows, notes)
            return 1

        names: list[str] = []
        try:
            for shard in _shards(rows, self.shard_rows):
                name = f"goodform-part-{len(names):05}.{self.format}"
                with (self.path / name).writing() as file:
                    writer(file, columns, shard, notes)
                    # An earlier export is deleted only now, so most failures leave it as it was.
                    if not names:
                        self._clear()
                    names.append(name)
            (self.path / RECEIPT).write(json.dumps({"files": names}, indent=2).encode() + b"\n")
        except BaseException:
            # A reader would take the shards written so far for the whole export.
            with contextlib.suppress(StorageError):
                if names:
                    self._clear()
            raise
        return len(names)

    def _clear(self) -> None:
        shards = [entry.name for entry in self.path.entries() if _SHARD.fullmatch(entry.name)]
        for name in (RECEIPT, *shards):
            (self.path / name).delete()


def choose_destination(
    output: str, format_name: str | None, shard_rows: int | None, patience: float
) -> Destination:
    path = storage_path(output, patience)
    if format_name is not None and format_name not in FORMATS:
        raise InputError(f"--format is one of {', '.join(FORMATS)}, not '{format_name}'")
    if shard_rows is not None and shard_rows < 1:
        raise InputError("--shard-rows must be at least 1")
    ending = next((name for name in FORMATS if output.lower().endswith(f".{name}")), None)
    if ending is None:
        advice = f"name a folder, or a file ending in {', '.join(f'.{name}' for name in FORMATS)}"
        if path.entry():
            raise InputError(f"{path} is a file; {advice}")
        if output.lower().endswith(_OTHER_ENDINGS):
            raise InputError(f"{output} has the ending of another format; {advice}")
        return Destination(path, format_name or FORMATS[0], shard_rows or _SHARD_ROWS)
    if format_name not in (None, ending):
        raise InputError(f"--format {format_name} contradicts the ending of {output}")
    if shard_rows is not None:
        raise InputError(f"--shard-rows needs a folder, and {output} names one file")
    if isinstance(path, LocalPath) and path.on_disk.is_dir():
        raise InputError(f"{output} is a folder; end it with / to write shards into it")
    return Destination(path, ending, None)


def _shards(rows: Iterator[TableRow], size: int) -> Iterator[Iterator[TableRow]]:
    """At least one, so that an empty export has its columns."""
    yield itertools.islice(rows, size)
    for first in rows:
        yield itertools.chain([first], itertools.islice(rows, size - 1))
