"""Turns an input file, in whatever format, into documents. See docs/inputs.md."""

from goodform.pipelines.readers.documents import count_documents, read_documents
from goodform.pipelines.readers.rows import Columns

__all__ = ["Columns", "count_documents", "read_documents"]
