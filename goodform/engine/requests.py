"""The one request and the one stream of events that every protocol and job is translated to."""

from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from goodform.grammar.constraints import Constraint
from goodform.settings import OnTokenLimit

FinishReason = Literal["stop", "length"]


@dataclass(frozen=True)
class Message:
    role: Literal["system", "user", "assistant"]
    content: str


@dataclass(frozen=True)
class Sampling:
    max_tokens: int | None = None
    """None allows all that the context has room for."""
    temperature: float = 1.0
    top_p: float = 1.0
    top_k: int = 0
    presence_penalty: float = 0.0
    frequency_penalty: float = 0.0
    repetition_penalty: float = 1.0
    seed: int | None = None
    stop: tuple[str, ...] = ()
    """Not applied under a constraint, where stopping early could only break the answer."""
    top_logprobs: int | None = None
    """Set, even to 0, to get each token's probability from before the mask."""


@dataclass(frozen=True)
class Request:
    messages: tuple[Message, ...]
    constraint: Constraint | None = None
    sampling: Sampling = Sampling()
    n: int = 1
    stream: bool = False
    """Whether text is wanted as it is generated. Text that was sent can't be retried."""
    on_token_limit: OnTokenLimit | Literal["retry"] = "error"
    template_arguments: dict[str, Any] = field(default_factory=dict)
    answer_start: tuple[int, ...] = ()
    """Tokens that an unconstrained answer goes on from. They are not part of its text."""


@dataclass(frozen=True)
class Candidate:
    id: int
    piece: bytes
    logprob: float


@dataclass(frozen=True)
class Token(Candidate):
    alternatives: tuple[Candidate, ...] = ()
    """The model's likeliest tokens at this place before the mask, best first."""


@dataclass(frozen=True)
class Attempt:
    text: str
    finish_reason: FinishReason
    token_count: int
    tokens: tuple[Token, ...] = ()
    """Empty unless `top_logprobs` was set."""
    errors: tuple[str, ...] = ()
    closed_early: tuple[str, ...] | None = None
    """Set if the JSON was ended at the token limit: the fields that were cut or filled in."""


@dataclass(frozen=True)
class Delta:
    index: int
    text: str


@dataclass(frozen=True)
class Answer:
    """Ends one choice. The last attempt is the answer, and valid if it finished with `stop`."""

    index: int
    prompt_tokens: int
    attempts: tuple[Attempt, ...]

    @property
    def final(self) -> Attempt:
        return self.attempts[-1]


Event: TypeAlias = Delta | Answer
