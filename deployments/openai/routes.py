"""The routes that OpenAI's clients call."""

import time
from typing import Any

from fastapi import APIRouter, Request
from fastapi.responses import JSONResponse, Response, StreamingResponse
from pydantic import ValidationError

from goodform import jsontext
from goodform.deployments.model_client import ModelClient
from goodform.deployments.openai.chat_reply import ChatReply
from goodform.deployments.openai.chat_request import ChatRequest
from goodform.deployments.openai.errors import error_response, refusal
from goodform.engine.requests import Answer
from goodform.errors import GoodformError, one_line
from goodform.settings import Settings

MAX_BODY_BYTES = 16 << 20


def openai_routes(model: ModelClient, settings: Settings) -> APIRouter:
    router = APIRouter(prefix="/v1")
    started = int(time.time())

    @router.get("/models")
    async def list_models() -> dict[str, Any]:
        entry = {"id": model.name, "object": "model", "created": started, "owned_by": "goodform"}
        return {"object": "list", "data": [entry]}

    @router.post("/chat/completions")
    async def create_chat_completion(http: Request) -> Response:
        chat = await _read_chat_request(http)
        if isinstance(chat, Response):
            return chat
        if chat.model not in (None, model.name):
            message = f"the model '{chat.model}' is not served here; '{model.name}' is"
            return refusal(404, message, "model_not_found", "model")
        reply = ChatReply(model.name)
        events = model.generate(chat.internal(settings))
        try:
            if not chat.stream:
                return JSONResponse(reply.whole([e async for e in events if isinstance(e, Answer)]))
            # Until the first event, a failure can still have its own status.
            first = await anext(events)
        except GoodformError as cause:
            return error_response(cause)
        chunks = reply.stream(first, events, include_usage=chat.stream_options.include_usage)
        return StreamingResponse(chunks, media_type="text/event-stream")

    return router


async def _read_chat_request(http: Request) -> ChatRequest | Response:
    body = bytearray()
    async for chunk in http.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            return refusal(413, f"the body is over {MAX_BODY_BYTES >> 20} MiB", "body_too_large")
    try:
        return ChatRequest.model_validate(jsontext.loads(bytes(body)))
    except ValidationError as cause:
        param = ".".join(map(str, cause.errors()[0]["loc"])) or None
        return refusal(400, one_line(cause), "invalid_request", param)
    except ValueError as cause:
        return refusal(400, f"the body is not JSON: {one_line(cause)}", "invalid_json")
