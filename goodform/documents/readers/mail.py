"""Splits an email into its body and its attachments, without parsing the attachments."""

import email
import email.policy
import mimetypes
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from email.message import Message

from goodform.documents.readers import decoding, html, isolation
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

    @property
    def data(self) -> bytes:
        return _payload(self.part)


@dataclass(frozen=True)
class Mail:
    name: str
    headers: dict[str, str]
    encrypted: bool
    bodies: list[Message] = field(default_factory=list)
    attached: list["Attachment | Mail"] = field(default_factory=list)

    def everything_attached(self) -> Iterator["Attachment | Mail"]:
        """Includes what is attached to forwarded messages."""
        for item in self.attached:
            yield item
            if isinstance(item, Mail):
                yield from item.everything_attached()

    def text(self) -> str:
        if self.encrypted:
            raise UnreadableError("encrypted", "it is encrypted, or wrapped in a signature")
        head = "\n".join(f"{name}: {value}" for name, value in self.headers.items())
        return "\n\n".join(filter(None, [head, *map(_body_text, self.bodies)]))


def parse(data: bytes) -> Mail:
    if decoding.marked_encoding(data):
        data = decoding.to_text(data).encode()
    try:
        # The newer policy raises on some malformed headers, so it is used only to decode them.
        return _to_mail(email.message_from_bytes(data.lstrip()), "")
    except (RecursionError, ValueError, LookupError) as cause:
        raise UnreadableError("corrupt_file", f"it is damaged ({one_line(cause)})") from None


def _to_mail(message: Message, name: str) -> Mail:
    given = {key.lower(): str(value) for key, value in message.raw_items()}
    headers = {key: _header(given[key.lower()]) for key in _HEADERS if key.lower() in given}
    mail = Mail(name, headers, bool(_ENCRYPTED.fullmatch(message.get_content_type())))
    if not mail.encrypted:
        _sort(message, mail)
    return mail


def _sort(part: Message, mail: Mail, *, shown: bool = True) -> None:
    kind, payload = part.get_content_type(), part.get_payload()
    name = _file_name(part)
    attached = part.get_content_disposition() == "attachment"
    if isinstance(payload, list):
        children = [child for child in payload if isinstance(child, Message)]
        if kind in ("message/rfc822", "message/global") and children:
            inner = children[0]
            if "base64" in str(part.get("Content-Transfer-Encoding")).lower():
                inner["Content-Transfer-Encoding"] = "base64"
                inner = email.message_from_bytes(_payload(inner))
            mail.attached.append(_to_mail(inner, name or "message.eml"))
            return
        best = _best(children) if kind == "multipart/alternative" else None
        for child in children:
            _sort(child, mail, shown=shown and (best is None or child is best))
    elif (kind in _BODIES or kind.startswith("multipart/")) and not (attached or name):
        if shown:
            mail.bodies.append(part)
    else:
        inline = kind.startswith("image/") and "Content-ID" in part and not attached
        if not (inline and len(str(payload)) < _LOGO_CHARACTERS) and not _SIGNATURE.fullmatch(kind):
            name = name or f"attachment{mimetypes.guess_extension(kind) or ''}"
            mail.attached.append(Attachment(name, part))


def _best(versions: list[Message]) -> Message | None:
    """HTML, because it keeps table rows together, and its plain twin is often only a stub."""
    for kind in reversed(_BODIES):
        for version in versions:
            if any(p.get_content_type() == kind and _payload(p).strip() for p in version.walk()):
                return version
    return None


def _payload(part: Message) -> bytes:
    data = part.get_payload(decode=True)
    return data if isinstance(data, bytes) else b""


def _body_text(part: Message) -> str:
    data, charset = _payload(part), part.get_content_charset()
    if part.get_content_type() == "text/html":
        return isolation.call(html.to_text, data, charset)
    return decoding.to_text(data, charset).strip()


def _file_name(part: Message) -> str:
    # Raw bytes in a header would otherwise come back as question marks.
    readable = Message()
    for key, value in part.raw_items():
        if key.lower() in ("content-type", "content-disposition"):
            readable[key] = _unescaped(str(value))
    return re.split(r"[/\\]", _header(readable.get_filename("")))[-1][-200:]


def _unescaped(value: str) -> str:
    return decoding.to_text(value.encode(errors="surrogateescape"))


def _header(value: str) -> str:
    unfolded = " ".join(_unescaped(value).split())
    return " ".join(decoding.mend(email.policy.default.header_factory("x", unfolded)).split())
