"""The one request and the one stream of events that every protocol and job is translated to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias

from goodform.grammar.constraints import Constraint
from goodform.settings import OnTokenLimit

FinishReason = Literal["stop", "length"]
Role = Literal["system", "user", "assistant", "tool"]


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: str = ""
    """As JSON."""


@dataclass(frozen=True)
class Image:
    data: bytes = field(repr=False)
    """An image file, which only the engine decodes."""
    offset: int = 0
    """Where it stands in its message's content, in characters."""


@dataclass(frozen=True)
class Message:
    role: Role
    content: str
    calls: tuple[ToolCall, ...] = ()
    call_id: str = ""
    """In a tool's result, the call that it answers."""
    images: tuple[Image, ...] = ()
    """In the order of their offsets."""


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: Mapping[str, Any]


@dataclass(frozen=True)
class Tools:
    offered: tuple[Tool, ...]
    required: bool = False
    parallel: bool = True


@dataclass(frozen=True)
class Sampling:
    max_tokens: int | None = None
    """None allows all that the context has room for."""
    temperature: float = 1.0
    top_p: float = 1.0
    top_k: int = 0
    min_p: float = 0.0
    presence_penalty: float = 0.0
    frequency_penalty: float = 0.0
    repetition_penalty: float = 1.0
    seed: int | None = None
    logit_bias: Mapping[int, float] | None = None
    top_logprobs: int | None = None
    """Set, even to 0, to get each token's probability from before the mask."""
    # A constraint decides where its answer ends, so the rest apply only to plain text.
    stop: tuple[str, ...] = ()
    stop_token_ids: tuple[int, ...] = ()
    min_tokens: int = 0
    ignore_eos: bool = False
    include_stop_str_in_output: bool = False

    left_to_the_model: frozenset[str] = frozenset()
    """The options that the caller did not give, for which a model may have values of its own."""

    def with_defaults(self, defaults: Mapping[str, Any]) -> "Sampling":
        taken = {name: defaults[name] for name in self.left_to_the_model & defaults.keys()}
        return replace(self, left_to_the_model=frozenset(), **taken)

    def with_shifted_seed(self, shift: int) -> "Sampling":
        return self if self.seed is None else replace(self, seed=(self.seed + shift) % 2**63)

    def without_stops(self) -> "Sampling":
        """Without the options that say where text ends."""
        return replace(
            self,
            stop=(),
            stop_token_ids=(),
            min_tokens=0,
            ignore_eos=False,
            include_stop_str_in_output=False,
        )


@dataclass(frozen=True)
class Request:
    messages: tuple[Message, ...]
    constraint: Constraint | None = None
    sampling: Sampling = Sampling()
    n: int = 1
    stream: bool = False
    """Whether text is wanted as it is generated. Text that was sent can't be retried."""
    on_token_limit: OnTokenLimit = "error"
    template_arguments: dict[str, Any] = field(default_factory=dict)
    prompts: tuple[str | tuple[int, ...], ...] = ()
    """In place of messages: texts or tokens to go on from, each for `n` choices."""
    tools: Tools | None = None
    reasoning: bool | None = None
    """Whether to reason before the answer. None leaves that to the model's chat template."""
    reasoning_budget: int | None = None
    answer_lead: str = ""
    """Put in the model's mouth before its answer. A constraint holds for what follows."""
    answer_start: str | tuple[int, ...] = ()
    """What an unconstrained answer goes on from. It is not part of the answer's text."""
    masked: bool = True
    """Without the mask, only validation and retries enforce the constraint."""
    caller_retries: bool = False
    """If so, one attempt is made, and it is returned even if it is not valid."""
    adapter: str | None = None
    """The digest of a learnt contract, whose adapter is to answer."""
    draft_group: str | None = None
    """Requests that name the same group have similar answers, and are drafted from each other's."""
    cache_salt: str | None = None
    """Only requests with the same salt share cached prompts, or draft from each other's answers."""

    @property
    def texts(self) -> Sequence[str | tuple[int, ...]]:
        return self.prompts or [message.content for message in self.messages]

    @property
    def images(self) -> tuple[Image, ...]:
        return tuple(image for message in self.messages for image in message.images)


@dataclass(frozen=True)
class Candidate:
    """A token that the model could write next."""

    id: int
    piece: bytes
    """The bytes that it writes."""
    logprob: float


@dataclass(frozen=True)
class Token(Candidate):
    """A token that the model wrote."""

    alternatives: tuple[Candidate, ...] = ()
    """The model's likeliest tokens at this place before the mask, best first."""


@dataclass(frozen=True)
class Attempt:
    """One generation, from the prompt to its end."""

    text: str
    finish_reason: FinishReason
    token_count: int
    tokens: tuple[Token, ...] = ()
    """Empty unless `top_logprobs` was set."""
    errors: tuple[str, ...] = ()
    closed_early: tuple[str, ...] | None = None
    """Set if the JSON was ended at the token limit: the fields that were cut or filled in."""
    stop_string: str | None = None


@dataclass(frozen=True)
class Delta:
    """The next stretch of a streamed choice."""

    index: int
    text: str
    kind: Literal["content", "reasoning", "arguments"] = "content"
    call: ToolCall | None = None
    """The call whose arguments these are."""
    tokens: tuple[Token, ...] = ()


@dataclass(frozen=True)
class Answer:
    """Ends one choice. The last attempt is the answer, and valid if it finished with `stop`."""

    index: int
    prompt_tokens: int
    attempts: tuple[Attempt, ...]
    content: str = ""
    """The answer's text, less any tool calls."""
    calls: tuple[ToolCall, ...] = ()
    reasoning: str | None = None
    reasoning_tokens: int = 0

    @property
    def final(self) -> Attempt:
        return self.attempts[-1]

    @property
    def written_tokens(self) -> int:
        return self.reasoning_tokens + sum(attempt.token_count for attempt in self.attempts)


Event: TypeAlias = Delta | Answer
