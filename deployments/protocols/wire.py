"""What the protocols' requests share. A constraint field is honoured or refused, never dropped."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from goodform import jsontext
from goodform.deployments.protocols.constraints import (
    Format,
    RequestedConstraint,
    VllmConstraints,
    check_nesting,
)
from goodform.deployments.protocols.failures import bad_request
from goodform.deployments.protocols.replies import ProtocolReply
from goodform.engine.prompting import with_instruction
from goodform.engine.requests import Message, Request, Sampling, Tool, Tools
from goodform.errors import HttpError, describe_fault, one_line
from goodform.grammar.constraints import JsonObject
from goodform.settings import OnTokenLimit, Settings

MAX_CHOICES = 64
MAX_TOOLS = 512

Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
ToolName = Annotated[str, Field(pattern=r"^[a-zA-Z0-9_.:/-]{1,128}$")]
TokenId = Annotated[int, Field(ge=0, lt=2**31)]
Stop = Annotated[str, Field(min_length=1, max_length=1000)]
Count = Annotated[int, Field(ge=1, lt=2**31)]

_UNION_MEMBER = re.compile(r"\[|^(str|bool|constrained-str|[A-Z][a-z]+[A-Z][a-z]+)$")
_SCHEMA_KEYS = {"parameters", "input_schema", "inputSchema", "schema"}
_PASSED_ON = (
    *("temperature", "min_p", "seed", "min_tokens", "ignore_eos", "include_stop_str_in_output"),
    *("presence_penalty", "frequency_penalty", "repetition_penalty"),
)
_BUDGETS = {"minimal": 64, "low": 256, "medium": 1024, "high": 4096, "xhigh": 16384, "max": 2**30}
# They tune a hosted service's billing, storage or caching, and change no answer.
_IGNORED = (
    *("user", "metadata", "store", "service_tier", "safety_identifier", "prompt_cache_key"),
    *("prompt_cache_retention", "cache_control", "inference_geo", "request_id", "verbosity"),
    *("prompt_cache_options", "cache_prompt", "priority"),
)


class RequestPart(BaseModel):
    """Part of a request. Clients send replies back whole, so other fields are passed over."""

    model_config = ConfigDict(allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, body: Any) -> Any:
        return {k: v for k, v in body.items() if v is not None} if isinstance(body, dict) else body

    @classmethod
    def checked(cls, body: Any) -> Self:
        """Raises HttpError."""
        check_nesting(body, "the body")
        try:
            return cls.model_validate(body)
        except ValidationError as cause:
            # Of the ways in which a union failed, the one that got furthest says the most.
            fault = max(cause.errors(), key=lambda item: len(item["loc"]))
            steps = [step for step in fault["loc"] if not _UNION_MEMBER.search(str(step))]
            raise bad_request(
                describe_fault({**fault, "loc": steps}), ".".join(map(str, steps)) or None
            ) from None


class TextPart(RequestPart):
    type: Literal["text", "input_text", "output_text"]
    text: str


Text = str | list[TextPart]


def joined_text(text: Text) -> str:
    return text if isinstance(text, str) else "\n".join(part.text for part in text)


class GenerationBody(VllmConstraints, RequestPart, ABC):
    model_config = ConfigDict(extra="forbid")

    neutral_values: ClassVar[dict[str, Any]] = {}
    """Fields that are not supported, each with the value that asks for nothing."""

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

    @classmethod
    def parse(cls, body: Any) -> Self:
        """Raises HttpError."""
        if isinstance(body, dict):
            idle = (key for key, value in cls.neutral_values.items() if body.get(key) == value)
            dropped = {*_IGNORED, *idle}
            # To vLLM and llama.cpp, -1 means none.
            dropped |= {key for key in ("seed", "max_tokens") if body.get(key) == -1}
            body = {key: value for key, value in body.items() if key not in dropped}
        return cls.checked(body)

    def request_at(self, path: str, settings: Settings) -> Request:
        """Raises HttpError."""
        return replace(self.request(settings), masked=path not in settings.unmasked_routes)

    @abstractmethod
    def request(self, settings: Settings) -> Request: ...

    @abstractmethod
    def reply(self, model: str) -> ProtocolReply: ...

    def one_constraint(
        self, wanted: Format | None, field: str, settings: Settings
    ) -> RequestedConstraint | None:
        """The one constraint, with its instruction if that is to be shown."""
        own = wanted.requested_constraint(field) if wanted else None
        demands = [*filter(None, [own]), *self.requested_constraints()]
        # Clients pair JSON mode with vLLM's fields, which say more.
        if own and isinstance(own.constraint, JsonObject) and demands[1:] and demands[1].is_object:
            del demands[0]
        if len(demands) > 1:
            fields = " and ".join(requested.field for requested in demands)
            raise bad_request(f"give one constraint, not {fields}", demands[1].field)
        if settings.json_replies:
            demands = demands or [RequestedConstraint.json_object("--json")]
            if not demands[0].is_json:
                field = demands[0].field
                raise bad_request(f"this endpoint answers only in JSON, and {field} is not", field)
        shown = (
            settings.schema_in_prompt if self.schema_in_prompt is None else self.schema_in_prompt
        )
        return next(
            (requested if shown else requested.without_instruction() for requested in demands), None
        )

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
            **{name: getattr(self, name) for name in _PASSED_ON},
        )
        budget = budget or self.thinking_token_budget or _BUDGETS.get(effort or "")
        switch = self.chat_template_kwargs.get(
            "enable_thinking", self.chat_template_kwargs.get("thinking")
        )
        reasoning = False if effort == "none" else True if budget else None
        messages = tuple(messages)
        return Request(
            with_instruction(messages, requested.instruction if requested and messages else ""),
            requested.constraint if requested else None,
            sampling,
            stream=self.stream,
            on_token_limit=self.on_token_limit or settings.on_token_limit,
            template_arguments=self.chat_template_kwargs,
            reasoning=switch if isinstance(switch, bool) else reasoning,
            reasoning_budget=budget,
            **more,
        )


class ToolPart(RequestPart):
    @model_validator(mode="before")
    @classmethod
    def _no_stray_schema(cls, tool: Any) -> Any:
        own = {field.alias or name for name, field in cls.model_fields.items()}
        for key in _SCHEMA_KEYS.intersection(tool) - own if isinstance(tool, dict) else ():
            if tool[key]:
                raise ValueError(f"a schema in '{key}' would not be enforced here")
        return tool


class Function(ToolPart):
    name: ToolName
    description: str = ""
    parameters: dict[str, Any] = {}
    strict: bool = Field(False, description="The arguments are enforced either way.")

    def tool(self) -> Tool:
        schema = self.parameters or {"properties": {}}
        if schema.get("type", "object") != "object" or schema.get("nullable"):
            raise bad_request(f"the parameters of '{self.name}' must be an object", "tools")
        if "$ref" in schema:
            # The older drafts would ignore a `type` beside it.
            others = {key: value for key, value in schema.items() if key != "$ref"}
            also = others["allOf"] if isinstance(others.get("allOf"), list) else []
            schema = others | {"allOf": [{"$ref": schema["$ref"]}, *also]}
        return Tool(self.name, self.description, {"type": "object", **schema})


def offered_tools(
    functions: Sequence[Function], mode: str, named: Sequence[str] | None, *, parallel: bool
) -> Tools | None:
    """`mode` is none, auto or required. `named` narrows the choice."""
    tools = {function.name: function.tool() for function in functions}
    if len(tools) < len(functions):
        raise bad_request("two tools have the same name", "tools")
    for name in set(named or ()) - tools.keys():
        raise bad_request(f"tool_choice names '{name[:128]}', which is not a tool", "tool_choice")
    chosen = tuple(tool for name, tool in tools.items() if named is None or name in named)
    if mode == "required" and not chosen:
        raise bad_request("tool_choice asks for a call, and there are no tools", "tool_choice")
    return Tools(chosen, mode == "required", parallel) if chosen and mode != "none" else None


def read_json(raw: bytes) -> Any:
    try:
        return jsontext.loads(raw)
    except ValueError as cause:
        raise HttpError(400, "invalid_json", f"the body is not JSON: {one_line(cause)}") from None
