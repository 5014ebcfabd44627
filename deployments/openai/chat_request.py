"""The body of POST /v1/chat/completions. A field is honoured or refused, never dropped."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator

from goodform import jsontext
from goodform.engine.requests import Message, Request, Sampling
from goodform.grammar.constraints import Constraint, JsonObject, JsonSchema
from goodform.settings import OnTokenLimit, Settings

MAX_CHOICES = 64

_Stop = Annotated[str, StringConstraints(min_length=1)]
_HARMLESS_DEFAULTS: dict[str, Any] = {
    "logprobs": False,
    "logit_bias": {},
    "tools": [],
    "tool_calls": [],
    "annotations": [],
    "tool_choice": "none",
    "store": False,
}


class _Wire(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _drop_unset(cls, body: Any) -> Any:
        """Clients spell out fields that they don't use."""
        if not isinstance(body, dict):
            return body
        return {k: v for k, v in body.items() if v is not None and v != _HARMLESS_DEFAULTS.get(k)}


class TextPart(_Wire):
    type: Literal["text"]
    text: str


class ChatMessage(_Wire):
    role: Literal["system", "developer", "user", "assistant"]
    content: list[TextPart]
    name: str | None = None
    parsed: Any = Field(None, description="The client's own reading of `content`; not used.")

    @model_validator(mode="before")
    @classmethod
    def _text_as_part(cls, message: Any) -> Any:
        if isinstance(message, dict) and isinstance(message.get("content"), str):
            return message | {"content": [{"type": "text", "text": message["content"]}]}
        return message

    def internal(self) -> Message:
        text = "\n".join(part.text for part in self.content)
        return Message("system" if self.role == "developer" else self.role, text)


class NamedSchema(_Wire):
    name: str | None = None
    description: str | None = None
    body: dict[str, Any] = Field(alias="schema")
    strict: bool | None = Field(None, description="The schema is enforced either way.")


class ResponseFormat(_Wire):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: NamedSchema | None = None

    @model_validator(mode="after")
    def _schema_goes_with_type(self) -> "ResponseFormat":
        if (self.type == "json_schema") != (self.json_schema is not None):
            raise ValueError("`json_schema` is needed with the type json_schema, and only then")
        return self

    def constraint(self) -> Constraint | None:
        if self.json_schema:
            return JsonSchema(self.json_schema.body)
        return JsonObject() if self.type == "json_object" else None

    def instruction(self) -> str:
        if not self.json_schema:
            return "Answer with one JSON object."
        schema = jsontext.dumps(self.json_schema.body)
        purpose = f"{self.json_schema.description}\n" if self.json_schema.description else ""
        return f"{purpose}Answer with JSON that satisfies this JSON Schema:\n{schema}"


class StreamOptions(_Wire):
    include_usage: bool = False


class ChatRequest(_Wire):
    model: str | None = None
    messages: list[ChatMessage] = Field(min_length=1)
    response_format: ResponseFormat = ResponseFormat(type="text")
    stream: bool = False
    stream_options: StreamOptions = StreamOptions()
    n: int = Field(1, ge=1, le=MAX_CHOICES)
    max_tokens: int | None = Field(None, ge=1)
    max_completion_tokens: int | None = Field(None, ge=1)
    temperature: float = Field(1.0, ge=0, le=2)
    top_p: float = Field(1.0, gt=0, le=1)
    top_k: int = Field(0, ge=-1, lt=2**31)
    presence_penalty: float = Field(0.0, ge=-2, le=2)
    frequency_penalty: float = Field(0.0, ge=-2, le=2)
    repetition_penalty: float = Field(1.0, ge=0.01, le=100)
    seed: int | None = Field(None, ge=-(2**63), lt=2**63)
    stop: _Stop | Annotated[list[_Stop], Field(max_length=4)] = []
    schema_in_prompt: bool | None = None
    on_token_limit: OnTokenLimit | None = None
    user: str | None = None
    metadata: dict[str, Any] | None = None

    def internal(self, settings: Settings) -> Request:
        messages = tuple(message.internal() for message in self.messages)
        constraint = self.response_format.constraint()
        shown = (
            settings.schema_in_prompt if self.schema_in_prompt is None else self.schema_in_prompt
        )
        if constraint and shown:
            messages = _with_instruction(messages, self.response_format.instruction())
        sampling = Sampling(
            max_tokens=self.max_completion_tokens or self.max_tokens,
            temperature=self.temperature,
            top_p=self.top_p,
            top_k=max(self.top_k, 0),
            presence_penalty=self.presence_penalty,
            frequency_penalty=self.frequency_penalty,
            repetition_penalty=self.repetition_penalty,
            seed=self.seed,
            stop=(self.stop,) if isinstance(self.stop, str) else tuple(self.stop),
        )
        on_token_limit = self.on_token_limit or settings.on_token_limit
        return Request(messages, constraint, sampling, self.n, self.stream, on_token_limit)


def _with_instruction(messages: tuple[Message, ...], instruction: str) -> tuple[Message, ...]:
    """At the front, where the prefix cache serves it."""
    if messages[0].role == "system":
        return Message("system", f"{messages[0].content}\n\n{instruction}"), *messages[1:]
    return Message("system", instruction), *messages
