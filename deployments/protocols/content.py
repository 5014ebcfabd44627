"""A message's content in each protocol: its text, and images that are sent in the request."""

import base64
from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Discriminator, Tag, WithJsonSchema, model_validator

from goodform.deployments.protocols.failures import bad_request
from goodform.deployments.protocols.wire import RequestPart, TextPart
from goodform.engine.requests import Image, Message, Role

_SEND_INLINE = "send the image itself, in base64"
_NO_FILES = f"a file id can't be used, since this server stores no files; {_SEND_INLINE}"


def _from_base64(encoded: Any) -> bytes:
    if not isinstance(encoded, str):
        raise ValueError("an image must be a string in base64")
    # Many encoders break their lines, and some leave out the padding.
    compact = "".join(encoded.split()).rstrip("=")
    try:
        return base64.b64decode(compact + "=" * (-len(compact) % 4), validate=True)
    except ValueError:
        raise ValueError("the image is not valid base64") from None


def _from_data_url(url: Any) -> bytes:
    if not isinstance(url, str):
        raise ValueError("an image's URL must be a string")
    if url[:5].lower() != "data:":
        # A caller could otherwise make the server read from its own network.
        raise ValueError(f"a remote image URL is never fetched; {_SEND_INLINE}, as a data: URL")
    # The stated media type is often wrong, so the file's own first bytes decide.
    header, _, encoded = url.partition(",")
    if not header.lower().endswith(";base64"):
        raise ValueError("an image's data: URL must begin like data:image/png;base64,")
    return _from_base64(encoded)


Base64 = Annotated[bytes, BeforeValidator(_from_base64), WithJsonSchema({"type": "string"})]
DataUrl = Annotated[
    bytes, BeforeValidator(_from_data_url), WithJsonSchema({"type": "string", "pattern": "^data:"})
]


class _Inline(RequestPart):
    """Holds an image, where a hosted service would also take the id of an uploaded file."""

    @model_validator(mode="before")
    @classmethod
    def _refuse_file_id(cls, part: Any) -> Any:
        if isinstance(part, dict) and part.get("file_id") is not None:
            raise ValueError(_NO_FILES)
        return part


class ImageUrl(_Inline):
    url: DataUrl


class ChatImage(_Inline):
    type: Literal["image_url"]
    image_url: Annotated[
        ImageUrl, BeforeValidator(lambda url: {"url": url} if isinstance(url, str) else url)
    ]

    @property
    def data(self) -> bytes:
        return self.image_url.url


class InputImage(_Inline):
    type: Literal["input_image"]
    image_url: DataUrl

    @property
    def data(self) -> bytes:
        return self.image_url


class ImageSource(_Inline):
    type: Literal["base64", "url"]
    media_type: str = ""
    data: Base64 | None = None
    url: DataUrl | None = None

    @model_validator(mode="after")
    def _has_an_image(self) -> Self:
        if not (self.data or self.url):
            raise ValueError("the image has no data")
        return self


class ImageBlock(RequestPart):
    type: Literal["image"]
    source: ImageSource

    @property
    def data(self) -> bytes:
        return self.source.data or self.source.url or b""


def _text_or(image_type: str) -> Discriminator:
    def tag(part: Any) -> str | None:
        kind = part.get("type") if isinstance(part, dict) else None
        if kind == image_type:
            return "ImagePart"
        return "TextPart" if kind in ("text", "input_text", "output_text") else None

    message = f"a part must be text, or have the type '{image_type}'"
    return Discriminator(tag, custom_error_type="content_part", custom_error_message=message)


# An error's location leaves out tags that look like the names of classes.
_Text = Annotated[TextPart, Tag("TextPart")]
_IMAGE = Tag("ImagePart")
ChatContent = str | list[Annotated[_Text | Annotated[ChatImage, _IMAGE], _text_or("image_url")]]
InputContent = str | list[Annotated[_Text | Annotated[InputImage, _IMAGE], _text_or("input_image")]]
BlockContent = str | list[Annotated[_Text | Annotated[ImageBlock, _IMAGE], _text_or("image")]]


def to_message(
    role: Role,
    content: str | Iterable[TextPart | ChatImage | InputImage | ImageBlock],
    lead: str = "",
) -> Message:
    """Texts are joined by line breaks, and images keep their place. `lead` comes before it all."""
    if isinstance(content, str):
        return Message(role, lead + content)
    text, separator = lead, ""
    images: list[Image] = []
    for part in content:
        if isinstance(part, TextPart):
            text += separator + part.text
            separator = "\n"
        else:
            images.append(Image(part.data, len(text)))
            separator = ""
    if images and role not in ("user", "tool"):
        raise bad_request("only a user's message or a tool's result can have an image", "messages")
    return Message(role, text, images=tuple(images))
