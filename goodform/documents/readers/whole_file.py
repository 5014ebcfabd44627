"""Makes exactly one document of a file or an attachment, whatever it turns out to hold."""

import io
from collections.abc import Callable, Iterable
from typing import Any

from goodform.documents.document import Document, Failure
from goodform.documents.readers import (
    docx,
    formats,
    html,
    isolation,
    limits,
    mail,
    paged,
    workbook,
)
from goodform.documents.readers.content import FileContent
from goodform.documents.readers.file_text import FileText
from goodform.documents.readers.limits import UnreadableError, too_large
from goodform.documents.readers.options import OcrOptions


def to_document(read: Callable[[], FileText], source: str, metadata: dict[str, Any]) -> Document:
    try:
        found = read()
        if len(found.text) > limits.DOCUMENT_BYTES:
            raise too_large("its text", limits.DOCUMENT_BYTES)
        if not found.text.strip():
            raise UnreadableError("empty_text", "it has no text")
    except UnreadableError as cause:
        failure = Failure(cause.code, f"the file can't be read: {cause.reason}")
        return Document(source, source, "", metadata, failure)
    return Document(
        source,
        source,
        found.text,
        metadata,
        pages=found.pages,
        unread_pictures=found.unread_pictures,
        uncertain_words=found.uncertain_words,
    )


def read_file(content: FileContent, name: str, depth: int = 0) -> FileText:
    """`depth` counts the emails that the file lies within."""
    data = content.read(limits.DOCUMENT_BYTES)
    if not data:
        return FileText("")
    content = FileContent(io.BytesIO(data), content.decoder)
    named = formats.by_name(name)
    kind = "other" if content.gzipped else formats.by_signature(content)
    if named == "pdf" and b"%PDF-" in data[:1024]:
        kind = "pdf"
    elif named == "workbook" and formats.is_old_office(data):
        kind = "workbook"
    match kind:
        case "pdf":
            return paged.read_pdf(data, OcrOptions())
        case "docx":
            return FileText(isolation.call(docx.to_text, data))
        case "workbook":
            return _joined(workbook.lines(content))
        case "parquet":
            from goodform.documents.readers import parquet

            return _joined(parquet.lines(content))
        case "image":
            return paged.read_image(data, OcrOptions())
    if named in ("pdf", "docx", "image") and not formats.is_html(content):
        if kind and (formats.is_old_office(data) or data.startswith((b"PK", b"{"))):
            raise formats.refusal(data)
        ending = name.lower().removesuffix(".gz").rpartition(".")[2]
        raise UnreadableError("corrupt_file", f"it is not really a .{ending} file")
    if kind:
        raise formats.refusal(data)
    # Markdown may well begin with a tag, so a text file must also end as a web page does.
    is_web_page = formats.is_html(content) and (named != "text" or b"</html>" in data[-99:])
    if named == "html" or is_web_page:
        return FileText(isolation.call(html.to_text, data, content.decoder))
    if named == "mail":
        return _flattened(mail.parse(data, content.decoder.chosen), depth)
    return FileText(content.decoder.to_text(data))


def read_part(item: mail.Mail | mail.Attachment, depth: int = 0) -> FileText:
    if isinstance(item, mail.Mail):
        return FileText(item.text())
    name = item.name
    if not formats.by_name(name) and item.part.get_content_type() == "text/html":
        name += ".html"
    return read_file(FileContent(io.BytesIO(item.data), item.decoder), name, depth)


def _flattened(message: mail.Mail, depth: int) -> FileText:
    """An email that was attached as a mere file, and so is a single document."""
    if depth >= limits.MAIL_DEPTH:
        raise UnreadableError("too_large", f"it has emails nested over {depth} deep")
    texts = [message.text()]
    for item in message.everything_attached():
        try:
            texts.append(f"{item.name}\n{read_part(item, depth + 1).text}")
        except UnreadableError as cause:
            raise UnreadableError(cause.code, f"in {item.name}, {cause.reason}") from None
    return FileText("\n\n".join(texts))


def _joined(lines: Iterable[str]) -> FileText:
    text = io.StringIO()
    for line in lines:
        text.write(line + "\n")
        if text.tell() > limits.DOCUMENT_BYTES:
            raise too_large("its text", limits.DOCUMENT_BYTES)
    return FileText(text.getvalue().strip())
