"""Reads and draws the pages of a PDF with pdfium. Import it only in a parser's child process."""

import io
from typing import Any

import pypdfium2 as pdfium  # type: ignore[import-untyped, unused-ignore]
import pypdfium2.raw as raw  # type: ignore[import-untyped, unused-ignore]

from goodform.documents.layout import in_reading_order
from goodform.documents.page import Page, Word, Words
from goodform.documents.readers import limits
from goodform.documents.readers.limits import UnreadableError
from goodform.documents.readers.pdf_text import PageFrame, read_words
from goodform.wording import counted

_PAGE_BREAK = "\n\n"
# A scanner's stamp or a page number is not a text layer.
_STAMP_CHARACTERS = 80
# A page with no text and more shapes than this has its letters drawn as outlines.
_OUTLINED_LETTERS = 100


def read(data: bytes) -> tuple[str, tuple[Page, ...]]:
    texts, pages = [], []
    start = 0
    with _open(data) as document:
        if (count := len(document)) > limits.PAGES:
            reason = f"it has {count:,} pages, and the limit is {limits.PAGES:,}"
            raise UnreadableError("too_large", reason)
        for index in range(count):
            text, page = _read_page(document, index, start)
            texts.append(text)
            pages.append(page)
            start += len(text) + len(_PAGE_BREAK)
    return _PAGE_BREAK.join(texts), tuple(pages)


def render(data: bytes, number: int, longest_edge: int) -> bytes:
    with _open(data) as document:
        if not 1 <= number <= len(document):
            raise UnreadableError("no_such_page", f"it has {counted(len(document), 'page')}")
        page = document[number - 1]
        image = page.render(scale=longest_edge / max(page.get_size())).to_pil()
        png = io.BytesIO()
        image.save(png, "PNG")
    return png.getvalue()


def _open(data: bytes) -> Any:
    try:
        document = pdfium.PdfDocument(data)
    except pdfium.PdfiumError as cause:
        if cause.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise UnreadableError("encrypted", "it is protected by a password") from None
        raise
    document.init_forms()
    return document


def _read_page(document: Any, index: int, start: int) -> tuple[str, Page]:
    """`start` is where the page's text will begin in the document's."""
    page = document[index]
    # Flattening may change the page's size, so it is measured first.
    size = page.get_size()
    left, bottom, right, top = page.get_bbox()
    frame = PageFrame(left, bottom, right, top, page.get_rotation())
    if raw.FPDFPage_GetAnnotCount(page):
        # What was typed into a form is not on the page until the page is flattened.
        raw.FPDFPage_Flatten(page, raw.FLAT_NORMALDISPLAY)
        page.close()
        page = document[index]
    text, words = _page_text(page, frame, start)
    is_scan = _is_scan(page, text)
    page.close()
    return text, Page(start, is_scan, size, words)


def _page_text(page: Any, frame: PageFrame, start: int) -> tuple[str, Words]:
    runs, slanted = read_words(page.get_textpage(), frame)
    ordered = list(in_reading_order(runs))
    # Slanted text, such as a watermark, goes on a last line.
    ordered += ((" " if number else "\n", word) for number, word in enumerate(slanted))
    text = io.StringIO()
    words: list[Word] = []
    for separator, word in ordered:
        if words:
            text.write(separator)
        word_start = start + text.tell()
        text.write(word.text)
        words.append(Word(word_start, word_start + len(word.text), word.box))
    return text.getvalue(), Words(words)


def _is_scan(page: Any, text: str) -> bool:
    if len(text) > _STAMP_CHARACTERS:
        # A font that doesn't say which letters it draws is no better than a picture.
        return 2 * text.count("\ufffd") > len(text)
    objects = list(page.get_objects())
    images = [item for item in objects if item.type == raw.FPDF_PAGEOBJ_IMAGE]
    if not text:
        return bool(images) or len(objects) > _OUTLINED_LETTERS
    width, height = page.get_size()
    return bool(sum(map(_area, images)) > 0.5 * width * height)


def _area(item: Any) -> float:
    """An image is a unit square, scaled by its own matrix and those of the forms around it."""
    area = 1.0
    while item is not None:
        matrix = item.get_matrix()
        area *= abs(matrix.a * matrix.d - matrix.b * matrix.c)
        item = item.container
    return area
