"""Tells when a PDF page's text layer is not what the page shows."""

from typing import Any


def is_nonsense(layer: Any, text: str) -> bool:
    """`layer` is pdfium's text page, and `text` is what was read from it."""
    return len(text) > 80 and 2 * text.count("\ufffd") > len(text)
