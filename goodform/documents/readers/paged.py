"""A PDF or an image file as one text and its pages."""

from goodform.documents.page import Page
from goodform.documents.readers import isolation
from goodform.documents.readers.file_text import FileText
from goodform.documents.readers.limits import UnreadableError
from goodform.documents.readers.options import OcrOptions


def read_pdf(data: bytes, ocr: OcrOptions) -> FileText:
    text, pages = isolation.call(_read_in_child, data)
    has_scans = any(page.is_unread for page in pages)
    if has_scans and not any(page.words and not page.is_unread for page in pages):
        raise UnreadableError("scanned", "it is a scan with no text layer, which needs OCR first")
    return FileText(text, pages)


def read_image(data: bytes, ocr: OcrOptions) -> FileText:
    raise UnreadableError("scanned", "it is an image, which needs OCR first")


def _read_in_child(data: bytes) -> tuple[str, tuple[Page, ...]]:
    from goodform.documents.readers import pdf

    return pdf.read(data)
