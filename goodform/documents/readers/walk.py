"""Finds the documents in a file, down through its archives and emails, without parsing them."""

import io
import itertools
import logging
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NoReturn

from goodform.documents.readers import (
    archive,
    delimited,
    format_choice,
    formats,
    isolation,
    json_values,
    limits,
    mail,
    mime,
    rows,
    whole_file,
    workbook,
)
from goodform.documents.readers.content import FileContent
from goodform.documents.readers.decoding import TextDecoder
from goodform.documents.readers.file_text import FileText
from goodform.documents.readers.formats import FileFormat
from goodform.documents.readers.limits import UnreadableError
from goodform.documents.readers.options import ReadOptions
from goodform.documents.readers.rows import PendingDocument
from goodform.documents.readers.whole_file import WholeFile
from goodform.errors import FileError

logger = logging.getLogger(__name__)

Found = WholeFile | PendingDocument
"""A whole file or a row. Either can be read only until the walk goes on."""


@dataclass(frozen=True)
class Origin:
    """Where a file stands within the input file."""

    source: str
    name: str
    metadata: dict[str, Any] = field(default_factory=dict)
    depth: int = 0
    """How many archives and emails it lies within."""
    is_attached: bool = False
    """Whether any of those is an email. A table in an email is one document."""

    def within(self, number: int, name: str) -> "Origin":
        source = f"{self.source}#{number}-{name}"
        return replace(self, source=source, name=name, depth=self.depth + 1)


