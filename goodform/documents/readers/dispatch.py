"""Chooses a file's reader. Reading and counting walk the same rows, so they can't disagree."""

import contextlib
import itertools
import logging
from collections.abc import Callable, Generator, Iterator
from functools import partial
from typing import BinaryIO

from goodform.documents.document import Document
from goodform.documents.readers import (
    delimited,
    formats,
    json_values,
    limits,
    mail,
    rows,
    whole_file,
    workbook,
)
from goodform.documents.readers.content import FileContent
from goodform.documents.readers.decoding import TextDecoder
from goodform.documents.readers.formats import FileFormat
from goodform.documents.readers.limits import UnreadableError
from goodform.documents.readers.options import Columns, ReadOptions
from goodform.documents.readers.rows import PendingDocument
from goodform.errors import FileError

logger = logging.getLogger(__name__)


def read_documents(stream: BinaryIO, label: str, options: ReadOptions) -> Iterator[Document]:
    """Raises FileError, before the first document, for a file of rows that can give none."""
    content = FileContent(stream, TextDecoder(options.encoding))
    with _reading(content, label):
        kind = _format(content, label, options.columns)
        for pending in _find(content, kind, label, options.columns):
            document = pending()
            content.stream.raise_storage_error()
            yield document


def count_documents(
    open: Callable[[], BinaryIO], label: str, options: ReadOptions, most: int | None = None
) -> int:
    """How many documents `read_documents` yields, up to `most`. Closes what it opens."""
    if formats.by_name(label) in formats.WHOLE:
        return 1 if most is None else min(1, most)
    with open() as stream:
        content = FileContent(stream, TextDecoder(options.encoding))
        with _reading(content, label):
            count = _count(content, label, options.columns, most)
    # A job counts each file once, before its work begins, so this is the time to say it.
    if content.decoder.has_guessed:
        logger.warning(
            "%s is not all UTF-8, and was read as %s. If that is wrong, give --encoding.",
            label,
            content.decoder.encoding,
        )
    return count if most is None else min(count, most)


def _count(content: FileContent, label: str, columns: Columns, most: int | None) -> int:
    kind = _format(content, label, columns)
    if kind == "parquet":
        from goodform.documents.readers import parquet

        return parquet.count(content, label, columns)
    with contextlib.closing(_find(content, kind, label, columns)) as found:
        # Even if no row is wanted, looking for the first one checks the file.
        return sum(1 for _ in itertools.islice(found, 1 if most == 0 else most))


@contextlib.contextmanager
def _reading(content: FileContent, label: str) -> Iterator[None]:
    """If storage failed, raises that error in place of whatever a parser made of it."""
    try:
        yield
    except Exception as cause:
        content.stream.raise_storage_error()
        if isinstance(cause, UnreadableError):
            raise FileError(f"{label} can't be read: {cause.reason}") from None
        raise
    content.stream.raise_storage_error()


def _format(content: FileContent, label: str, columns: Columns) -> FileFormat:
    named = formats.by_name(label)
    if named and (named in formats.WHOLE or named == "mail"):
        return named
    try:
        return _format_by_content(content, named, columns)
    except UnreadableError:
        if named:
            raise
        return "other"


def _format_by_content(
    content: FileContent, named: FileFormat | None, columns: Columns
) -> FileFormat:
    head = content.head
    if formats.is_old_office(head) and named:
        return "workbook"
    kind = formats.by_signature(content)
    if kind == "other" and named in ("workbook", "parquet"):
        return named
    if kind == "other" and named and not (named == "json" and formats.is_json(content)):
        raise formats.refusal(head)
    if kind and (kind != "other" or not named):
        return kind
    if formats.is_json(content):
        return "json"
    if formats.is_html(content):
        return "workbook" if named else "html"
    if named in ("json", "csv"):
        return named
    if formats.is_mail(content):
        return "mail"
    if (named and not head) or delimited.has_header(content, columns):
        return "csv"
    return named or "text"


def _find(
    content: FileContent, kind: FileFormat, label: str, columns: Columns
) -> Generator[PendingDocument, None, None]:
    if kind in formats.WHOLE or (kind == "mail" and not _may_be_mail(content)):
        read_file = partial(whole_file.read_file, content, label)
        yield partial(whole_file.to_document, read_file, label, {})
        return
    if kind == "mail":
        yield from _mail(content, label)
        return
    if kind == "parquet":
        from goodform.documents.readers.parquet import read
    else:
        read = {"json": json_values.read, "csv": delimited.read, "workbook": workbook.read}[kind]
    found = read(content, label, columns)
    # Damage before the first row refuses the file. After that, it costs only the rest.
    yield from itertools.islice(found, 1)
    try:
        yield from found
    except UnreadableError as cause:
        reason = f"the rest of the file can't be read: {cause.reason}"
        yield partial(rows.failed_row, f"{label}:rest", "", cause.code, reason)


def _may_be_mail(content: FileContent) -> bool:
    try:
        return formats.is_mail(content) or formats.by_signature(content) is None
    except UnreadableError:
        return False


def _mail(content: FileContent, label: str) -> Iterator[PendingDocument]:
    try:
        message = mail.parse(content.read(limits.DOCUMENT_BYTES), content.decoder.chosen)
    except UnreadableError as cause:
        reason = f"the file can't be read: {cause.reason}"
        yield partial(rows.failed_row, label, "", cause.code, reason)
        return
    headers = {name.lower(): value for name, value in message.headers.items()}
    yield partial(whole_file.to_document, partial(whole_file.read_part, message), label, headers)
    for number, item in enumerate(message.everything_attached(), 1):
        source = f"{label}#{number}-{item.name}"
        metadata = {**headers, "attachment": item.name}
        yield partial(whole_file.to_document, partial(whole_file.read_part, item), source, metadata)
