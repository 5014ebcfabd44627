"""Finds the file that a record was read from."""

import io
from typing import BinaryIO

import sqlalchemy as sa

from goodform.errors import StorageError, one_line
from goodform.records.run_folder import RunFolder
from goodform.review.refusal import RefusalError
from goodform.review.store.repository import RecordRepository
from goodform.review.store.tables import originals
from goodform.storage import storage_path


def original_of(
    repository: RecordRepository, folder: RunFolder | None, number: int
) -> tuple[str, BinaryIO]:
    """Its name and content. Where there was no file, that is the document's text."""
    with repository.database.reading() as connection:
        stored = repository.one(connection, number)
        query = sa.select(originals.c.name, originals.c.content)
        upload = connection.execute(query.where(originals.c.record_id == number)).first()
    if upload:
        return upload.name, io.BytesIO(upload.content)
    record = stored.reviewed.record
    plan = folder and folder.read_json(f"plan/{stored.part.partition('-')[0]}.json")
    holding = [
        file
        for file in (plan["files"] if plan else ())
        if f"{record.source}:".startswith((f"{file['label']}:", f"{file['label']}#"))
    ]
    if not holding:
        return "document.txt", io.BytesIO(record.document.text.encode(errors="replace"))
    file = max(holding, key=lambda each: len(each["label"]))
    place = storage_path(file["location"])
    try:
        if not (entry := place.entry()):
            raise RefusalError("not_found", f"{file['label']} is no longer at {place}")
        if entry.stamp != file["stamp"] and place.fingerprint(entry) != file["fingerprint"]:
            raise RefusalError("stale", f"{file['label']} has changed since it was read")
        return entry.name, place.open()
    except StorageError as cause:
        raise RefusalError("not_found", one_line(cause)) from None
