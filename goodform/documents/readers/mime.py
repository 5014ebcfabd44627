"""Splits an .eml file into its body and its attachments, without parsing the attachments."""

import email
import email.policy
import mimetypes
import re
from email.message import Message

from goodform.documents.readers import decoding, mail
from goodform.documents.readers.decoding import TextDecoder
from goodform.documents.readers.limits import UnreadableError
from goodform.documents.readers.mail import Attachment, Body, InlinePicture, Mail
from goodform.errors import one_line

_HEADERS = ("From", "To", "Cc", "Date", "Subject")
_BODIES = ("text/plain", "text/html")
_SIGNATURE = re.compile(r"application/(x-)?(pkcs7|pgp)-signature")
_ENCRYPTED = re.compile(r"multipart/encrypted|application/(x-)?pkcs7-mime")


def parse(data: bytes, default_charset: str | None) -> Mail:
    """`default_charset` is for the headers and parts that declare none."""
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
    if _ENCRYPTED.fullmatch(message.get_content_type()):
        return Mail(name, headers, mail.encrypted())
    result = Mail(name, headers)
    _add_part(result, message, default_charset)
    return result


def _add_part(result: Mail, part: Message, charset: str | None, *, shown: bool = True) -> None:
    """`shown` is false within the versions of the body that another is preferred to."""
    kind = part.get_content_type()
    name = _file_name(part, charset)
    is_file = bool(name) or part.get_content_disposition() == "attachment"
    decoder = TextDecoder(declared=part.get_content_charset() or charset)
    payload = part.get_payload()
    if isinstance(payload, list):
        children = [child for child in payload if isinstance(child, Message)]
        if kind in ("message/rfc822", "message/global") and children:
            forwarded = _forwarded_message(part, children[0])
            result.attached.append(_to_mail(forwarded, name or "message.eml", charset))
            return
        best = _best_version(children) if kind == "multipart/alternative" else None
        for child in children:
            _add_part(result, child, charset, shown=shown and (best is None or child is best))
    elif (kind in _BODIES or kind.startswith("multipart/")) and not is_file:
        if shown:
            body = Body("html" if kind == "text/html" else "plain", _payload(part), decoder)
            result.bodies.append(body)
    elif _is_small_inline_picture(part):
        content_id = str(part["Content-ID"]).strip().strip("<>")
        result.pictures.append(InlinePicture(content_id, _payload(part)))
    elif not _SIGNATURE.fullmatch(kind):
        name = name or f"attachment{mimetypes.guess_extension(kind) or ''}"
        result.attached.append(Attachment(name, _payload(part), kind, decoder))


def _forwarded_message(part: Message, inner: Message) -> Message:
    """Some programs send it as base64, which the standard forbids and the parser leaves."""
    if "base64" not in str(part.get("Content-Transfer-Encoding")).lower():
        return inner
    inner["Content-Transfer-Encoding"] = "base64"
    return email.message_from_bytes(_payload(inner))


def _is_small_inline_picture(part: Message) -> bool:
    return (
        part.get_content_maintype() == "image"
        and "Content-ID" in part
        and part.get_content_disposition() != "attachment"
        # Measured as base64.
        and len(str(part.get_payload())) < mail.INLINE_BYTES * 4 // 3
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
    return mail.attachment_name(_header(readable.get_filename(""), charset))


def _decode_raw_bytes(value: str, charset: str | None) -> str:
    return TextDecoder(declared=charset).to_text(value.encode(errors="surrogateescape"))


def _header(value: str, charset: str | None) -> str:
    unfolded = " ".join(_decode_raw_bytes(value, charset).split())
    decoded = email.policy.default.header_factory("x", unfolded)
    return " ".join(decoding.replace_surrogates(decoded).split())
