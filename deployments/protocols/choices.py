"""What OpenAI's two APIs of choices share: chat completions and completions."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import ClassVar

from pydantic import Field

from goodform.deployments.protocols.constraints import Format
from goodform.deployments.protocols.replies import Json, ProtocolReply, closed_early, sse
from goodform.deployments.protocols.wire import MAX_CHOICES, Count, GenerationBody, RequestPart
from goodform.engine.requests import Answer, Event


class StreamOptions(RequestPart):
    include_usage: bool = False


class ChoicesBody(GenerationBody):
    n: int = Field(1, ge=1, le=MAX_CHOICES)
    max_tokens: Count | None = None
    response_format: Format | None = None
    stream_options: StreamOptions = StreamOptions()


class ChoicesReply(ProtocolReply):
    prefix: ClassVar[str]
    objects: ClassVar[tuple[str, str]]
    """What a whole reply is called, and what a chunk is."""
    opening: ClassVar[Json] = {}
    """The first chunk of each choice."""

    def __init__(self, model: str, body: ChoicesBody) -> None:
        super().__init__(model)
        self._n = body.n
        self._openings = [{"index": n, **self.opening} for n in range(body.n) if self.opening]
        self._include_usage = body.stream_options.include_usage

    def whole(self, answers: Sequence[Answer]) -> Json:
        choices = [self.choice(answer) | self._ending(answer) for answer in answers]
        return self._reply(0, choices, usage=self._usage(answers), **closed_early(answers))

    def on_event(self, event: Event) -> Iterator[str]:
        # OpenAI's client needs the choices to begin in order.
        while self._openings:
            yield sse(self._reply(1, [self._openings.pop(0)]))
        last = {"index": event.index, "finish_reason": None} | self.chunk(event)
        if isinstance(event, Answer):
            yield sse(self._reply(1, [last | self._ending(event)], **closed_early([event])))
        else:
            yield sse(self._reply(1, [last]))

    def on_end(self, answers: Sequence[Answer]) -> Iterator[str]:
        if self._include_usage:
            yield sse(self._reply(1, [], usage=self._usage(answers)))
        yield "data: [DONE]\n\n"

    @abstractmethod
    def choice(self, answer: Answer) -> Json: ...

    @abstractmethod
    def chunk(self, event: Event) -> Json: ...

    def _reply(self, is_chunk: int, choices: list[Json], **more: object) -> Json:
        head = {"id": f"{self.prefix}-{self.id}", "object": self.objects[is_chunk]}
        return head | {"created": self.created, "model": self.model, "choices": choices, **more}

    def _ending(self, answer: Answer) -> Json:
        reason: str = answer.final.finish_reason
        reason = "tool_calls" if answer.calls and reason == "stop" else reason
        return {"index": answer.index, "finish_reason": reason, **closed_early([answer])}

    def _usage(self, answers: Sequence[Answer]) -> Json:
        prompt = sum(answer.prompt_tokens for answer in answers if answer.index % self._n == 0)
        written = sum(answer.written_tokens for answer in answers)
        thought = sum(answer.reasoning_tokens for answer in answers)
        return {
            "prompt_tokens": prompt,
            "completion_tokens": written,
            "total_tokens": prompt + written,
            "completion_tokens_details": {"reasoning_tokens": thought},
        }
