"""All that extraction knows of a model: a request in, and text with token probabilities out."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from goodform.engine.requests import Answer, Event, Request, Token
from goodform.errors import SpeculationError

TokenListener: TypeAlias = Callable[[Sequence[Token]], None]


@dataclass(frozen=True)
class Capabilities:
    """What some models can do and others can't."""

    raw_probabilities: bool = True
    """Whether its token probabilities are from before the mask."""

    def check_can_audit(self, message_prefix: str = "") -> None:
        if not self.raw_probabilities:
            raise SpeculationError(
                f"{message_prefix}the audit needs probabilities from before the mask, which a "
                "speculating engine hides; use a model without `speculate`, or turn the audit off"
            )


class LanguageModel(ABC):
    @property
    @abstractmethod
    def context_length(self) -> int:
        """The most tokens that a prompt and its answer may have together."""

    @property
    @abstractmethod
    def capabilities(self) -> Capabilities: ...

    @abstractmethod
    def count_prompt_tokens(self, request: Request) -> int: ...

    @abstractmethod
    def count_tokens(self, text: str) -> int: ...

    @abstractmethod
    def generate(self, request: Request) -> AsyncGenerator[Event]:
        """Yield each choice's deltas, if the request streams, and then its answer.

        Raises RequestError if this request fails, and EngineError if the model is out of service.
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
