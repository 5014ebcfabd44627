"""What the protocols' requests share. A constraint field is honoured or refused, never dropped."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from goodform.deployments.protocols import field_tables
from goodform.deployments.protocols.blame import SentFields, explain
from goodform.deployments.protocols.constraints import (
    Format,
    RequestedConstraint,
    VllmConstraints,
    check_nesting,
)
from goodform.deployments.protocols.failures import bad_request
from goodform.deployments.protocols.field_rules import Fields
from goodform.deployments.protocols.invalid_body import invalid_body
from goodform.deployments.protocols.lists import LongList
from goodform.deployments.protocols.replies import ProtocolReply
from goodform.engine.prompting import with_instruction
from goodform.engine.requests import Message, Request, Sampling, Tools
from goodform.errors import GoodformError, HttpError
from goodform.grammar.constraints import JsonObject
from goodform.settings import OnTokenLimit, Settings

MAX_CHOICES = 64
MAX_SALT_LENGTH = 1024

Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
TokenId = Annotated[int, Field(ge=0, lt=2**31)]
Stop = Annotated[str, Field(min_length=1, max_length=1000)]
Count = Annotated[int, Field(ge=1, lt=2**31)]

# Fields that `Sampling` takes unchanged, under the same name.
_PASSED_ON = (
    *("temperature", "min_p", "seed", "min_tokens", "ignore_eos", "include_stop_str_in_output"),
    *("presence_penalty", "frequency_penalty", "repetition_penalty"),
)
# A model's generation_config.json may give these.
_MODELS_OPTIONS = frozenset(
    {
        *("temperature", "top_p", "top_k", "min_p"),
        *("presence_penalty", "frequency_penalty", "repetition_penalty"),
    }
)
_REASONING_BUDGETS = {
    "minimal": 64,
    "low": 256,
    "medium": 1024,
    "high": 4096,
    "xhigh": 16384,
    "max": 2**30,
}
_NEVER_CUT = "this server never cuts or clears a conversation, even with {}, so send a shorter one"


class RequestPart(BaseModel):
    """Part of a request. Clients send replies back whole, so unknown fields are ignored."""

    model_config = ConfigDict(allow_inf_nan=False)

    not_honoured: ClassVar[Fields] = Fields()

    @model_validator(mode="before")
    @classmethod
    def _only_what_is_read(cls, part: Any) -> Any:
        if not isinstance(part, dict):
            return part
        table = cls.not_honoured
        table.check(part)
        # A reply may repeat a declared field that is passed over.
        return {
            key: value
            for key, value in part.items()
            if value is not None and (key not in table or key in cls.model_fields)
        }

    @classmethod
    def checked(cls, body: Any) -> Self:
        """Raises HttpError."""
        check_nesting(body, "the body")
        try:
            return cls.model_validate(body)
        except ValidationError as cause:
            raise invalid_body(body, cause) from None


class TextPart(RequestPart):
    not_honoured = field_tables.TEXT_PART

    type: Literal["text", "input_text", "output_text"]
    text: str


Text = str | LongList[TextPart]


def joined_text(text: Text) -> str:
    return text if isinstance(text, str) else "\n".join(part.text for part in text)


class GenerationBody(VllmConstraints, RequestPart, ABC):
    """The fields that every protocol's request for a generation has."""

    model_config = ConfigDict(extra="forbid")

    prompt_field: ClassVar[str] = "messages"
    token_limit_fields: ClassVar[tuple[str, ...]] = ("max_tokens",)
    """The first of these that is given holds."""

    model: str | None = None
    stream: bool = False
    temperature: float = Field(1.0, ge=0, le=2)
    top_p: float = Field(1.0, ge=0, le=1)
    top_k: int = Field(0, ge=-1, lt=2**31)
    min_p: float = Field(0.0, ge=0, le=1)
    presence_penalty: float = Field(0.0, ge=-2, le=2)
    frequency_penalty: float = Field(0.0, ge=-2, le=2)
    repetition_penalty: float = Field(1.0, ge=0.01, le=100)
    seed: int | None = Field(None, ge=-(2**63), lt=2**63)
    logit_bias: dict[TokenId, Annotated[float, Field(ge=-100, le=100)]] = Field({}, max_length=1024)
    stop: Stop | Annotated[list[Stop], Field(max_length=16)] = []
    stop_token_ids: list[TokenId] = Field([], max_length=64)
    min_tokens: int = Field(0, ge=0, lt=2**31)
    ignore_eos: bool = False
    include_stop_str_in_output: bool = False
    chat_template_kwargs: dict[str, Any] = {}
    thinking_token_budget: Count | None = None
    schema_in_prompt: bool | None = None
    on_token_limit: OnTokenLimit | None = None
    timeout_seconds: float | None = Field(None, gt=0)
    cache_salt: str | None = Field(None, min_length=1, max_length=MAX_SALT_LENGTH)

    @classmethod
    def parse(cls, body: Any) -> Self:
        """Raises HttpError."""
        if isinstance(body, dict):
            # To vLLM and llama.cpp, -1 means none.
            unset = {key for key in ("seed", "max_tokens") if body.get(key) == -1}
            body = {key: value for key, value in body.items() if key not in unset}
        return cls.checked(body)

    def request_at(self, path: str, settings: Settings) -> Request:
        """The engine's request, for a body that was sent to this route. Raises HttpError."""
        return replace(self.request(settings), masked=path not in settings.unmasked_routes)

    @abstractmethod
    def request(self, settings: Settings) -> Request: ...

    @abstractmethod
    def reply(self, model: str) -> ProtocolReply: ...

    @abstractmethod
    def standard_format(self) -> tuple[str, Format | None]:
        """The name and the value of the protocol's own field for a constraint."""

    def offered_tools(self) -> Tools | None:
        return None

    def field_that_allows_cuts(self) -> str | None:
        """With it, a hosted service would shorten a conversation that is too long."""
        return None

    def explained(self, error: GoodformError) -> HttpError:
        """The error as this request's sender gets it, with the field that was at fault."""
        return error if isinstance(error, HttpError) else explain(error, self.sent_fields())

    def sent_fields(self) -> SentFields:
        requested = self._given_constraint()
        tools = self.offered_tools()
        allows_cuts = self.field_that_allows_cuts()
        limits = (name for name in self.token_limit_fields if getattr(self, name))
        return SentFields(
            prompt=self.prompt_field,
            token_limit=next(limits, None),
            constraint=requested.field if requested else None,
            tools="tools" if tools else None,
            highest_token_id="stop_token_ids" if self.stop_token_ids else self.prompt_field,
            too_long_advice=_NEVER_CUT.format(allows_cuts) if allows_cuts else "",
        )

    def one_constraint(self, settings: Settings) -> RequestedConstraint | None:
        """The request's constraint, with its instruction if the prompt is to show that."""
        requested = self._given_constraint()
        if settings.json_replies:
            requested = requested or RequestedConstraint.json_object(self.standard_format()[0])
            if not requested.is_json:
                reason = f"this endpoint answers only in JSON, and {requested.field} is not"
                raise bad_request(reason, requested.field)
        is_shown = self.schema_in_prompt
        if is_shown is None:
            is_shown = settings.schema_in_prompt
        if requested and not is_shown:
            return requested.without_instruction()
        return requested

    def _given_constraint(self) -> RequestedConstraint | None:
        field, wanted = self.standard_format()
        standard = wanted.requested_constraint(field) if wanted else None
        given = list(self.requested_constraints())
        if standard:
            # Clients pair JSON mode with a schema in one of vLLM's fields, which says more.
            is_refined = (
                isinstance(standard.constraint, JsonObject) and given and given[0].is_object
            )
            if not is_refined:
                given.insert(0, standard)
        if len(given) > 1:
            fields = " and ".join(requested.field for requested in given)
            raise bad_request(f"give one constraint, not {fields}", given[1].field)
        return given[0] if given else None

    def build_request(
        self,
        settings: Settings,
        messages: Iterable[Message],
        requested: RequestedConstraint | None,
        *,
        max_tokens: int | None,
        top_logprobs: int | None = None,
        effort: Effort | None = None,
        budget: int | None = None,
        **more: Any,
    ) -> Request:
        sampling = Sampling(
            max_tokens=max_tokens,
            top_logprobs=top_logprobs,
            top_k=max(self.top_k, 0),
            top_p=max(self.top_p, 1e-6),
            logit_bias=self.logit_bias or None,
            stop=(self.stop,) if isinstance(self.stop, str) else tuple(self.stop),
            stop_token_ids=tuple(self.stop_token_ids),
            left_to_the_model=_MODELS_OPTIONS - self.model_fields_set,
            **{name: getattr(self, name) for name in _PASSED_ON},
        )
        budget = budget or self.thinking_token_budget or _REASONING_BUDGETS.get(effort or "")
        messages = tuple(messages)
        return Request(
            with_instruction(messages, requested.instruction if requested and messages else ""),
            requested.constraint if requested else None,
            sampling,
            stream=self.stream,
            on_token_limit=self.on_token_limit or settings.on_token_limit,
            template_arguments=self.chat_template_kwargs,
            reasoning=self._wants_reasoning(effort, budget),
            reasoning_budget=budget,
            tools=self.offered_tools(),
            cache_salt=self.cache_salt,
            **more,
        )

    def _wants_reasoning(self, effort: Effort | None, budget: int | None) -> bool | None:
        """None leaves it to the model's chat template."""
        arguments = self.chat_template_kwargs
        switch = arguments.get("enable_thinking", arguments.get("thinking"))
        if isinstance(switch, bool):
            return switch
        if effort == "none":
            return False
        return True if budget else None
