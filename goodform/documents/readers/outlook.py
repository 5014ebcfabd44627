"""Splits an Outlook .msg file into its body and its attachments. It runs in a child process."""

import contextlib
import email.utils
import io
import mimetypes
from dataclasses import dataclass, replace
from functools import cached_property

import compressed_rtf
import olefile
from oxmsg.domain import constants as tags
from oxmsg.domain.encodings import encoding_from_codepage
from oxmsg.properties import Properties
from oxmsg.storage import Storage

from goodform.documents.readers import decoding, mail, mime, rtf_html
from goodform.documents.readers.decoding import TextDecoder
from goodform.documents.readers.limits import UnreadableError
from goodform.documents.readers.mail import Attachment, Body, InlinePicture, Mail

# How many bytes come before the properties, in each kind of storage.
_FILE_HEADER = 32
_ATTACHED_MESSAGE_HEADER = 24
_PART_HEADER = 8
_PROPERTIES = "__properties_version1.0"
_ATTACHED_OBJECT = "__substg1.0_3701000D"
# Where Acrobat, a pasted picture and Office keep the file of an embedded object.
_OBJECT_STREAMS = ("CONTENTS", "Package")
_SHOWN_IN_HTML = 0x4
_RECIPIENT_HEADERS = {1: "To", 2: "Cc"}


@dataclass(frozen=True)
class _Item:
    """A message, an attachment or a recipient.

    oxmsg's own classes for these don't reach attached messages, and fail on one bad character.
    """

    storage: Storage
    header_bytes: int
    charset: str | None
    """Of the strings that are not Unicode."""

    @cached_property
    def properties(self) -> Properties:
        return Properties(self.storage, self.header_bytes)

    @cached_property
    def streams(self) -> dict[str, bytes]:
        return {stream.name: stream.bytes_ for stream in self.storage.streams}

    def binary(self, tag: int, kind: int = tags.PTYP_BINARY) -> bytes:
        return self.streams.get(f"__substg1.0_{tag:04X}{kind:04X}", b"")

    def text(self, tag: int) -> str:
        if wide := self.binary(tag, tags.PTYP_STRING):
            return decoding.normalize(wide.decode("utf-16-le", "replace")).rstrip("\0")
        narrow = self.binary(tag, tags.PTYP_STRING8).rstrip(b"\0")
        return TextDecoder(declared=self.charset).to_text(narrow)

    def line(self, *tags: int) -> str:
        """The first of these properties that is not blank."""
        return next(filter(None, (" ".join(self.text(tag).split()) for tag in tags)), "")

    def number(self, tag: int) -> int:
        return self.properties.int_prop_value(tag) or 0

    def code_page(self, tag: int) -> str | None:
        return encoding_from_codepage(self.number(tag)) if self.number(tag) else None


def parse(data: bytes, default_charset: str | None) -> Mail:
    # By default, olefile gives what there is of a stream that is cut short.
    with olefile.OleFileIO(io.BytesIO(data), raise_defects=olefile.DEFECT_INCORRECT) as file:
        if not file.exists(_PROPERTIES):
            raise UnreadableError("unsupported_format", "it is not really an Outlook message")
        root = Storage.from_ole(file)
    return _to_mail(_Item(root, _FILE_HEADER, default_charset), "")


def _to_mail(message: _Item, name: str) -> Mail:
    own = message.code_page(tags.PID_MESSAGE_CODEPAGE)
    internet = message.code_page(tags.PID_INTERNET_CODEPAGE)
    message = replace(message, charset=own or internet or message.charset)
    attachments = [
        _Item(storage, _PART_HEADER, message.charset)
        for storage in message.storage.iter_attachment_storages()
    ]
    result = Mail(name, _headers(message))
    message_class = message.line(tags.PID_MESSAGE_CLASS).lower()
    if ".smime" in message_class and len(attachments) == 1:
        # Outlook keeps all of a signed or encrypted message in one attachment.
        if not message_class.endswith(".multipartsigned"):
            return replace(result, problem=mail.encrypted())
        signed = mime.parse(attachments[0].binary(tags.PID_ATTACH_DATA_BINARY), message.charset)
        return replace(signed, name=name, headers=result.headers)
    try:
        result.bodies.append(_body(message, internet or message.charset))
    except UnreadableError as cause:
        result = replace(result, problem=cause)
    for attachment in attachments:
        _add_attachment(result, attachment)
    return result


