"""Draws a page of a record's document again, from the file that it was read from."""

from goodform import text_caches
from goodform.documents import readers
from goodform.documents.readers import ReadOptions
from goodform.documents.readers.page_images import render_page
from goodform.errors import FileError
from goodform.records.run_folder import RunFolder
from goodform.review.originals import Original, find_original
from goodform.review.refusal import RefusalError
from goodform.review.store.repository import RecordRepository
from goodform.wording import counted

_EDGE_PIXELS = 1600
_FILES_KEPT = 4


def page_image(
    repository: RecordRepository, folder: RunFolder | None, number: int, page: int, scale: int = 1
) -> bytes:
    """A PNG that the record's boxes fit. Pages count from 1. This blocks for a while."""
    stored = repository.read(number)
    document = stored.reviewed.record.document
    if not document.pages:
        raise RefusalError("not_found", f"{document.source} has no pages")
    if not 1 <= page <= len(document.pages):
        pages = counted(len(document.pages), "page")
        raise RefusalError("not_found", f"there is no page {page}: {document.source} has {pages}")
    original = find_original(repository, folder, stored)
    if original is None:
        raise RefusalError("not_found", f"the file of {document.source} is not known")
    # A source holds the names of attachments, which were decoded by the run's encoding.
    terms = folder.required_manifest().get("terms", {}) if folder else {}
    try:
        with original.file:
            source = document.source if folder else None
            content = _paged_file(original, source, terms.get("--encoding"))
        return render_page(content, page, _EDGE_PIXELS * scale)
    except FileError as cause:
        raise RefusalError("unreadable_file", str(cause)) from None


@text_caches.cached(_FILES_KEPT)
def _paged_file(original: Original, source: str | None, encoding: str | None) -> bytes:
    """The PDF or image itself, which may be gzipped, attached to an email or in an archive.

    It is kept, so that a long file is not fetched from S3 again for each page.
    """
    options = ReadOptions(encoding=encoding)
    if source is None:
        # An upload holds one document, and its record's source does not say where.
        only = next(readers.find_documents(original.file, original.label, options), None)
        source = only if isinstance(only, str) else original.label
        original.file.seek(0)
    return readers.file_of(original.file, original.label, source, options)[1]
