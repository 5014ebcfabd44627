"""Makes exactly one document of a file or an attachment, whatever it turns out to hold."""

import io
import json
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from goodform.documents.document import Document, Failure
from goodform.documents.readers import (
    decoding,
    delimited,
    docx,
    formats,
    html,
    isolation,
    limits,
    odt,
    paged,
    pictures,
    pptx,
    rtf,
    workbook,
)
from goodform.documents.readers.content import FileContent
from goodform.documents.readers.file_text import FileText
from goodform.documents.readers.formats import FileFormat
from goodform.documents.readers.limits import UnreadableError
from goodform.documents.readers.options import OcrOptions, ReadOptions
from goodform.temporary_space import temporary_space

_OFFICE_READERS = {"docx": docx.read, "pptx": pptx.read, "odt": odt.read, "rtf": rtf.read}
# An escaped backslash, which is kept, or a run of escaped characters that are not ASCII.
_JSON_ESCAPES = re.compile(r"\\\\|((?:\\u(?!00[0-7])[0-9a-fA-F]{4})+)")


@dataclass(frozen=True)
class WholeFile:
    """A document that is a file, an email's body, an attachment or a member, as yet unparsed."""

    source: str
    name: str
    metadata: dict[str, Any]
    read_text: Callable[[], FileText]
    read_bytes: Callable[[], bytes]

    def read(self, ocr: OcrOptions) -> FileText:
        """Its text, with that of its pictures. Raises UnreadableError."""
        with temporary_space():
            found = self.read_text()
        limits.check_text_length(len(found.text))
        return found if found.pages else pictures.read_pictures(found, ocr)

    def to_document(self, ocr: OcrOptions) -> Document:
        # The members of an archive share theirs.
        metadata = dict(self.metadata)
        try:
            found = self.read(ocr)
            if not found.text.strip():
                if found.unread_pictures:
                    raise UnreadableError("scanned", "it has only pictures, which were not read")
                raise UnreadableError("empty_text", "it has no text")
        except UnreadableError as cause:
            failure = Failure(cause.code, f"the file can't be read: {cause.reason}")
            return Document(self.source, self.source, "", metadata, failure)
        return Document(
            self.source,
            self.source,
            found.text,
            metadata,
            pages=found.pages,
            unread_pictures=found.unread_pictures,
            uncertain_words=found.uncertain_words,
        )


def read_file(content: FileContent, name: str, options: ReadOptions) -> FileText:
    data = content.read(limits.DOCUMENT_BYTES)
    if not data:
        return FileText("")
    content = FileContent(io.BytesIO(data), content.decoder)
    named = formats.by_name(name)
    kind = _binary_format(content, data, named)
    match kind:
        case "pdf":
            return paged.read_pdf(data, options.ocr)
        case "image":
            return paged.read_image(data, options.ocr)
        case "docx" | "pptx" | "odt" | "rtf":
            return isolation.call(_OFFICE_READERS[kind], data)
        case "workbook":
            return workbook.read_whole(content)
        case "parquet":
            from goodform.documents.readers import parquet

            return _of_lines(parquet.lines(content))
        case "archive" | "outlook":
            raise _unopened(kind, named, options)
    if named in ("pdf", "docx", "pptx", "odt", "image") and not formats.is_html(content):
        if kind and (formats.is_old_office(data) or data.startswith(b"PK")):
            raise formats.refusal(data)
        ending = name.lower().removesuffix(".gz").rpartition(".")[2]
        raise UnreadableError("corrupt_file", f"it is not really a .{ending} file")
    if kind:
        raise formats.refusal(data)
    return _read_text(content, data, named, options)


def join(parts: Iterable[tuple[str, FileText]]) -> FileText:
    """Several files as one without pages, each below its title. Their pictures must be read."""
    text = io.StringIO()
    unread = 0
    uncertain = []
    for title, part in parts:
        if text.tell():
            text.write("\n\n")
        if title:
            text.write(f"{title}\n")
        shift = text.tell()
        text.write(part.text)
        unread += part.unread_pictures + sum(page.is_unread for page in part.pages)
        uncertain += [word.shifted(shift) for word in part.uncertain_words]
        limits.check_text_length(text.tell())
    return FileText(text.getvalue(), unread_pictures=unread, uncertain_words=tuple(uncertain))


def _binary_format(
    content: FileContent, data: bytes, named: FileFormat | None
) -> FileFormat | None:
    """None for what seems to be text."""
    if named == "pdf" and b"%PDF-" in data[:1024]:
        return "pdf"
    if content.gzipped:
        return "other"
    if named in ("workbook", "outlook") and formats.is_old_office(data):
        return named
    if formats.is_outlook(content):
        return "outlook"
    kind = formats.by_signature(content)
    # Not every writer of OpenDocument puts the file's type where it belongs, at the start.
    if named in ("odt", "workbook") and kind == "other" and data.startswith(b"PK"):
        return named
    return kind


def _unopened(kind: FileFormat, named: FileFormat | None, options: ReadOptions) -> UnreadableError:
    """For a file of several documents that has been counted as one."""
    what, ending = ("a zip archive", "zip") if kind == "archive" else ("an Outlook message", "msg")
    if options.opens_archives or named not in (None, "outlook", "mail"):
        advice = f"rename it to .{ending} to have it opened"
    else:
        advice = "this run was planned before those were opened, so start a new run for it"
    return UnreadableError("unsupported_format", f"it is {what}; {advice}")


def _read_text(
    content: FileContent, data: bytes, named: FileFormat | None, options: ReadOptions
) -> FileText:
    # Markdown may well begin with a tag, so a text file must also end as a web page does.
    is_web_page = formats.is_html(content) and (named != "text" or b"</html>" in data[-99:])
    if named == "html" or is_web_page:
        return isolation.call(html.read, data, content.decoder)
    text = content.decoder.to_text(data)
    if not options.whole_files or named == "text":
        return FileText(text)
    if named == "json" or formats.is_json(content):
        # A value is looked for as the model writes it: "Müller", and not "M\u00fcller".
        return FileText(_JSON_ESCAPES.sub(_unescaped, text))
    if named in ("csv", "workbook") or (
        not named and delimited.has_header(content, options.columns)
    ):
        return _of_lines(delimited.to_lines(text))
    return FileText(text)


def _unescaped(escapes: re.Match[str]) -> str:
    return decoding.replace_surrogates(json.loads(f'"{escapes[1]}"')) if escapes[1] else escapes[0]


def _of_lines(lines: Iterable[str]) -> FileText:
    text = io.StringIO()
    for line in lines:
        text.write(line + "\n")
        limits.check_text_length(text.tell())
    return FileText(text.getvalue().strip())
