"""Makes exactly one document of a file or an attachment, whatever it turns out to hold."""

import io
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from goodform.documents.document import Document, Failure, Page
from goodform.documents.readers import (
    decoding,
    docx,
    formats,
    html,
    isolation,
    limits,
    mail,
    pdf_pages,
    workbook,
)
from goodform.documents.readers.content import Content
from goodform.documents.readers.limits import UnreadableError, too_large


@dataclass(frozen=True)
class Text:
    text: str
    pages: tuple[Page, ...] = ()


def to_document(read: Callable[[], Text], source: str, metadata: dict[str, Any]) -> Document:
    try:
        found = read()
        if len(found.text) > limits.DOCUMENT_BYTES:
            raise too_large("its text", limits.DOCUMENT_BYTES)
        if not found.text.strip():
            raise UnreadableError("empty_text", "it has no text")
    except UnreadableError as cause:
        failure = Failure(cause.code, f"the file can't be read: {cause.reason}")
        return Document(source, source, "", metadata, failure)
    return Document(source, source, found.text, metadata, None, found.pages)


def read_file(content: Content, name: str, charset: str | None = None, depth: int = 0) -> Text:
    data = content.read(limits.DOCUMENT_BYTES)
    if not data:
        return Text("")
    content, named = Content(io.BytesIO(data)), formats.by_name(name)
    kind = "other" if content.gzipped else formats.by_signature(content)
    if named == "pdf" and b"%PDF-" in data[:1024]:
        kind = "pdf"
    elif named == "workbook" and formats.is_old_office(data):
        kind = "workbook"
    match kind:
        case "pdf":
            return Text(*pdf_pages.read_pdf(data))
        case "docx":
            return Text(isolation.call(docx.to_text, data))
        case "workbook":
            return _joined(workbook.lines(content))
        case "parquet":
            from goodform.documents.readers import parquet

            return _joined(parquet.lines(content))
        case "image":
            raise UnreadableError("scanned", "it is an image, which needs OCR first")
    if named in ("pdf", "docx", "image") and not formats.is_html(data):
        fault = formats.refusal(data)
        if kind is None or not (formats.is_old_office(data) or data.startswith((b"PK", b"{"))):
            ending = name.lower().removesuffix(".gz").rpartition(".")[2]
            fault = UnreadableError("corrupt_file", f"it is not really a .{ending} file")
        raise fault
    if kind:
        raise formats.refusal(data)
    # Markdown may well begin with a tag.
    if named == "html" or (formats.is_html(data) and (named != "text" or b"</html>" in data[-99:])):
        return Text(isolation.call(html.to_text, data, charset))
    if named == "mail":
        return _flattened(mail.parse(data), depth)
    return Text(decoding.to_text(data, charset))


def read_part(item: mail.Mail | mail.Attachment, depth: int = 0) -> Text:
    if isinstance(item, mail.Mail):
        return Text(item.text())
    name = item.name
    if not formats.by_name(name) and item.part.get_content_type() == "text/html":
        name += ".html"
    return read_file(Content(io.BytesIO(item.data)), name, item.part.get_content_charset(), depth)


def _flattened(message: mail.Mail, depth: int) -> Text:
    """An email that was attached as a mere file, and so is a single document."""
    if depth >= limits.MAIL_DEPTH:
        raise UnreadableError("too_large", f"it has emails nested over {depth} deep")
    texts = [message.text()]
    for item in message.everything_attached():
        try:
            texts.append(f"{item.name}\n{read_part(item, depth + 1).text}")
        except UnreadableError as cause:
            raise UnreadableError(cause.code, f"in {item.name}, {cause.reason}") from None
    return Text("\n\n".join(texts))


def _joined(lines: Iterable[str]) -> Text:
    text = io.StringIO()
    for line in lines:
        if text.write(line + "\n") and text.tell() > limits.DOCUMENT_BYTES:
            raise too_large("its text", limits.DOCUMENT_BYTES)
    return Text(text.getvalue().strip())
