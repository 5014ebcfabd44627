"""Reads and draws the pages of a PDF with pdfium. Import it only in a parser's child process."""

import hashlib
import math
import pickle
from dataclasses import replace
from pathlib import Path
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as raw
from PIL import Image

from goodform.documents.ocr.lines import ImageText, TextAxes
from goodform.documents.page_text import PageText, TextBlock, write_page, write_scan
from goodform.documents.readers import limits, pdf_pictures, picture_limits
from goodform.documents.readers.limits import UnreadableError
from goodform.documents.readers.pdf_legibility import is_nonsense
from goodform.documents.readers.pdf_pictures import PageDrawing
from goodform.documents.readers.pdf_text import PageFrame, read_words, text_angle
from goodform.documents.readers.waiting_page import Picture, WaitingPage
from goodform.settings import OcrMode
from goodform.wording import counted

# A smaller picture is known by its pixels, so that a logo is read once for all pages and files.
_MOST_LOGO_PIXELS = 500_000


def read(data: bytes, mode: OcrMode) -> list[PageText | WaitingPage]:
    """Every page's text layer. Unless `mode` is never, a page that needs OCR waits for it."""
    with _open(data) as document:
        if (count := len(document)) > limits.PAGES:
            reason = f"it has {count:,} pages, and the limit is {limits.PAGES:,}"
            raise UnreadableError("too_large", reason)
        digest = hashlib.sha256(data).hexdigest()
        return [_read_page(document, index, mode, digest) for index in range(count)]


def recognise(path: Path, index: int, picture: Picture) -> ImageText:
    from goodform.documents.ocr import recognition

    with _open(path) as document:
        image = pdf_pictures.draw(document[index], picture).to_pil().convert("RGB")
    return recognition.recognise(image)


def render(data: bytes, number: int, longest_edge: int) -> Image.Image:
    with _open(data) as document:
        if not 1 <= number <= len(document):
            raise UnreadableError("no_such_page", f"it has {counted(len(document), 'page')}")
        page = document[number - 1]
        image: Image.Image = page.render(scale=longest_edge / max(page.get_size())).to_pil()
    return image


def _open(file: bytes | Path) -> Any:
    try:
        document = pdfium.PdfDocument(file)
    except pdfium.PdfiumError as cause:
        if cause.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise UnreadableError("encrypted", "it is protected by a password") from None
        raise
    document.init_forms()
    return document


def _read_page(document: Any, index: int, mode: OcrMode, digest: str) -> PageText | WaitingPage:
    """`digest` is that of the whole file."""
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
    try:
        layer = None if mode == "always" else _text_layer(page, frame)
        drawing = PageDrawing(page, frame, size)
        is_scan = layer is None or drawing.is_scan(_plain_text(layer))
        layer = layer or TextBlock()
        pictures = [drawing.scan()] if is_scan else drawing.pictures()
        if mode == "never" and is_scan:
            return write_scan(size, layer, None)
        if mode == "never" or not pictures:
            return replace(write_page(size, layer), unread_pictures=len(pictures))
        if is_scan:
            picture_limits.check_pixels(*pictures[0].largest)
        keyed = [(_key(page, picture, f"{digest} {index}"), picture) for picture in pictures]
        return WaitingPage(index, size, pickle.dumps(layer), is_scan, keyed)
    finally:
        page.close()


def _text_layer(page: Any, frame: PageFrame) -> TextBlock | None:
    """None if it is nonsense."""
    characters = page.get_textpage()
    layer = TextBlock(*read_words(characters, frame), _axes(frame, text_angle(characters)))
    return None if is_nonsense(characters, _plain_text(layer)) else layer


def _plain_text(layer: TextBlock) -> str:
    words = [*(word for run in layer.runs for word in run.words), *layer.slanted]
    return " ".join(word.text for word in words)


def _axes(frame: PageFrame, angle: float) -> TextAxes:
    """Those by which the text layer's runs are measured."""

    def measure(x: float, y: float) -> tuple[float, float]:
        for _ in range(frame.rotation // 90):
            x, y = y, 1 - x
        x = frame.left + x * (frame.right - frame.left)
        y = frame.top - y * (frame.top - frame.bottom)
        return x * math.cos(angle) + y * math.sin(angle), y * math.cos(angle) - x * math.sin(angle)

    return TextAxes.through(measure)


def _key(page: Any, picture: Picture, place: str) -> str:
    """`place` tells this page from those of every other file."""
    if picture.box == pdf_pictures.WHOLE_PAGE or picture.pixels > _MOST_LOGO_PIXELS:
        return hashlib.sha256(f"{place} {picture.box}".encode()).hexdigest()
    bitmap = pdf_pictures.draw(page, picture)
    return hashlib.sha256(f"{bitmap.width} ".encode() + bytes(bitmap.buffer)).hexdigest()
