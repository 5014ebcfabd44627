"""Turns an input file, in whatever format, into documents. See docs/inputs.md."""

from goodform.documents.readers.dispatch import count_documents, read_documents
from goodform.documents.readers.options import Columns, ReadOptions

__all__ = ["Columns", "ReadOptions", "count_documents", "read_documents"]
