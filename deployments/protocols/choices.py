"""What OpenAI's chat completions and completions share: a reply that is a list of choices."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import ClassVar

from pydantic import Field

from goodform.deployments.protocols import field_tables
from goodform.deployments.protocols.constraints import Format
from goodform.deployments.protocols.replies import Json, ProtocolReply, closed_early, sse
from goodform.deployments.protocols.wire import MAX_CHOICES, Count, GenerationBody, RequestPart
from goodform.engine.requests import Answer, Event


class StreamOptions(RequestPart):
    not_honoured = field_tables.STREAM_OPTIONS

    include_usage: bool = False


class ChoicesBody(GenerationBody):
    n: int = Field(1, ge=1, le=MAX_CHOICES)
    max_tokens: Count | None = None
    response_format: Format | None = None
    stream_options: StreamOptions = StreamOptions()

    def standard_format(self) -> tuple[str, Format | None]:
        return "response_format", self.response_format


class ChoicesReply(ProtocolReply):
    id_prefix: ClassVar[str]
    whole_object: ClassVar[str]
    """The `object` field of a whole reply."""
    chunk_object: ClassVar[str]
    """The `object` field of a streamed chunk."""
    opening: ClassVar[Json] = {}
    """The first chunk of each choice."""

    def __init__(self, model: str, body: ChoicesBody) -> None:
        super().__init__(model)
        self._n = body.n
        self._has_begun = False
        self._include_usage = body.stream_options.include_usage

    def whole(self, answers: Sequence[Answer]) -> Json:
        choices = [self.choice(answer) | self._ending(answer) for answer in answers]
        return self._envelope(
            self.whole_object, choices, usage=self._usage(answers), **closed_early(answers)
        )

    def on_event(self, event: Event) -> Iterator[str]:
        if self.opening and not self._has_begun:
            self._has_begun = True
            # OpenAI's client needs the choices to begin in order.
            for index in range(self._n):
                yield self._event([{"index": index, **self.opening}])
        choice = {"index": event.index, "finish_reason": None} | self.chunk(event)
        if isinstance(event, Answer):
            yield self._event([choice | self._ending(event)], **closed_early([event]))
        else:
            yield self._event([choice])

    def on_end(self, answers: Sequence[Answer]) -> Iterator[str]:
        if self._include_usage:
            yield self._event([], usage=self._usage(answers))
        yield "data: [DONE]\n\n"

    @abstractmethod
    def choice(self, answer: Answer) -> Json: ...

    @abstractmethod
    def chunk(self, event: Event) -> Json: ...

    def _event(self, choices: list[Json], **more: object) -> str:
        return sse(self._envelope(self.chunk_object, choices, **more))

    def _envelope(self, object_name: str, choices: list[Json], **more: object) -> Json:
        return {
            "id": f"{self.id_prefix}-{self.id}",
            "object": object_name,
            "created": self.created,
            "model": self.model,
            "choices": choices,
            **more,
        }

    def _ending(self, answer: Answer) -> Json:
        reason: str = answer.final.finish_reason
        if answer.calls and reason == "stop":
            reason = "tool_calls"
        return {"index": answer.index, "finish_reason": reason, **closed_early([answer])}

    def _usage(self, answers: Sequence[Answer]) -> Json:
        # The `n` choices of a prompt count its tokens once.
        prompt = sum(answer.prompt_tokens for answer in answers if answer.index % self._n == 0)
        written = sum(answer.written_tokens for answer in answers)
        reasoning = sum(answer.reasoning_tokens for answer in answers)
        return {
            "prompt_tokens": prompt,
            "completion_tokens": written,
            "total_tokens": prompt + written,
            "completion_tokens_details": {"reasoning_tokens": reasoning},
        }
