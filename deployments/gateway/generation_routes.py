"""The gateway's side of the routes that speak OpenAI's and Anthropic's protocols."""

import contextlib
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import dataclass

from fastapi import Request as HttpRequest
from fastapi.responses import JSONResponse, Response, StreamingResponse

from goodform.deployments.faults import as_goodform_error
from goodform.deployments.gateway.deadline import Deadline
from goodform.deployments.gateway.error_responses import report
from goodform.deployments.gateway.http_body import read_body
from goodform.deployments.gateway.large_messages import LargeMessages
from goodform.deployments.gateway.model_client import ModelClient
from goodform.deployments.protocols.anthropic import CountTokensBody
from goodform.deployments.protocols.replies import ProtocolReply, answers_in
from goodform.deployments.protocols.routes import ANTHROPIC_PATH
from goodform.deployments.protocols.wire import GenerationBody
from goodform.engine.requests import Answer, Event, Request
from goodform.errors import GoodformError
from goodform.settings import Settings

_BYTES_A_LOGPROB = 80


@dataclass(frozen=True)
class _Call:
    """A request that has been read, and is ready for its model."""

    body: GenerationBody
    model: str
    client: ModelClient
    request: Request
    deadline: Deadline


@dataclass(frozen=True)
class GenerationRoutes:
    settings: Settings
    client_for: Callable[[str | None], tuple[str, ModelClient]]
    large_messages: LargeMessages

    def handler(
        self, path: str, kind: type[GenerationBody]
    ) -> Callable[[HttpRequest], Awaitable[Response]]:
        async def generate(http: HttpRequest) -> Response:
            call = await self._read(http, path, kind)
            try:
                return await self._answer(call)
            except GoodformError as cause:
                raise call.body.explained(cause) from None

        return generate

    async def count_tokens(self, http: HttpRequest) -> Response:
        """How many tokens the prompt of the same message would have."""
        call = await self._read(http, ANTHROPIC_PATH, CountTokensBody)
        try:
            count = await call.client.count_tokens(call.request, call.deadline)
        except GoodformError as cause:
            raise call.body.explained(cause) from None
        return JSONResponse({"input_tokens": count})

    async def _read(self, http: HttpRequest, path: str, kind: type[GenerationBody]) -> _Call:
        deadline = Deadline(self.settings.request_seconds)

        def translate(values: object) -> _Call:
            body = kind.parse(values)
            model, client = self.client_for(body.model)
            request = body.request_at(path, self.settings)
            return _Call(body, model, client, request, deadline.at_most(body.timeout_seconds))

        async with deadline.enforced("the body was not read"):
            return await self.large_messages.read_json(await read_body(http), translate, deadline)

    async def _answer(self, call: _Call) -> Response:
        batches = call.client.generate(call.request, call.deadline)
        reply = call.body.reply(call.model)
        if call.request.stream:
            # The response waits for the first batch, so that an early failure has an HTTP status.
            chunks = self._stream(call.body, reply, await anext(batches), batches)
            headers = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
            return StreamingResponse(chunks, headers=headers, media_type="text/event-stream")
        answers = answers_in([event async for batch in batches for event in batch])
        return await self.large_messages.run(
            _size_of(answers), lambda: JSONResponse(reply.whole(answers))
        )

    async def _stream(
        self,
        body: GenerationBody,
        reply: ProtocolReply,
        batch: list[Event],
        rest: AsyncGenerator[list[Event]],
    ) -> AsyncIterator[str]:
        def written(events: list[Event]) -> str:
            return "".join(chunk for event in events for chunk in reply.on_event(event))

        answers: list[Answer] = []
        async with contextlib.aclosing(rest):
            try:
                while batch:
                    answers += (event for event in batch if isinstance(event, Answer))
                    yield await self.large_messages.run(_size_of(batch), written, batch)
                    batch = await anext(rest, [])
            except Exception as cause:
                error = body.explained(as_goodform_error(cause))
                report(error)
                yield reply.on_error(error)
            else:
                yield "".join(reply.on_end(answers))


def _size_of(events: Sequence[Event]) -> int:
    """About, in bytes of JSON. Only log-probabilities make a reply slow to write."""
    outputs = (event.final if isinstance(event, Answer) else event for event in events)
    logprobs = sum(1 + len(token.alternatives) for output in outputs for token in output.tokens)
    return _BYTES_A_LOGPROB * logprobs
