"""A document: its text and, where the file has them, its pages."""

import bisect
import functools
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol, TypeAlias

from goodform.documents.line_boxes import line_boxes
from goodform.documents.page import Box, Page, Words

Span: TypeAlias = tuple[int, int]
"""The start and end of a stretch of a document's text, in characters."""


@dataclass(frozen=True)
class Failure:
    """Why a document could not be read, or gave no data."""

    code: str
    message: str


@dataclass(frozen=True)
class PageBox:
    page: int
    """Counted from 1."""
    box: Box


class UncertainWord(NamedTuple):
    """A word that OCR was not sure of."""

    start: int
    end: int
    confidence: float

    def shifted(self, by: int) -> "UncertainWord":
        return UncertainWord(self.start + by, self.end + by, self.confidence)


class DocumentFile(Protocol):
    """The way back to the PDF or image that a document was read from. It can be pickled."""

    def read(self) -> bytes:
        """Raises FileError or StorageError."""


@dataclass(frozen=True)
class Document:
    id: str
    source: str
    text: str
    metadata: dict[str, Any] = field(default_factory=dict)
    failure: Failure | None = None
    """Set for an input that could not be read, which still gets its record."""
    pages: tuple[Page, ...] = ()
    unread_pictures: int = 0
    """How many pictures may hold text that is missing from `text`, apart from unread pages."""
    uncertain_words: tuple[UncertainWord, ...] = ()
    """In the order of the text."""
    file: DocumentFile | None = field(default=None, compare=False)
    """Set where a model is to see the pages. No record stores it."""

    @property
    def unread_pages(self) -> tuple[int, ...]:
        """Their numbers, from 1."""
        return tuple(number for number, page in enumerate(self.pages, 1) if page.is_unread)

    @property
    def ocr_pages(self) -> tuple[int, ...]:
        """Their numbers, from 1."""
        return tuple(number for number, page in enumerate(self.pages, 1) if page.from_ocr)

    @functools.cached_property
    def has_layout(self) -> bool:
        """Whether more is known of its pages than a record of the first release kept."""
        return any(page.size or page.from_ocr or page.words for page in self.pages)

    def page_at(self, offset: int) -> int:
        """The number, from 1, of the page that holds this character of the text."""
        return bisect.bisect_right(self.pages, offset, key=lambda page: page.start)

    def boxes(self, span: Span) -> list[PageBox]:
        """A box around the span's words on each printed line of each cell. Empty without pages."""
        start, end = span
        if start >= end or not self.pages:
            return []
        return [
            PageBox(number, box)
            for number in range(max(self.page_at(start), 1), self.page_at(end - 1) + 1)
            for box in line_boxes(self.text, self.pages[number - 1], start, end)
        ]

    def without_words(self) -> "Document":
        """For sending to another process, since the words' boxes are far larger than the text."""
        return replace(self, pages=tuple(replace(page, words=Words()) for page in self.pages))
