"""The text of a .pptx file."""

from goodform.documents.readers.file_text import FileText
from goodform.documents.readers.limits import UnreadableError


def read(data: bytes) -> FileText:
    raise UnreadableError("unsupported_format", "its format is not supported; save it as PDF")
