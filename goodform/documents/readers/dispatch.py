"""Reads, lists and counts a file's documents. All take the same walk, so they can't disagree."""

import contextlib
import itertools
from collections.abc import Callable, Iterator
from typing import BinaryIO

from goodform.documents.document import Document
from goodform.documents.readers import format_choice, formats
from goodform.documents.readers.content import FileContent
from goodform.documents.readers.decoding import TextDecoder
from goodform.documents.readers.limits import UnreadableError
from goodform.documents.readers.options import ReadOptions
from goodform.documents.readers.walk import FileWalk, Found, Origin
from goodform.documents.readers.whole_file import WholeFile
from goodform.errors import FileError


def read_documents(stream: BinaryIO, label: str, options: ReadOptions) -> Iterator[Document]:
    """Raises FileError, before the first document, for a file of rows that can give none."""
    with _opened(stream, label, options) as content:
        for found in FileWalk(options).documents(content, Origin(label, label)):
            document = _parse(found, options)
            content.stream.raise_storage_error()
            yield document


def find_documents(stream: BinaryIO, label: str, options: ReadOptions) -> Iterator[Document | str]:
    """Like `read_documents`, but any document that is not a row comes unparsed, as its source."""
    with _opened(stream, label, options) as content:
        for found in FileWalk(options).documents(content, Origin(label, label)):
            item = found.source if isinstance(found, WholeFile) else found()
            content.stream.raise_storage_error()
            yield item


def read_document(stream: BinaryIO, label: str, source: str, options: ReadOptions) -> Document:
    """One of the documents, without parsing its siblings. Raises FileError if there is none."""
    with _located(stream, label, source, options) as found:
        return _parse(found, options)


def file_of(stream: BinaryIO, label: str, source: str, options: ReadOptions) -> tuple[str, bytes]:
    """The name and gunzipped content of the file that is this document. Raises FileError."""
    with _located(stream, label, source, options) as found:
        if not isinstance(found, WholeFile):
            raise FileError(f"{source} is a row, not a file")
        return found.name, found.read_bytes()


def count_documents(
    open: Callable[[], BinaryIO], label: str, options: ReadOptions, most: int | None = None
) -> int:
    """How many documents `read_documents` yields, up to `most`. Closes what it opens."""
    if is_one_document(label, options):
        count = 1
    else:
        with open() as stream, _opened(stream, label, options) as content:
            count = _count(content, label, options, most)
    return count if most is None else min(count, most)


def is_one_document(label: str, options: ReadOptions) -> bool:
    """Whether the name alone says that the file is one document, whose source is the label."""
    return format_choice.is_whole(formats.by_name(label), options)


def may_hold_pictures(label: str, options: ReadOptions) -> bool:
    """Whether the name leaves it open that reading the file needs OCR."""
    named = formats.by_name(label)
    if named == "workbook":
        return options.whole_files
    return named != "text" and named not in formats.ROWS


def _count(content: FileContent, label: str, options: ReadOptions, most: int | None) -> int:
    if not options.whole_files and format_choice.choose(content, label, options) == "parquet":
        from goodform.documents.readers import parquet

        return parquet.count(content, label, options.columns)
    # A job counts each file once, before its work begins, so this is the time to warn.
    walk = FileWalk(options, warns=True)
    with contextlib.closing(walk.documents(content, Origin(label, label))) as found:
        # Even if no row is wanted, looking for the first one checks the file.
        return sum(1 for _ in itertools.islice(found, 1 if most == 0 else most))


def _parse(found: Found, options: ReadOptions) -> Document:
    return found.to_document(options.ocr) if isinstance(found, WholeFile) else found()


@contextlib.contextmanager
def _located(stream: BinaryIO, label: str, source: str, options: ReadOptions) -> Iterator[Found]:
    """The walk stays open meanwhile, because it holds the archives that the document lies in."""
    walk = FileWalk(options, wanted=source)
    with (
        _opened(stream, label, options) as content,
        contextlib.closing(walk.documents(content, Origin(label, label))) as candidates,
    ):
        for found in candidates:
            if (found if isinstance(found, WholeFile) else found()).source == source:
                yield found
                return
    raise FileError(f"{label} has no document {source}")


@contextlib.contextmanager
def _opened(stream: BinaryIO, label: str, options: ReadOptions) -> Iterator[FileContent]:
    """If storage failed, raises that error in place of whatever a parser made of it."""
    content = FileContent(stream, TextDecoder(options.encoding))
    try:
        yield content
    except Exception as cause:
        content.stream.raise_storage_error()
        if isinstance(cause, UnreadableError):
            raise FileError(f"{label} can't be read: {cause.reason}") from None
        raise
    content.stream.raise_storage_error()