@dataclass(frozen=True)
class FileWalk:
    """One pass over a file's documents, in their order."""

    options: ReadOptions
    wanted: str | None = None
    """A source. Members and attachments that can't hold it are passed over."""
    warns: bool = False
    """Whether to log each encoding that was guessed."""

    def documents(self, content: FileContent, origin: Origin) -> Generator[Found, None, None]:
        """Raises UnreadableError or FileError, at the start, for rows that can give none."""
        options = self._options_at(origin)
        kind = format_choice.choose(content, origin.name, options)
        if format_choice.is_whole(kind, options):
            yield self._whole(content, origin)
        elif kind in formats.ROWS:
            yield from self._rows(content, kind, origin.source)
        elif origin.depth >= limits.NESTING_DEPTH:
            reason = f"it has emails or archives nested over {limits.NESTING_DEPTH} deep"
            yield _failed(origin, UnreadableError("too_large", reason))
        elif kind == "archive":
            yield from self._archive(content, origin)
        else:
            yield from self._message(content, kind, origin)

    def _options_at(self, origin: Origin) -> ReadOptions:
        """Those that decide how a file is split into documents."""
        return replace(self.options, whole_files=True) if origin.is_attached else self.options

    def _may_hold_wanted(self, origin: Origin) -> bool:
        return self.wanted is None or self.wanted.startswith(origin.source)

    def _whole(self, content: FileContent, origin: Origin) -> WholeFile:
        read_text = partial(whole_file.read_file, content, origin.name, self.options)
        read_bytes = partial(content.read, limits.DOCUMENT_BYTES)
        return WholeFile(origin.source, origin.name, origin.metadata, read_text, read_bytes)

    def _rows(self, content: FileContent, kind: FileFormat, label: str) -> Iterator[Found]:
        if kind == "parquet":
            from goodform.documents.readers.parquet import read
        else:
            readers = {"json": json_values.read, "csv": delimited.read, "workbook": workbook.read}
            read = readers[kind]
        found = read(content, label, self.options.columns)
        # Damage before the first row refuses the file. After that, it costs only the rest.
        first = list(itertools.islice(found, 1))
        try:
            yield from first
            yield from found
        except UnreadableError as cause:
            reason = f"the rest of the file can't be read: {cause.reason}"
            yield partial(rows.failed_row, f"{label}:rest", "", cause.code, reason)
        finally:
            if self.warns and content.decoder.has_guessed:
                logger.warning(
                    "%s is not all UTF-8, and was read as %s. If that is wrong, give --encoding.",
                    label,
                    content.decoder.encoding,
                )

    def _archive(self, content: FileContent, origin: Origin) -> Iterator[Found]:
        number = 0
        with content.as_zip() as opened:
            for number, member in enumerate(archive.members(opened, content.unpacked_limit), 1):
                member_origin = origin.within(number, member.name)
                if self._may_hold_wanted(member_origin):
                    yield from self._member(member, member_origin)
        if not number:
            yield _failed(origin, UnreadableError("empty_text", "it is an archive with no files"))

    def _member(self, member: archive.Member, origin: Origin) -> Iterator[Found]:
        """Whatever is wrong with a member costs one document, and not the archive."""
        unpacked = partial(member.unpacked, TextDecoder(self.options.encoding))

        def read_text() -> FileText:
            with unpacked(limits.DOCUMENT_BYTES) as content:
                return whole_file.read_file(content, origin.name, self.options)

        def read_bytes() -> bytes:
            with unpacked(limits.DOCUMENT_BYTES) as content:
                return content.read(limits.DOCUMENT_BYTES)

        if format_choice.is_whole(formats.by_name(origin.name), self._options_at(origin)):
            yield WholeFile(origin.source, origin.name, origin.metadata, read_text, read_bytes)
            return
        try:
            with unpacked(limits.UNZIPPED_BYTES) as content:
                yield from self.documents(content, origin)
        except UnreadableError as cause:
            yield _failed(origin, cause)
        except FileError as cause:
            yield _failed(origin, UnreadableError(cause.code, str(cause)))

    def _message(self, content: FileContent, kind: FileFormat, origin: Origin) -> Iterator[Found]:
        read_bytes = partial(content.read, limits.DOCUMENT_BYTES)
        try:
            message = _parse_mail(read_bytes(), kind, content.decoder.chosen)
        except UnreadableError as cause:
            yield _failed(origin, cause)
            return
        # All that an email holds has its headers, as far down as it lies.
        headers = {name.lower(): value for name, value in message.headers.items()}
        metadata = origin.metadata or headers
        yield WholeFile(origin.source, origin.name, metadata, message.read_body, read_bytes)
        items = list(message.everything_attached())
        size = sum(len(item.data) for item in items if isinstance(item, mail.Attachment))
        for number, item in enumerate(items, 1):
            attached = replace(
                origin.within(number, item.name),
                metadata={**metadata, "attachment": item.name},
                is_attached=True,
            )
            if not self._may_hold_wanted(attached):
                continue
            if isinstance(item, mail.Mail):
                source = attached.source
                yield WholeFile(source, origin.name, attached.metadata, item.read_body, read_bytes)
            elif item.problem:
                yield _failed(attached, item.problem)
            else:
                share = content.unpacked_limit * len(item.data) // max(size, 1)
                yield from self._attachment(item, attached, share)

    def _attachment(self, item: mail.Attachment, origin: Origin, limit: int) -> Iterator[Found]:
        named = formats.by_name(item.name)
        if not named and item.content_type == "text/html":
            origin = replace(origin, name=f"{item.name}.html")
        content = FileContent(io.BytesIO(item.data), item.decoder)
        kind = format_choice.choose(content, origin.name, self._options_at(origin))
        # What lies within it is decoded as a file is, and not as this part declares.
        packed = FileContent(io.BytesIO(item.data), TextDecoder(self.options.encoding), limit)
        if kind in ("archive", "outlook") and self.options.opens_archives:
            yield from self.documents(packed, origin)
        elif kind == "mail" and named in ("mail", "outlook") and not formats.is_html(content):
            flattened = partial(self._flattened, packed, origin)
            yield replace(self._whole(content, origin), read_text=flattened)
        else:
            yield self._whole(content, origin)

    def _flattened(self, content: FileContent, origin: Origin) -> FileText:
        """An email that was attached as a mere file, and so is a single document."""
        parts = []
        for found in FileWalk(self.options).documents(content, origin):
            assert isinstance(found, WholeFile)
            if found.source == origin.source:
                parts.append(("", found.read(self.options.ocr)))
                continue
            name = found.source.removeprefix(origin.source).partition("-")[2]
            try:
                parts.append((name, found.read(self.options.ocr)))
            except UnreadableError as cause:
                raise UnreadableError(cause.code, f"in {name}, {cause.reason}") from None
        return whole_file.join(parts)


def _parse_mail(data: bytes, kind: FileFormat, default_charset: str | None) -> mail.Mail:
    if kind == "outlook":
        return isolation.call(_parse_outlook_in_child, data, default_charset)
    return mime.parse(data, default_charset)


def _parse_outlook_in_child(data: bytes, default_charset: str | None) -> mail.Mail:
    from goodform.documents.readers import outlook

    return outlook.parse(data, default_charset)


def _failed(origin: Origin, cause: UnreadableError) -> WholeFile:
    def fail() -> NoReturn:
        raise cause

    return WholeFile(origin.source, origin.name, origin.metadata, fail, fail)
