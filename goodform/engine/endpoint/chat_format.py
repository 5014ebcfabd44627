"""Our requests as the bodies of OpenAI's chat route, and its replies as our attempts."""

import base64
import io
import zlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import PIL.Image

from goodform import jsontext
from goodform.engine.endpoint.transport import Json, RejectedError
from goodform.engine.requests import Attempt, Candidate, Image, Message, Token, Tools
from goodform.engine.tools.call_format import THINK_END, THINK_START, tool_entry
from goodform.records.record import TokenUse

JSON_MODE = {"type": "json_object"}


def message_entry(message: Message) -> Json:
    entry: Json = {"role": message.role, "content": message.content}
    if message.images:
        text = {"type": "text", "text": message.content}
        entry["content"] = [*map(_image_part, message.images), text]
    if message.calls:
        entry["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": call.arguments},
            }
            for call in message.calls
        ]
    if message.role == "tool":
        entry["tool_call_id"] = message.call_id
    return entry


def tool_options(tools: Tools) -> Json:
    """Extraction offers one tool, which the model must call."""
    [tool] = tools.offered
    choice = {"type": "function", "function": {"name": tool.name}}
    return {"tools": [tool_entry(tool)], "tool_choice": choice}


def schema_format(schema: Any, *, strict: bool) -> Json:
    named = {"name": "record", "schema": schema, "strict": strict}
    return {"type": "json_schema", "json_schema": named}


def token_use_in(reply: Json) -> TokenUse:
    """Zeros where the server does not say."""
    usage = reply.get("usage")
    if not isinstance(usage, dict):
        return TokenUse()
    counts = usage.get("prompt_tokens"), usage.get("completion_tokens")
    return TokenUse(*(count if isinstance(count, int) else 0 for count in counts))


def attempt_in(reply: Json) -> Attempt:
    """Raises RejectedError."""
    choice = reply["choices"][0]
    message = choice["message"]
    if message.get("refusal") or choice.get("finish_reason") == "content_filter":
        raise RejectedError("the endpoint's model or its content filter declined the document")
    try:
        text = _text_of(message)
    except (LookupError, TypeError, AttributeError):
        raise RejectedError("the endpoint's answer is not in OpenAI's format") from None
    is_cut_off = choice.get("finish_reason") == "length"
    # Four characters to a token is near enough for the budget of the unconstrained pass.
    count = token_use_in(reply).output or len(text) // 4
    return Attempt(text, "length" if is_cut_off else "stop", count, _tokens_of(choice, text))


def _text_of(message: Json) -> str:
    if calls := message.get("tool_calls"):
        arguments = calls[0]["function"]["arguments"]
        text = arguments if isinstance(arguments, str) else jsontext.dumps(arguments)
        text = f'{{"arguments": {text}}}'
    elif isinstance(content := message.get("content") or "", list):
        text = "".join(part["text"] for part in content if part["type"] == "text")
    elif content.lstrip().startswith(THINK_START):
        text = content.partition(THINK_END)[2].lstrip()
    else:
        text = content
    # JSON can carry half of a surrogate pair, which no record could store.
    return text.encode(errors="replace").decode()


def _tokens_of(choice: Json, text: str) -> tuple[Token, ...]:
    """Those that spell `text`, without any reasoning before it. Empty if they don't spell it."""
    try:
        tokens = list(map(_token, choice["logprobs"]["content"]))
    except (LookupError, TypeError, ValueError, AttributeError):
        return ()
    start = b"".join(token.piece for token in tokens).rfind(text.encode())
    return tuple(_from_byte(tokens, start)) if text and start >= 0 else ()


def _from_byte(tokens: list[Token], start: int) -> Iterator[Token]:
    for token in tokens:
        if start < len(token.piece):
            yield replace(token, piece=token.piece[max(start, 0) :])
        start -= len(token.piece)


def _token(entry: Json) -> Token:
    others = sorted(map(_candidate, entry.get("top_logprobs") or ()), key=lambda c: -c.logprob)
    chosen = _candidate(entry)
    return Token(chosen.id, chosen.piece, chosen.logprob, tuple(others))


def _candidate(entry: Json) -> Candidate:
    """The protocol has no token ids, so a checksum of the bytes stands for one."""
    piece = bytes(entry["bytes"]) if entry.get("bytes") else entry["token"].encode()
    return Candidate(zlib.crc32(piece), piece, min(float(entry["logprob"]), 0.0))


def _image_part(image: Image) -> Json:
    with PIL.Image.open(io.BytesIO(image.data)) as opened:
        kind = opened.get_format_mimetype()
    url = f"data:{kind};base64,{base64.b64encode(image.data).decode()}"
    return {"type": "image_url", "image_url": {"url": url}}
