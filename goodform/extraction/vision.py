"""Gives a model the images of a document's pages, each drawn only when a prompt needs it."""

import asyncio
import contextlib
import hashlib
import io
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor

import PIL.Image

from goodform.documents.document import Document
from goodform.documents.readers.page_images import render_page
from goodform.engine.language_model import LanguageModel
from goodform.engine.requests import Image
from goodform.errors import FileError

_LONGEST_EDGE = 1600
# A chunk holds its images until its last answer, so this bounds what a long document takes.
_CHUNKS_AT_ONCE = 2
# Each of these threads keeps a child process busy, which has its own copy of the file.
_DRAWERS = ThreadPoolExecutor(4, "draw-page")
# Models that cut an image into tiles don't always need the most for a square.
_PAGE_WIDTHS = (_LONGEST_EDGE, _LONGEST_EDGE * 3 // 4, _LONGEST_EDGE // 2)


class PageImages:
    """The pages of one document's file."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self.digest = hashlib.sha256(data).digest()
        self._chunks = asyncio.Semaphore(_CHUNKS_AT_ONCE)

    @classmethod
    def of(cls, document: Document) -> "PageImages":
        """This blocks. Raises FileError or StorageError."""
        if not document.file:
            raise FileError("its pages can't be shown to the model, since its file is not at hand")
        return cls(document.file.read())

    @contextlib.asynccontextmanager
    async def drawn(self, numbers: range) -> AsyncIterator[tuple[Image, ...]]:
        """Raises FileError."""
        loop = asyncio.get_running_loop()
        async with self._chunks:
            yield tuple([await loop.run_in_executor(_DRAWERS, self._draw, n) for n in numbers])

    def _draw(self, number: int) -> Image:
        return Image(render_page(self._data, number, _LONGEST_EDGE))


async def tokens_a_page(model: LanguageModel) -> int:
    """About the most that a page's image takes of a prompt, measured on blank pages."""
    blanks = [await asyncio.to_thread(_blank_page, width) for width in _PAGE_WIDTHS]
    return max([await model.count_image_tokens(blank) for blank in blanks])


def _blank_page(width: int) -> Image:
    file = io.BytesIO()
    PIL.Image.new("1", (width, _LONGEST_EDGE), "white").save(file, "PNG")
    return Image(file.getvalue())
