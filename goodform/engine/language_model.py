"""All that extraction knows of a model: a request in, and text with token probabilities out."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from goodform.engine.requests import Answer, Event, Image, Request, Token
from goodform.errors import ImageError, VisionError

TokenListener: TypeAlias = Callable[[Sequence[Token]], None]


@dataclass(frozen=True)
class Capabilities:
    """What some models can do and others can't."""

    max_images: int = 0
    """How many images one prompt may have. It is 0 for a model that can't see."""
    adapters: frozenset[str] = frozenset()
    """The digests of the learnt contracts whose adapters it has."""
    is_remote: bool = False
    """Whether another server runs it. Then no answer can be begun for it, it takes no grammar but
    JSON's, its tokens are counted by guess, and only unconstrained answers have probabilities."""
    takes_constraints: bool = True

    def check_can_see(self, message_prefix: str = "") -> None:
        if not self.max_images:
            raise VisionError(
                f"{message_prefix}the model can't see images: it takes only text, or its engine's "
                "settings allow none; use a vision model, such as "
                "HuggingFaceTB/SmolVLM-256M-Instruct"
            )

    def check_image_count(self, count: int) -> None:
        if count:
            self.check_can_see()
        if count > self.max_images:
            raise ImageError(f"the prompt has {count} images, and the limit is {self.max_images}")


class LanguageModel(ABC):
    @property
    @abstractmethod
    def context_length(self) -> int:
        """The most tokens that a prompt and its answer may have together."""

    @property
    @abstractmethod
    def capabilities(self) -> Capabilities: ...

    @abstractmethod
    def count_prompt_tokens(self, request: Request) -> int:
        """For a request without images."""

    @abstractmethod
    def count_tokens(self, text: str) -> int: ...

    async def count_image_tokens(self, image: Image) -> int:
        """How many tokens the image adds to a prompt. Every model that can see implements this."""
        raise NotImplementedError

    @abstractmethod
    def generate(self, request: Request) -> AsyncGenerator[Event]:
        """Yield each choice's deltas, if the request streams, and then its answer.

        Raises RequestError if this request fails, and EngineError or EndpointError if the model is
        out of service.
        """

    async def answer(self, request: Request, on_tokens: TokenListener | None = None) -> Answer:
        """The answer to a request for one choice. `on_tokens` gets its tokens as they come."""
        events = self.generate(replace(request, stream=True) if on_tokens else request)
        async with contextlib.aclosing(events):
            async for event in events:
                if isinstance(event, Answer):
                    answer = event
                elif on_tokens:
                    on_tokens(event.tokens)
        return answer


class PresetModel(LanguageModel):
    """A model whose every request gets the same values for some fields, such as its adapter."""

    def __init__(self, base: LanguageModel, **fields: Any) -> None:
        self._base = base
        self._fields = fields

    @property
    def context_length(self) -> int:
        return self._base.context_length

    @property
    def capabilities(self) -> Capabilities:
        return self._base.capabilities

    def count_prompt_tokens(self, request: Request) -> int:
        return self._base.count_prompt_tokens(request)

    def count_tokens(self, text: str) -> int:
        return self._base.count_tokens(text)

    async def count_image_tokens(self, image: Image) -> int:
        return await self._base.count_image_tokens(image)

    def generate(self, request: Request) -> AsyncGenerator[Event]:
        return self._base.generate(replace(request, **self._fields))
