"""Finds the parts of a PDF's page that OCR must read. Import it only in a child process."""

import ctypes
import math
from collections.abc import Iterator
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from goodform.documents.page import Box
from goodform.documents.readers import picture_limits
from goodform.documents.readers.pdf_text import PageFrame
from goodform.documents.readers.waiting_page import Picture

WHOLE_PAGE = Box(0, 0, 1, 1)

# A scanner's stamp or a page number is not a text layer.
_STAMP_CHARACTERS = 80
# A page with no text and more shapes than this has its letters drawn as outlines.
_OUTLINED_LETTERS = 100
# In points. A short word in small print needs as much.
_LEAST_LENGTH = 30
_LEAST_THICKNESS = 6
_MOST_APART = 200
_MOST_FORM_DEPTH = 15
# In pixels to a point.
_USUAL_SCALE = 3
_LEAST_SCALE = 1.5
_MOST_SCALE = 8


class PageDrawing:
    """What a page draws, apart from the text that is seen."""

    def __init__(self, page: Any, frame: PageFrame, size: tuple[float, float]) -> None:
        self._size = size
        self._images: list[Picture] = []
        self._shapes = 0
        self._texts: list[Any] = []
        count = raw.FPDFPage_CountObjects(page.raw)
        items = (raw.FPDFPage_GetObject(page.raw, index) for index in range(count))
        self._walk(items, pdfium.PdfMatrix(), frame, 0)

    def is_scan(self, text: str) -> bool:
        """`text` is that of the page's text layer."""
        if len(text) > _STAMP_CHARACTERS:
            return False
        if not text:
            return bool(self._images) or self._shapes > _OUTLINED_LETTERS
        return sum(_area(image.box) for image in self._images) > 0.5

    def scan(self) -> Picture:
        """The whole page as one picture."""
        largest = max((image.largest for image in self._images), key=math.prod, default=(0, 0))
        area = sum(_area(image.box) for image in self._images)
        pixels = sum(image.pixels for image in self._images) / area if area > 0.5 else 0
        return Picture(WHOLE_PAGE, round(pixels), largest)

    def pictures(self) -> list[Picture]:
        """Those that may hold text which the text layer lacks."""
        pictures = [picture for picture in _joined(self._images) if self._is_large(picture)]
        if any(_area(picture.box) > 0.5 for picture in pictures) and self._has_hidden_text():
            # Another program has read this scan, and laid its words over it.
            return [picture for picture in pictures if _area(picture.box) <= 0.5]
        return pictures

    def _walk(self, items: Iterator[Any], matrix: Any, frame: PageFrame, depth: int) -> None:
        for item in items:
            kind = raw.FPDFPageObj_GetType(item)
            if kind == raw.FPDF_PAGEOBJ_TEXT:
                self._texts.append(item)
            elif kind == raw.FPDF_PAGEOBJ_IMAGE:
                box = frame.box(*_matrix(item).multiply(matrix).on_rect(0, 0, 1, 1))
                size = _pixel_size(item)
                self._images.append(Picture(box, math.prod(size), size))
            elif kind == raw.FPDF_PAGEOBJ_FORM and depth < _MOST_FORM_DEPTH:
                count = raw.FPDFFormObj_CountObjects(item)
                inner = (raw.FPDFFormObj_GetObject(item, index) for index in range(count))
                self._walk(inner, _matrix(item).multiply(matrix), frame, depth + 1)
            else:
                self._shapes += 1

    def _is_large(self, picture: Picture) -> bool:
        width, height = points(picture.box, self._size)
        if max(width, height) < _LEAST_LENGTH or min(width, height) < _LEAST_THICKNESS:
            return False
        # A few pixels are often stretched to make a rule or a band of colour.
        is_one_image = picture.pixels == math.prod(picture.largest)
        if is_one_image:
            return picture_limits.has_pixels_for_text(*picture.largest)
        return picture.pixels > width * height / 4

    def _has_hidden_text(self) -> bool:
        modes = [raw.FPDFTextObj_GetTextRenderMode(item) for item in self._texts]
        return 2 * modes.count(raw.FPDF_TEXTRENDERMODE_INVISIBLE) > len(modes)


def draw(page: Any, picture: Picture) -> Any:
    """That part of the page as a bitmap, about as fine as the picture itself."""
    picture_limits.check_pixels(*picture.largest)
    page_width, page_height = size = page.get_size()
    width, height = points(picture.box, size)
    scale = math.sqrt(picture.pixels / (width * height)) or _USUAL_SCALE
    scale = min(max(scale, _LEAST_SCALE), _MOST_SCALE, picture_limits.largest_scale(width, height))
    box = picture.box
    cut = (
        box.left * page_width,
        (1 - box.bottom) * page_height,
        (1 - box.right) * page_width,
        box.top * page_height,
    )
    return page.render(scale=scale, crop=cut)


def points(box: Box, size: tuple[float, float]) -> tuple[float, float]:
    """Its width and height on a page of this size."""
    return (box.right - box.left) * size[0], (box.bottom - box.top) * size[1]


def _joined(images: list[Picture]) -> list[Picture]:
    pictures: list[Picture] = []
    for image in images:
        # Past some number, one large picture costs less than telling them apart.
        joins_all = len(pictures) >= _MOST_APART
        while touching := [other for other in pictures if joins_all or image.touches(other)]:
            for other in touching:
                pictures.remove(other)
                image = image.joined(other)
        pictures.append(image)
    return pictures


def _matrix(item: Any) -> Any:
    matrix = raw.FS_MATRIX()
    raw.FPDFPageObj_GetMatrix(item, matrix)
    return pdfium.PdfMatrix.from_raw(matrix)


def _pixel_size(item: Any) -> tuple[int, int]:
    width, height = ctypes.c_uint(), ctypes.c_uint()
    raw.FPDFImageObj_GetImagePixelSize(item, width, height)
    return width.value, height.value


def _area(box: Box) -> float:
    return (box.right - box.left) * (box.bottom - box.top)
