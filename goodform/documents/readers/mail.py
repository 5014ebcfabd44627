"""Splits an email into its body and its attachments, without parsing the attachments."""

import email
import email.policy
import mimetypes
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from email.message import Message

from goodform.documents.readers import decoding, html, isolation
from goodform.documents.readers.decoding import TextDecoder
from goodform.documents.readers.file_text import FileText
from goodform.documents.readers.limits import UnreadableError
from goodform.errors import one_line

_HEADERS = ("From", "To", "Cc", "Date", "Subject")
_BODIES = ("text/plain", "text/html")
_SIGNATURE = re.compile(r"application/(x-)?(pkcs7|pgp)-signature")
_ENCRYPTED = re.compile(r"multipart/encrypted|application/(x-)?pkcs7-mime")
# As base64. Anything larger may be a photographed receipt.
_LOGO_CHARACTERS = 64 << 10


@dataclass(frozen=True)
class Attachment:
    name: str
    part: Message
    decoder: TextDecoder

    @property
    def data(self) -> bytes:
        return _payload(self.part)

    @property
    def content_type(self) -> str:
        return self.part.get_content_type()


@dataclass(frozen=True)
class Mail:
    """A message, sorted into the parts that make its body and those that are attached."""

    name: str
    headers: dict[str, str]
    encrypted: bool
    default_charset: str | None
    """For the headers and parts that declare none."""
    bodies: list[Message] = field(default_factory=list)
    attached: list["Attachment | Mail"] = field(default_factory=list)

    def everything_attached(self) -> Iterator["Attachment | Mail"]:
        """Includes what is attached to forwarded messages."""
        for item in self.attached:
            yield item
            if isinstance(item, Mail):
                yield from item.everything_attached()

    @property
    def attached_bytes(self) -> int:
        return 1 + sum(len(a.data) for a in self.everything_attached() if isinstance(a, Attachment))

    def read_body(self) -> FileText:
        return FileText(self.text())

    def text(self) -> str:
        if self.encrypted:
            raise UnreadableError("encrypted", "it is encrypted, or wrapped in a signature")
        head = "\n".join(f"{name}: {value}" for name, value in self.headers.items())
        texts = [head, *map(self._body_text, self.bodies)]
        return "\n\n".join(filter(None, texts))

    def decoder_for(self, part: Message) -> TextDecoder:
        return TextDecoder(declared=part.get_content_charset() or self.default_charset)

    def _body_text(self, part: Message) -> str:
        if part.get_content_type() == "text/html":
            return isolation.call(html.to_text, _payload(part), self.decoder_for(part))
        return self.decoder_for(part).to_text(_payload(part)).strip()


def parse(data: bytes, default_charset: str | None) -> Mail:
    encoding = decoding.detect(data[:4096])
    if decoding.is_wide(encoding) or encoding == "utf-8-sig":
        # An editor has saved it as Unicode text, which the email parser does not expect.
        data = decoding.normalize(data.decode(encoding, "replace")).encode()
    try:
        # The newer policy raises on some malformed headers, so it is used only to decode them.
        return _to_mail(email.message_from_bytes(data.lstrip()), "", default_charset)
    except (RecursionError, ValueError, LookupError) as cause:
        raise UnreadableError("corrupt_file", f"it is damaged ({one_line(cause)})") from None


def _to_mail(message: Message, name: str, default_charset: str | None) -> Mail:
    given = {key.lower(): str(value) for key, value in message.raw_items()}
    headers = {
        key: _header(given[key.lower()], default_charset)
        for key in _HEADERS
        if key.lower() in given
    }
    encrypted = bool(_ENCRYPTED.fullmatch(message.get_content_type()))
    mail = Mail(name, headers, encrypted, default_charset)
    if not encrypted:
        _add_part(mail, message)
    return mail


def _add_part(mail: Mail, part: Message, *, shown: bool = True) -> None:
    """`shown` is false within the versions of the body that another is preferred to."""
    kind = part.get_content_type()
    name = _file_name(part, mail.default_charset)
    is_file = bool(name) or part.get_content_disposition() == "attachment"
    payload = part.get_payload()
    if isinstance(payload, list):
        children = [child for child in payload if isinstance(child, Message)]
        if kind in ("message/rfc822", "message/global") and children:
            forwarded = _forwarded_message(part, children[0])
            mail.attached.append(_to_mail(forwarded, name or "message.eml", mail.default_charset))
            return
        best = _best_version(children) if kind == "multipart/alternative" else None
        for child in children:
            _add_part(mail, child, shown=shown and (best is None or child is best))
    elif (kind in _BODIES or kind.startswith("multipart/")) and not is_file:
        if shown:
            mail.bodies.append(part)
    elif not _is_logo(part) and not _SIGNATURE.fullmatch(kind):
        name = name or f"attachment{mimetypes.guess_extension(kind) or ''}"
        mail.attached.append(Attachment(name, part, mail.decoder_for(part)))


def _forwarded_message(part: Message, inner: Message) -> Message:
    """Some programs send it as base64, which the standard forbids and the parser leaves."""
    if "base64" not in str(part.get("Content-Transfer-Encoding")).lower():
        return inner
    inner["Content-Transfer-Encoding"] = "base64"
    return email.message_from_bytes(_payload(inner))


def _is_logo(part: Message) -> bool:
    return (
        part.get_content_maintype() == "image"
        and "Content-ID" in part
        and part.get_content_disposition() != "attachment"
        and len(str(part.get_payload())) < _LOGO_CHARACTERS
    )


def _best_version(versions: list[Message]) -> Message | None:
    """HTML, because it keeps table rows together, and its plain twin is often only a stub."""
    for kind in reversed(_BODIES):
        for version in versions:
            parts = [part for part in version.walk() if part.get_content_type() == kind]
            if any(_payload(part).strip() for part in parts):
                return version
    return None


def _payload(part: Message) -> bytes:
    data = part.get_payload(decode=True)
    return data if isinstance(data, bytes) else b""


def _file_name(part: Message, charset: str | None) -> str:
    # Raw bytes in a header would otherwise come back as question marks.
    readable = Message()
    for key, value in part.raw_items():
        if key.lower() in ("content-type", "content-disposition"):
            readable[key] = _decode_raw_bytes(str(value), charset)
    path = _header(readable.get_filename(""), charset)
    return re.split(r"[/\\]", path)[-1][-200:]


def _decode_raw_bytes(value: str, charset: str | None) -> str:
    return TextDecoder(declared=charset).to_text(value.encode(errors="surrogateescape"))


def _header(value: str, charset: str | None) -> str:
    unfolded = " ".join(_decode_raw_bytes(value, charset).split())
    decoded = email.policy.default.header_factory("x", unfolded)
    return " ".join(decoding.replace_surrogates(decoded).split())
