"""Finds the file that a record was read from."""

import io
from dataclasses import dataclass, field
from typing import BinaryIO

import sqlalchemy as sa

from goodform.errors import StorageError, one_line
from goodform.records.run_folder import Json, RunFolder
from goodform.review.refusal import RefusalError
from goodform.review.store.repository import RecordRepository, StoredRecord
from goodform.review.store.tables import originals
from goodform.storage import storage_path


@dataclass(frozen=True)
class Original:
    """An input file or an upload, which the caller must close."""

    name: str
    label: str
    """What the readers knew it by."""
    stamp: str
    """The same for two originals only if their content is."""
    file: BinaryIO = field(compare=False)


def original_of(
    repository: RecordRepository, folder: RunFolder | None, number: int
) -> tuple[str, BinaryIO]:
    """The file's name and content. Where there was no file, the document's text stands in."""
    stored = repository.read(number)
    if original := find_original(repository, folder, stored):
        return original.name, original.file
    text = stored.reviewed.record.document.text
    return "document.txt", io.BytesIO(text.encode(errors="replace"))


def find_original(
    repository: RecordRepository, folder: RunFolder | None, stored: StoredRecord
) -> Original | None:
    """None if there was no file. Raises RefusalError for one that is gone or has changed."""
    query = sa.select(originals.c.name, originals.c.content)
    with repository.database.reading() as connection:
        upload = connection.execute(query.where(originals.c.record_id == stored.id)).first()
    if upload:
        stamp = f"{repository.database.id}/{stored.id}"
        return Original(upload.name, upload.name, stamp, io.BytesIO(upload.content))
    if folder and (file := planned_file(folder, stored.part, stored.reviewed.record.source)):
        return _open_unchanged(file)
    return None


def planned_file(folder: RunFolder, part: str, source: str) -> Json | None:
    """The file in the run's plan whose label is the longest that the source starts with."""
    section = part.partition("-")[0]
    plan = folder.read_json(f"plan/{section}.json")
    if not plan:
        return None
    matching: list[Json] = [
        file
        for file in plan["files"]
        if source == file["label"] or source.startswith((f"{file['label']}:", f"{file['label']}#"))
    ]
    return max(matching, key=lambda file: len(file["label"]), default=None)


def is_unchanged(file: Json) -> bool:
    """Whether a file of a run's plan is still where it was, with the same content."""
    try:
        _open_unchanged(file).file.close()
    except RefusalError:
        return False
    return True


def _open_unchanged(file: Json) -> Original:
    path = storage_path(file["location"])
    try:
        if not (entry := path.entry()):
            raise RefusalError("not_found", f"{file['label']} is no longer at {path}")
        if entry.stamp != file["stamp"] and not path.has_content(entry, file["fingerprint"]):
            raise RefusalError("stale", f"{file['label']} has changed since it was read")
        return Original(entry.name, file["label"], f"{path} {entry.stamp}", path.open())
    except StorageError as cause:
        raise RefusalError("not_found", one_line(cause)) from None
