"""A PDF as one text and its pages."""

import itertools

from goodform.documents.document import Page
from goodform.documents.readers import isolation
from goodform.documents.readers.limits import UnreadableError

_PAGE_BREAK = "\n\n"


def _pdf_pages(data: bytes) -> list[tuple[str, bool]]:
    # Only the child process may load pdfium.
    from goodform.documents.readers import pdf

    return pdf.to_pages(data)


def read_pdf(data: bytes) -> tuple[str, tuple[Page, ...]]:
    pages = isolation.call(_pdf_pages, data)
    unread = tuple(number for number, (_, scanned) in enumerate(pages, 1) if scanned)
    if unread and all(scanned or not text for text, scanned in pages):
        raise UnreadableError("scanned", "it is a scan with no text layer, which needs OCR first")
    texts = [text for text, _ in pages]
    starts = itertools.accumulate((len(text) + len(_PAGE_BREAK) for text in texts[:-1]), initial=0)
    placed = (Page(start, scanned) for start, (_, scanned) in zip(starts, pages, strict=True))
    return _PAGE_BREAK.join(texts), tuple(placed)
