"""Chat completions, whole or as server-sent events."""

import time
import uuid
from collections.abc import AsyncIterator, Sequence
from typing import Any

from goodform import jsontext
from goodform.deployments.openai.errors import error_body
from goodform.engine.requests import Answer, Delta, Event
from goodform.errors import GoodformError


class ChatReply:
    def __init__(self, model: str) -> None:
        self._head = {
            "id": f"chatcmpl-{uuid.uuid4().hex}",
            "created": int(time.time()),
            "model": model,
        }

    def whole(self, answers: Sequence[Answer]) -> dict[str, Any]:
        choices = [
            {
                "index": answer.index,
                "message": {"role": "assistant", "content": answer.final.text, "refusal": None},
                "logprobs": None,
                "finish_reason": answer.final.finish_reason,
            }
            for answer in sorted(answers, key=lambda answer: answer.index)
        ]
        return {
            **self._head,
            "object": "chat.completion",
            "choices": choices,
            "usage": _usage(answers),
            **_closed_early(answers),
        }

    async def stream(
        self, first: Event, rest: AsyncIterator[Event], *, include_usage: bool
    ) -> AsyncIterator[str]:
        answers: list[Answer] = []
        opened: set[int] = set()
        event: Event | None = first
        try:
            while event is not None:
                if event.index not in opened:
                    opened.add(event.index)
                    yield self._chunk(event.index, {"role": "assistant", "content": ""})
                if isinstance(event, Delta):
                    yield self._chunk(event.index, {"content": event.text})
                else:
                    answers.append(event)
                    reason = event.final.finish_reason
                    yield self._chunk(event.index, {}, reason, **_closed_early([event]))
                event = await anext(rest, None)
        except GoodformError as cause:
            yield _event(error_body(cause))
            return
        if include_usage:
            yield self._chunks([], usage=_usage(answers))
        yield "data: [DONE]\n\n"

    def _chunk(
        self, index: int, delta: dict[str, str], finish_reason: str | None = None, **more: Any
    ) -> str:
        choice = {"index": index, "delta": delta, "logprobs": None, "finish_reason": finish_reason}
        return self._chunks([choice], **more)

    def _chunks(self, choices: list[Any], **more: Any) -> str:
        return _event({**self._head, "object": "chat.completion.chunk", "choices": choices, **more})


def _event(body: dict[str, Any]) -> str:
    return f"data: {jsontext.dumps_line(body)}\n\n"


def _closed_early(answers: Sequence[Answer]) -> dict[str, Any]:
    lists = [a.final.closed_early for a in answers if a.final.closed_early is not None]
    fields = list(dict.fromkeys(field for fields in lists for field in fields))
    return {"goodform": {"closed_early": fields}} if lists else {}


def _usage(answers: Sequence[Answer]) -> dict[str, int]:
    prompt = answers[0].prompt_tokens
    written = sum(attempt.token_count for answer in answers for attempt in answer.attempts)
    return {"prompt_tokens": prompt, "completion_tokens": written, "total_tokens": prompt + written}
