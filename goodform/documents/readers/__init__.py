"""Turns an input file, in whatever format, into documents. See docs/inputs.md."""

from goodform.documents.readers.dispatch import (
    count_documents,
    file_of,
    find_documents,
    is_one_document,
    may_hold_pictures,
    read_document,
    read_documents,
)
from goodform.documents.readers.options import Columns, ReadOptions

__all__ = [
    "Columns",
    "ReadOptions",
    "count_documents",
    "file_of",
    "find_documents",
    "is_one_document",
    "may_hold_pictures",
    "read_document",
    "read_documents",
]