def _headers(message: _Item) -> dict[str, str]:
    """A message that came over the Internet has kept its own, which are preferred."""
    recipients: dict[str, list[str]] = {"To": [], "Cc": []}
    for storage in message.storage.iter_recipient_storages():
        person = _Item(storage, _PART_HEADER, message.charset)
        if header := _RECIPIENT_HEADERS.get(person.number(tags.PID_RECIPIENT_TYPE) & 0xF):
            address = person.line(tags.PID_SMTP_ADDRESS, tags.PID_EMAIL_ADDRESS)
            recipients[header].append(_mailbox(person.line(tags.PID_DISPLAY_NAME), address))
    sender = _mailbox(
        message.line(tags.PID_SENDER_NAME, tags.PID_SENT_REPRESENTING_NAME),
        message.line(tags.PID_SENDER_SMTP_ADDRESS, tags.PID_SENDER_EMAIL_ADDRESS),
    )
    date_of = message.properties.date_prop_value
    date = date_of(tags.PID_CLIENT_SUBMIT_TIME) or date_of(tags.PID_MESSAGE_DELIVERY_TIME)
    headers = {
        "From": sender,
        "To": ", ".join(recipients["To"]) or message.line(tags.PID_DISPLAY_TO),
        "Cc": ", ".join(recipients["Cc"]) or message.line(tags.PID_DISPLAY_CC),
        "Date": email.utils.format_datetime(date) if date else "",
    }
    transport = message.text(tags.PID_TRANSPORT_MESSAGE_HEADERS)
    headers |= mime.parse(transport.encode(), "utf-8").headers
    # The subject can be edited after a message has arrived.
    if subject := message.line(tags.PID_SUBJECT):
        headers["Subject"] = subject
    return {name: value for name, value in headers.items() if value}


def _mailbox(name: str, address: str) -> str:
    """Within Exchange an address is a path in its directory, which means nothing to a reader."""
    if "@" not in address or name == address:
        return name or address
    return f"{name} <{address}>" if name else address


def _body(message: _Item, html_charset: str | None) -> Body:
    """HTML, or else RTF, because they keep table rows together and plain text does not."""
    if (page := message.binary(tags.PID_HTML).rstrip(b"\0")).strip():
        return Body("html", page, TextDecoder(declared=html_charset))
    if (markup := message.text(tags.PID_BODY_HTML)).strip():
        return Body("html", markup.encode(), TextDecoder("utf-8"))
    plain = Body("plain", message.text(tags.PID_BODY).encode(), TextDecoder("utf-8"))
    packed = message.binary(tags.PID_RTF_COMPRESSED)
    if not packed:
        return plain
    # The library raises nothing more specific.
    with contextlib.suppress(Exception):
        rtf = compressed_rtf.decompress(packed).rstrip(b"\0")
        if rtf_html.wraps_html(rtf):
            return Body("html", rtf_html.unwrap(rtf).encode(), TextDecoder("utf-8"))
        if not (rtf_html.wraps_text(rtf) and plain.data.strip()):
            return Body("rtf", rtf, TextDecoder())
    if not plain.data.strip():
        raise UnreadableError("corrupt_file", "its body is damaged")
    return plain


def _add_attachment(result: Mail, attachment: _Item) -> None:
    name = mail.attachment_name(
        attachment.line(tags.PID_ATTACH_LONG_FILENAME, tags.PID_ATTACH_FILENAME)
    )
    data = attachment.binary(tags.PID_ATTACH_DATA_BINARY)
    problem = None
    inner = next((s for s in attachment.storage.storages if s.name == _ATTACHED_OBJECT), None)
    if inner:
        embedded = _Item(inner, _ATTACHED_MESSAGE_HEADER, attachment.charset)
        if _PROPERTIES in embedded.streams:
            result.attached.append(_to_mail(embedded, name or "message.msg"))
            return
        data = next(filter(None, map(embedded.streams.get, _OBJECT_STREAMS)), b"")
        if not data:
            reason = "it is an embedded object; save it from Outlook as a file"
            problem = UnreadableError("unsupported_format", reason)
    elif not data and attachment.number(tags.PID_ATTACH_METHOD) > 1:
        problem = UnreadableError("unsupported_format", "it is only a link to another file")
    kind = attachment.line(tags.PID_ATTACH_MIME_TAG).lower() or mimetypes.guess_type(name)[0] or ""
    content_id = attachment.line(tags.PID_ATTACH_CONTENT_ID).strip("<>")
    # Outlook gives a content id to ordinary attachments too.
    is_inline = attachment.number(tags.PID_ATTACH_FLAGS) & _SHOWN_IN_HTML or (
        content_id and any(f"cid:{content_id}".encode() in body.data for body in result.bodies)
    )
    if is_inline and kind.startswith("image/") and 0 < len(data) < mail.INLINE_BYTES:
        result.pictures.append(InlinePicture(content_id, data))
        return
    name = name or f"attachment{mimetypes.guess_extension(kind) or ''}"
    result.attached.append(Attachment(name, data, kind, TextDecoder(), problem))
