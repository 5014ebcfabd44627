"""Turns an input file, in whatever format, into documents. See docs/inputs.md."""

from goodform.documents.readers.dispatch import count_documents, read_documents
from goodform.documents.readers.rows import Columns

__all__ = ["Columns", "count_documents", "read_documents"]
