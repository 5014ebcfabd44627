"""An email, from whatever file, as its headers, its body and its attachments."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from goodform.documents.readers import html, isolation, limits, rtf
from goodform.documents.readers.decoding import TextDecoder
from goodform.documents.readers.file_text import PICTURE_MARK, FileText
from goodform.documents.readers.limits import UnreadableError

INLINE_BYTES = 48 << 10
"""A smaller inline picture is part of the body. A larger one may be a photographed receipt."""


@dataclass(frozen=True)
class Body:
    kind: Literal["plain", "html", "rtf"]
    data: bytes
    decoder: TextDecoder


@dataclass(frozen=True)
class InlinePicture:
    content_id: str
    data: bytes


@dataclass(frozen=True)
class Attachment:
    name: str
    data: bytes
    content_type: str
    decoder: TextDecoder
    problem: UnreadableError | None = None
    """Why the email gives no content for it."""


@dataclass(frozen=True)
class Mail:
    """A message, sorted into the parts that make its body and those that are attached."""

    name: str
    headers: dict[str, str]
    problem: UnreadableError | None = None
    """Why its body can't be read."""
    bodies: list[Body] = field(default_factory=list)
    pictures: list[InlinePicture] = field(default_factory=list)
    attached: list["Attachment | Mail"] = field(default_factory=list)

    def everything_attached(self) -> Iterator["Attachment | Mail"]:
        """Includes what is attached to forwarded messages."""
        for item in self.attached:
            yield item
            if isinstance(item, Mail):
                yield from item.everything_attached()

    def read_body(self) -> FileText:
        """An inline picture is marked where the HTML shows it, or else at the end."""
        if self.problem:
            raise self.problem
        head = "\n".join(f"{name}: {value}" for name, value in self.headers.items())
        parts = [FileText(head), *map(self._read, self.bodies)]
        shown = {picture for part in parts for picture in part.pictures}
        for picture in self.pictures:
            if picture.data not in shown:
                parts.append(FileText(PICTURE_MARK, pictures=(picture.data,)))
        # Only a part that has pictures has marks. In any other, the character is the sender's.
        texts = [p.text if p.pictures else p.text.replace(PICTURE_MARK, "") for p in parts]
        return FileText(
            "\n\n".join(filter(None, texts)),
            pictures=tuple(picture for part in parts for picture in part.pictures),
            unread_pictures=sum(part.unread_pictures for part in parts),
        )

    def _read(self, body: Body) -> FileText:
        if body.kind == "html":
            inline = {picture.content_id: picture.data for picture in self.pictures}
            return isolation.call(html.read, body.data, body.decoder, inline)
        if body.kind == "rtf":
            return isolation.call(rtf.read, body.data)
        return FileText(body.decoder.to_text(body.data).strip())


def encrypted() -> UnreadableError:
    return UnreadableError("encrypted", "it is encrypted, or wrapped in a signature")


def attachment_name(path: str) -> str:
    return re.split(r"[/\\]", path)[-1][-limits.NAME_CHARACTERS :]
