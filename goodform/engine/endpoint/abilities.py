"""Finds out what an endpoint can do, with a few small requests that hold no document."""

import contextlib
import io
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import PIL.Image

from goodform import jsontext
from goodform.engine.endpoint import chat_format
from goodform.engine.endpoint.transport import Json, RejectedError, Transport
from goodform.engine.requests import Image, Message
from goodform.errors import SettingsError

ConstraintSupport = Literal["schema", "json", "none"]

_CONTEXT_KEYS = ("max_model_len", "context_length", "context_window", "max_context_length")
_USUAL_CONTEXT = 32_768
_FEW_TOKENS = 16
# A model may reason before it answers.
_ANSWER_TOKENS = 512
_MOST_FAULTS = 3
_MOST_NAMES = 10
_HELLO = Message("user", "Say hello.")
_IN_PROSE = Message("user", "Say hello in two words of plain text. Do not write JSON.")
_PROBE_SCHEMA = {
    "type": "object",
    "properties": {"probe": {"type": "string", "enum": ["seen"]}},
    "required": ["probe"],
    "additionalProperties": False,
}
NO_REASONING = {"chat_template_kwargs": {"enable_thinking": False}}


@dataclass(frozen=True)
class Abilities:
    model: str
    context_length: int
    limit_name: str
    """What the server calls the limit on an answer's tokens."""
    takes_temperature: bool
    takes_template_options: bool
    constraints: ConstraintSupport
    logprobs: bool
    images: bool

    def losses(self) -> Iterator[str]:
        """What extraction and the audit lose, beside a model that goodform runs itself."""
        if self.constraints == "json":
            yield "It has only JSON mode, so validation and retries enforce the schema."
        elif self.constraints == "none":
            yield (
                "It has neither JSON Schema nor JSON mode, so validation and retries enforce the "
                "schema, and there is no unconstrained pass to compare with."
            )
        if not self.logprobs:
            yield "It gives no logprobs, so the audit can't tell when the model was unsure."
        elif self.constraints != "none":
            yield (
                "A value has a probability only where a second request, without the schema, gives "
                "it too."
            )
        yield "Fields are asked for in one prompt, and no mask holds a value to the document."

    def summary(self) -> str:
        named = {"schema": "JSON Schema", "json": "JSON mode", "none": "plain text"}
        offered = [named[self.constraints]]
        offered += (name for name in ("logprobs", "images") if getattr(self, name))
        return f"It offers {', '.join(offered)}, and a context of {self.context_length:,} tokens."


def hello_body(model: str, limit_name: str) -> Json:
    return {
        "model": model,
        "messages": [chat_format.message_entry(_HELLO)],
        limit_name: _FEW_TOKENS,
    }


async def find_abilities(transport: Transport, model: str | None) -> Abilities:
    """Raises SettingsError or EndpointError."""
    listed = {entry["id"]: entry for entry in await transport.models()}
    if not model and len(listed) != 1:
        raise SettingsError(f"give --model, the name of the endpoint's model{_choices(listed)}")
    model = model or next(iter(listed))
    limit_name, greeting = await _first_answer(transport, model, listed)
    hello = transport.trivial_body = hello_body(model, limit_name)
    prober = _Prober(transport, hello)
    takes_temperature = await prober.keep_if_taken({"temperature": 0})
    takes_template_options = await prober.keep_if_taken(NO_REASONING)
    contexts = (listed.get(model, {}).get(key) for key in _CONTEXT_KEYS)
    context = next(
        (each for each in contexts if isinstance(each, int) and each > 0), _USUAL_CONTEXT
    )
    return Abilities(
        model,
        context,
        limit_name,
        takes_temperature,
        takes_template_options,
        await prober.constraints({limit_name: min(_ANSWER_TOKENS, context // 2)}),
        await prober.gives_logprobs(),
        await prober.sees_images(chat_format.token_use_in(greeting).input),
    )


async def _first_answer(
    transport: Transport, model: str, listed: dict[str, Json]
) -> tuple[str, Json]:
    """OpenAI's newer models refuse the older name of the limit, and most others lack the newer."""
    refusals = []
    for limit_name in ("max_tokens", "max_completion_tokens"):
        try:
            return limit_name, await transport.chat(hello_body(model, limit_name))
        except RejectedError as cause:
            refusals.append(cause)
    advice = "; check --model, and that the URL ends in /v1"
    if listed:
        advice = "" if model in listed else f"; check --model{_choices(listed)}"
    raise SettingsError(f"{refusals[0]}{advice}")


def _choices(listed: dict[str, Json]) -> str:
    more = ", and others" if len(listed) > _MOST_NAMES else ""
    return f": it has {', '.join(list(listed)[:_MOST_NAMES])}{more}" if listed else ""


class _Prober:
    """Judges by the answer where it can, since many servers pass over what they don't know."""

    def __init__(self, transport: Transport, hello: Json) -> None:
        self._transport = transport
        self._body = dict(hello)

    async def keep_if_taken(self, options: Json) -> bool:
        """Later probes are sent with the options too."""
        if not await self._reply(options):
            return False
        self._body |= options
        return True

    async def constraints(self, limit: Json) -> ConstraintSupport:
        in_prose = limit | {"messages": [chat_format.message_entry(_IN_PROSE)]}
        with_schema = {"response_format": chat_format.schema_format(_PROBE_SCHEMA, strict=True)}
        if text := await self._text(in_prose | with_schema):
            with contextlib.suppress(ValueError):
                if jsontext.loads(text) == {"probe": "seen"}:
                    return "schema"
        text = await self._text(in_prose | {"response_format": chat_format.JSON_MODE})
        return "json" if text.lstrip().startswith("{") else "none"

    async def gives_logprobs(self) -> bool:
        reply = await self._reply({"logprobs": True, "top_logprobs": 5})
        logprobs = reply and reply["choices"][0].get("logprobs")
        return isinstance(logprobs, dict) and bool(logprobs.get("content"))

    async def sees_images(self, tokens_without: int) -> bool:
        file = io.BytesIO()
        PIL.Image.new("RGB", (64, 64), "white").save(file, "PNG")
        shown = Message("user", _HELLO.content, images=(Image(file.getvalue()),))
        reply = await self._reply({"messages": [chat_format.message_entry(shown)]})
        if not reply:
            return False
        return not tokens_without or chat_format.token_use_in(reply).input > tokens_without

    async def _text(self, options: Json) -> str:
        with contextlib.suppress(RejectedError):
            if reply := await self._reply(options):
                return chat_format.attempt_in(reply).text
        return ""

    async def _reply(self, options: Json) -> Json | None:
        try:
            return await self._transport.chat(self._body | options, most_faults=_MOST_FAULTS)
        except RejectedError:
            return None
