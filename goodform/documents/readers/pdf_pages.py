"""A PDF as one text and its pages. pdfium is only ever loaded in a child process."""

from goodform.documents.page import Page
from goodform.documents.readers import isolation
from goodform.documents.readers.limits import UnreadableError


def read_pdf(data: bytes) -> tuple[str, tuple[Page, ...]]:
    text, pages = isolation.call(_read_in_child, data)
    has_scans = any(page.is_unread for page in pages)
    if has_scans and not any(page.words and not page.is_unread for page in pages):
        raise UnreadableError("scanned", "it is a scan with no text layer, which needs OCR first")
    return text, pages


def _read_in_child(data: bytes) -> tuple[str, tuple[Page, ...]]:
    from goodform.documents.readers import pdf

    return pdf.read(data)
