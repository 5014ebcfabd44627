"""A message's content in each protocol: its text, and images that are sent in the request."""

import base64
from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, WithJsonSchema, model_validator

from goodform.deployments.protocols import field_tables
from goodform.deployments.protocols.failures import bad_request
from goodform.deployments.protocols.wire import RequestPart, TextPart
from goodform.engine.requests import Image, Message, Role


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
        raise ValueError(
            "a remote image URL is never fetched; send the image itself, in base64, as a data: URL"
        )
    # The stated media type is often wrong, so the file's own first bytes decide.
    header, _, encoded = url.partition(",")
    if not header.lower().endswith(";base64"):
        raise ValueError("an image's data: URL must begin like data:image/png;base64,")
    return _from_base64(encoded)


Base64 = Annotated[bytes, BeforeValidator(_from_base64), WithJsonSchema({"type": "string"})]
DataUrl = Annotated[
    bytes, BeforeValidator(_from_data_url), WithJsonSchema({"type": "string", "pattern": "^data:"})
]


class RefusalPart(RequestPart):
    """What an assistant said in place of an answer."""

    type: Literal["refusal"]
    text: str = Field(alias="refusal")


class ReasoningPart(RequestPart):
    """The reasoning of an earlier turn, which is passed over."""

    type: Literal[field_tables.REASONING_TYPES]  # type: ignore[valid-type]


class _Inline(RequestPart):
    not_honoured = field_tables.IMAGE_PART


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


class ImageBlock(_Inline):
    type: Literal["image"]
    source: ImageSource

    @property
    def data(self) -> bytes:
        return self.source.data or self.source.url or b""


_Words = TextPart | RefusalPart | ReasoningPart
Part = _Words | ChatImage | InputImage | ImageBlock
_BY_TYPE = Field(discriminator="type")
ChatPart = Annotated[
    _Words | ChatImage, _BY_TYPE, BeforeValidator(field_tables.CHAT_PART_KINDS.checked)
]
InputPart = Annotated[
    _Words | InputImage, _BY_TYPE, BeforeValidator(field_tables.INPUT_PART_KINDS.checked)
]
ResultPart = Annotated[
    _Words | ImageBlock, _BY_TYPE, BeforeValidator(field_tables.RESULT_PART_KINDS.checked)
]


def to_message(
    role: Role, content: str | Iterable[Part], lead: str = "", *, field: str = "messages"
) -> Message:
    """Texts are joined by line breaks, and images keep their place.

    `lead` comes before it all. `field` is the one that holds the conversation.
    """
    if isinstance(content, str):
        return Message(role, lead + content)
    text, separator = lead, ""
    images: list[Image] = []
    for part in content:
        if isinstance(part, ReasoningPart):
            if role != "assistant":
                raise bad_request(
                    "only an assistant's message can have reasoning; send text", field
                )
        elif isinstance(part, TextPart | RefusalPart):
            text += separator + part.text
            separator = "\n"
        else:
            images.append(Image(part.data, len(text)))
            separator = ""
    if images and role not in ("user", "tool"):
        raise bad_request("only a user's message or a tool's result can have an image", field)
    return Message(role, text, images=tuple(images))
