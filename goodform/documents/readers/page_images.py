"""Draws a page of a file on demand, so that no document has to carry pixels."""

import io

from goodform.documents.readers import isolation
from goodform.documents.readers.limits import UnreadableError
from goodform.errors import FileError


def render_page(data: bytes, number: int, longest_edge: int = 1600) -> bytes:
    """A PNG of this page of a PDF or image file, counted from 1. Its words' boxes fit it."""
    try:
        return isolation.call(_render_in_child, data, number, longest_edge)
    except UnreadableError as cause:
        raise FileError(f"page {number} of the file can't be shown: {cause.reason}") from None


def _render_in_child(data: bytes, number: int, longest_edge: int) -> bytes:
    from goodform.documents.readers import image, pdf

    render = pdf.render if b"%PDF-" in data[:1024] else image.render
    png = io.BytesIO()
    render(data, number, longest_edge).save(png, "PNG", compress_level=2)
    return png.getvalue()
