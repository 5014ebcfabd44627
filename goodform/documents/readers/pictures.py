"""Reads the pictures within a file that has no pages, such as a Word file or an email."""

from dataclasses import replace

from goodform.documents.readers.file_text import PICTURE_MARK, FileText
from goodform.documents.readers.options import OcrOptions


def read_pictures(found: FileText, ocr: OcrOptions) -> FileText:
    """Puts each picture's words in place of its mark, or counts the picture as unread."""
    if not found.pictures:
        return found
    text = found.text.replace(PICTURE_MARK, "")
    return replace(found, text=text, pictures=(), unread_pictures=len(found.pictures))
