"""Chooses a file's reader. Reading and counting walk the same rows, so they can't disagree."""

import contextlib
import itertools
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
from goodform.documents.readers.content import Content
from goodform.documents.readers.formats import Format
from goodform.documents.readers.limits import UnreadableError
from goodform.documents.readers.options import Columns, ReadOptions
from goodform.documents.readers.rows import Pending
from goodform.errors import FileError


def read_documents(stream: BinaryIO, label: str, options: ReadOptions) -> Iterator[Document]:
    """Raises FileError, before the first document, for a file of rows that can give none."""
    content, columns = Content(stream), options.columns
    with _reading(content, label):
        for pending in _find(content, _format(content, label, columns), label, columns):
            document = pending()
            content.source.check()
            yield document


def count_documents(
    open: Callable[[], BinaryIO], label: str, options: ReadOptions, most: int | None = None
) -> int:
    """How many documents `read_documents` yields, up to `most`. Closes what it opens."""
    if formats.by_name(label) in formats.WHOLE:
        return 1 if most is None else min(1, most)
    columns = options.columns
    with open() as stream, _reading(content := Content(stream), label):
        kind = _format(content, label, columns)
        if kind == "parquet":
            from goodform.documents.readers import parquet

            count = parquet.count(content, label, columns)
        else:
            with contextlib.closing(_find(content, kind, label, columns)) as found:
                # Even for none, the first row is sought, which checks the file.
                count = sum(1 for _ in itertools.islice(found, 1 if most == 0 else most))
    return count if most is None else min(count, most)


@contextlib.contextmanager
def _reading(content: Content, label: str) -> Iterator[None]:
    """A fault in storage outranks whatever a parser made of it."""
    try:
        yield
    except Exception as cause:
        content.source.check()
        if isinstance(cause, UnreadableError):
            raise FileError(f"{label} can't be read: {cause.reason}") from None
        raise
    content.source.check()


def _format(content: Content, label: str, columns: Columns) -> Format:
    named = formats.by_name(label)
    if named and (named in formats.WHOLE or named == "mail"):
        return named
    try:
        return _sniffed(content, named, columns)
    except UnreadableError:
        if named:
            raise
        return "other"


def _sniffed(content: Content, named: Format | None, columns: Columns) -> Format:
    head = content.head
    if formats.is_old_office(head) and named:
        return "workbook"
    kind = formats.by_signature(content)
    if kind == "other" and named in ("workbook", "parquet"):
        return named
    if kind == "other" and named and not (named == "json" and formats.is_json(head)):
        raise formats.refusal(head)
    if kind and (kind != "other" or not named):
        return kind
    if formats.is_json(head):
        return "json"
    if formats.is_html(head):
        return "workbook" if named else "html"
    if named in ("json", "csv"):
        return named
    if formats.is_mail(head):
        return "mail"
    if (named and not head) or delimited.has_header(content, columns):
        return "csv"
    return named or "text"


def _find(
    content: Content, kind: Format, label: str, columns: Columns
) -> Generator[Pending, None, None]:
    if kind in formats.WHOLE or (kind == "mail" and not _may_be_mail(content)):
        yield partial(
            whole_file.to_document, partial(whole_file.read_file, content, label), label, {}
        )
        return
    if kind == "mail":
        yield from _mail(content, label)
        return
    if kind == "parquet":
        from goodform.documents.readers.parquet import read
    else:
        read = {"json": json_values.read, "csv": delimited.read, "workbook": workbook.read}[kind]
    found = read(content, label, columns)
    yield from itertools.islice(found, 1)
    try:
        yield from found
    except UnreadableError as cause:
        reason = f"the rest of the file can't be read: {cause.reason}"
        yield partial(rows.failed_row, f"{label}:rest", "", cause.code, reason)


def _may_be_mail(content: Content) -> bool:
    try:
        return formats.is_mail(content.head) or formats.by_signature(content) is None
    except UnreadableError:
        return False


def _mail(content: Content, label: str) -> Iterator[Pending]:
    try:
        message = mail.parse(content.read(limits.DOCUMENT_BYTES))
    except UnreadableError as cause:
        reason = f"the file can't be read: {cause.reason}"
        yield partial(rows.failed_row, label, "", cause.code, reason)
        return
    about = {name.lower(): value for name, value in message.headers.items()}
    yield partial(whole_file.to_document, partial(whole_file.read_part, message), label, about)
    for number, item in enumerate(message.everything_attached(), 1):
        source, metadata = f"{label}#{number}-{item.name}", {**about, "attachment": item.name}
        yield partial(whole_file.to_document, partial(whole_file.read_part, item), source, metadata)
