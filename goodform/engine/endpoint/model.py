"""The language model behind an endpoint. It serves extraction, which validates every answer."""

import logging
import math
import re
from collections.abc import AsyncGenerator
from dataclasses import replace

from cachetools import LRUCache

from goodform import jsontext, telemetry
from goodform.engine import sharing, token_counting
from goodform.engine.endpoint import chat_format
from goodform.engine.endpoint.abilities import NO_REASONING, hello_body
from goodform.engine.endpoint.spec import EndpointSpec
from goodform.engine.endpoint.transport import Json, RejectedError, Transport
from goodform.engine.language_model import Capabilities, LanguageModel
from goodform.engine.requests import Answer, Event, Image, Message, Request, Sampling
from goodform.errors import PromptTooLongError
from goodform.grammar.constraints import JsonObject, JsonSchema, Verbatim

_USUAL_BYTES_A_TOKEN = 4
# We don't have its tokenizer, and figures take fewer bytes than words.
_BYTES_A_TOKEN = 3
_TOKENS_A_MESSAGE = 8
_USUAL_IMAGE_TOKENS = 2000
_TEMPERATURE_AGAINST_LOOPS = 0.7
_KEPT_SCHEMAS = 256
_LEAST_CONTEXT = 1000
_OVER_A_LIMIT = re.compile(
    r"(?i)context[ _](length|size|window)|too (long|large|many tokens)|max_\w*tokens"
    r"|maximum.*(length|tokens)"
)
_ABOUT_THE_FORMAT = re.compile(r"(?i)schema|response_format|grammar")

logger = logging.getLogger(__name__)


class EndpointModel(LanguageModel):
    def __init__(self, spec: EndpointSpec) -> None:
        self._spec = spec
        self._abilities = spec.abilities
        hello = hello_body(spec.name, spec.abilities.limit_name)
        self._transport = Transport(spec.address, spec.limits, trivial_body=hello)
        self._refused_formats: LRUCache[str, int] = LRUCache(_KEPT_SCHEMAS)
        """By the strictest form of a constraint, how many of its forms the server refuses."""

    @property
    def context_length(self) -> int:
        return self._abilities.context_length

    @property
    def capabilities(self) -> Capabilities:
        return self._spec.capabilities

    def count_tokens(self, text: str) -> int:
        return math.ceil(len(text.encode(errors="replace")) / _BYTES_A_TOKEN)

    def count_prompt_tokens(self, request: Request) -> int:
        return sum(self.count_tokens(each.content) + _TOKENS_A_MESSAGE for each in request.messages)

    async def count_image_tokens(self, image: Image) -> int:
        shown = Request((Message("user", "Say hello.", images=(image,)),), sampling=Sampling(16))
        return (await self.answer(shown)).prompt_tokens or _USUAL_IMAGE_TOKENS

    async def generate(self, request: Request) -> AsyncGenerator[Event]:
        self.capabilities.check_image_count(len(request.images))
        with telemetry.Generation.of(self.count_prompt_tokens(request)) as timing:
            async with sharing.turn():
                reply = await self._in_a_format_that_is_taken(request)
            used = chat_format.token_use_in(reply)
            token_counting.add(used)
            _check_read_whole(request, used.input)
            attempt = chat_format.attempt_in(reply)
            timing.wrote(attempt.token_count, attempt.finish_reason)
        if request.constraint or request.tools:
            # They would be from after the server's mask, which makes any forced value look sure.
            attempt = replace(attempt, tokens=())
        yield Answer(0, used.input, (attempt,), attempt.text)

    def check_health(self) -> None:
        """Starting this again would not mend its server."""

    def shutdown(self) -> None:
        """Its connections close with the process."""

    async def _in_a_format_that_is_taken(self, request: Request) -> Json:
        """Most servers know only some schemas, so a refused one is sent again in a looser form."""
        body, formats = self._body(request), self._formats(request)
        key = jsontext.dumps(formats[0])
        *stricter, loosest = list(enumerate(formats))[self._refused_formats.get(key, 0) :]
        for number, wanted in stricter:
            try:
                return await self._within_the_limit(body | wanted, request)
            except RejectedError as cause:
                # Any other refusal may be of this one document, and must not loosen the rest.
                if _ABOUT_THE_FORMAT.search(str(cause)):
                    logger.warning("The schema is sent in a looser form from now on: %s", cause)
                    self._refused_formats[key] = number + 1
        return await self._within_the_limit(body | loosest[1], request)

    async def _within_the_limit(self, body: Json, request: Request) -> Json:
        """Our count of the prompt is a guess, so the server gets the last word on the room left."""
        room = self.context_length - self.count_prompt_tokens(request)
        most = min(request.sampling.max_tokens or room, room)
        try:
            if most > 0:
                return await self._transport.chat(body | {self._abilities.limit_name: most})
        except RejectedError as cause:
            if not _is_over_a_limit(cause):
                raise
        try:
            return await self._transport.chat(body)
        except RejectedError as cause:
            if not _is_over_a_limit(cause):
                raise
            raise PromptTooLongError(str(cause)) from None

    def _body(self, request: Request) -> Json:
        abilities, sampling = self._abilities, request.sampling
        messages = list(map(chat_format.message_entry, request.messages))
        body: Json = {"model": abilities.model, "messages": messages}
        if abilities.takes_temperature:
            # A retry asks for a repetition penalty, which the protocol lacks.
            least = _TEMPERATURE_AGAINST_LOOPS if sampling.repetition_penalty > 1 else 0
            body["temperature"] = max(sampling.temperature, least)
        if abilities.takes_template_options and request.reasoning is False:
            body |= NO_REASONING
        if request.tools:
            body |= chat_format.tool_options(request.tools)
        elif abilities.logprobs and sampling.top_logprobs is not None and not request.constraint:
            body |= {"logprobs": True, "top_logprobs": sampling.top_logprobs}
        return body

    def _formats(self, request: Request) -> list[Json]:
        """The ways to ask for its constraint, the strictest first."""
        constraint, support = request.constraint, self._abilities.constraints
        formats: list[Json] = []
        is_object = isinstance(constraint, JsonObject) and not constraint.arrays
        if isinstance(constraint, JsonSchema | Verbatim):
            schema = constraint.schema
            is_object = isinstance(schema, dict) and schema.get("type", "object") == "object"
            if support == "schema":
                formats += (
                    chat_format.schema_format(schema, strict=each) for each in (True, False)
                )
        if is_object and support != "none":
            formats.append(chat_format.JSON_MODE)
        return [*({"response_format": each} for each in formats), {}]


def _is_over_a_limit(refusal: RejectedError) -> bool:
    return bool(_OVER_A_LIMIT.search(str(refusal))) and not _ABOUT_THE_FORMAT.search(str(refusal))


def _check_read_whole(request: Request, prompt_tokens: int) -> None:
    """Some servers, Ollama among them, cut a prompt that is too long and say nothing."""
    if prompt_tokens < _LEAST_CONTEXT:
        return
    text = "\n".join(message.content for message in request.messages)
    power_of_two = 2 ** round(math.log2(prompt_tokens))
    fills_a_context = abs(prompt_tokens - power_of_two) <= _TOKENS_A_MESSAGE
    is_longer_than_usual = len(text.encode(errors="replace")) > _USUAL_BYTES_A_TOKEN * prompt_tokens
    if prompt_tokens < 0.9 * len(text.split()) or (fills_a_context and is_longer_than_usual):
        raise PromptTooLongError(
            f"the endpoint seems to have read only {prompt_tokens} tokens of the prompt; raise its "
            "context"
        )
