"""Draws a page of a file on demand, so that no document has to carry pixels."""

from goodform.documents.readers import isolation
from goodform.documents.readers.limits import UnreadableError
from goodform.errors import FileError


def render_page(data: bytes, number: int, longest_edge: int = 1600) -> bytes:
    """A PNG of this page of a PDF, counted from 1. The boxes of its words fit this image."""
    try:
        return isolation.call(_render_in_child, data, number, longest_edge)
    except UnreadableError as cause:
        raise FileError(f"page {number} of the file can't be shown: {cause.reason}") from None


def _render_in_child(data: bytes, number: int, longest_edge: int) -> bytes:
    from goodform.documents.readers import pdf

    return pdf.render(data, number, longest_edge)
