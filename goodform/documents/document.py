"""A document: its text and, where the file has them, its pages."""

import bisect
from dataclasses import dataclass, field
from typing import Any, TypeAlias

Span: TypeAlias = tuple[int, int]
"""The start and end of a stretch of a document's text, in characters."""


@dataclass(frozen=True)
class Failure:
    """Why a document could not be read, or gave no data."""

    code: str
    message: str


@dataclass(frozen=True)
class Page:
    start: int
    """Where the page begins in the document's text."""
    is_unread: bool = False
    """Whether it is a scan, whose words are missing from the text."""


@dataclass(frozen=True)
class Document:
    id: str
    source: str
    text: str
    metadata: dict[str, Any] = field(default_factory=dict)
    failure: Failure | None = None
    """Set for an input that could not be read, which still gets its record."""
    pages: tuple[Page, ...] = ()

    @property
    def unread_pages(self) -> tuple[int, ...]:
        """Their numbers, from 1."""
        return tuple(number for number, page in enumerate(self.pages, 1) if page.is_unread)

    def page_at(self, offset: int) -> int:
        """The number, from 1, of the page that holds this character of the text."""
        return bisect.bisect_right(self.pages, offset, key=lambda page: page.start)
