"""What the protocols' replies share."""

import secrets
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from goodform import jsontext
from goodform.deployments.protocols.failures import openai_error
from goodform.engine.requests import Answer, Candidate, Delta, Event, Token, ToolCall
from goodform.errors import HttpError

Json = dict[str, Any]

_LEAST_LOGPROB = -9999.0


class ProtocolReply(ABC):
    """Writes the engine's answers in one protocol, whole or as server-sent events."""

    def __init__(self, model: str) -> None:
        self.model = model
        self.id = secrets.token_hex(16)
        self.created = int(time.time())

    @abstractmethod
    def whole(self, answers: Sequence[Answer]) -> Json:
        """The answers come in the order of their indexes."""

    @abstractmethod
    def on_event(self, event: Event) -> Iterable[str]: ...

    def on_end(self, answers: Sequence[Answer]) -> Iterable[str]:
        return ()

    def on_error(self, error: HttpError) -> str:
        return sse(openai_error(error))


@dataclass
class ReplyBlock:
    """A run of deltas of one kind."""

    number: int
    kind: str
    call: ToolCall | None = None
    text: str = ""
    tokens: tuple[Token, ...] = ()


class BlockReply(ProtocolReply):
    """For a protocol whose one answer is a list of blocks, each opened, filled and closed."""

    def __init__(self, model: str) -> None:
        super().__init__(model)
        self.blocks: list[ReplyBlock] = []
        self._held_tokens: tuple[Token, ...] = ()

    def on_event(self, event: Event) -> Iterator[str]:
        return self._on_answer(event) if isinstance(event, Answer) else self._on_delta(event)

    def _on_delta(self, delta: Delta) -> Iterator[str]:
        if not (delta.text or delta.call):
            # Tokens that write nothing yet must not end the block that is open.
            self._held_tokens += delta.tokens
            return
        delta = replace(delta, tokens=self._held_tokens + delta.tokens)
        self._held_tokens = ()
        last = self.blocks[-1] if self.blocks else None
        if last is None or (last.kind, last.call) != (delta.kind, delta.call):
            yield from self._start_block(delta.kind, delta.call)
        block = self.blocks[-1]
        block.text += delta.text
        block.tokens += delta.tokens
        yield self.fill(block, delta)

    def _on_answer(self, answer: Answer) -> Iterator[str]:
        if not self.blocks:
            yield from self._start_block("content", None)
        yield from self.close(self.blocks[-1], answer)
        yield from self.end(answer)

    def _start_block(self, kind: str, call: ToolCall | None) -> Iterator[str]:
        if self.blocks:
            yield from self.close(self.blocks[-1], None)
        else:
            yield from self.begin()
        self.blocks.append(ReplyBlock(len(self.blocks), kind, call))
        yield from self.open(self.blocks[-1])

    @abstractmethod
    def begin(self) -> Iterable[str]: ...

    @abstractmethod
    def open(self, block: ReplyBlock) -> Iterable[str]: ...

    @abstractmethod
    def fill(self, block: ReplyBlock, delta: Delta) -> str: ...

    @abstractmethod
    def close(self, block: ReplyBlock, answer: Answer | None) -> Iterable[str]:
        """The answer comes with the last block."""

    @abstractmethod
    def end(self, answer: Answer) -> Iterable[str]: ...


def answers_in(events: Iterable[Event]) -> list[Answer]:
    """In the order of their indexes."""
    answers = (event for event in events if isinstance(event, Answer))
    return sorted(answers, key=lambda answer: answer.index)


def blocks_of(answer: Answer) -> list[ReplyBlock]:
    blocks: list[ReplyBlock] = []
    if answer.reasoning:
        blocks.append(ReplyBlock(len(blocks), "reasoning", None, answer.reasoning))
    if answer.content or not answer.calls:
        blocks.append(ReplyBlock(len(blocks), "content", None, answer.content, answer.final.tokens))
    for call in answer.calls:
        blocks.append(ReplyBlock(len(blocks), "arguments", call, call.arguments))
    return blocks


def sse(body: Json, *, named: bool = False) -> str:
    """One server-sent event. If `named`, the body's type is also the event's name."""
    name = f"event: {body['type']}\n" if named else ""
    return f"{name}data: {jsontext.dumps_line(body)}\n\n"


def closed_early(answers: Sequence[Answer]) -> Json:
    """Our addition to a reply whose JSON was ended at the token limit: the fields affected."""
    closed = [answer.final for answer in answers if answer.final.closed_early is not None]
    if not closed:
        return {}
    fields = [field for attempt in closed for field in attempt.closed_early or ()]
    return {"goodform": {"closed_early": list(dict.fromkeys(fields))}}


def logprobs(tokens: Sequence[Token], count: int) -> list[Json]:
    """OpenAI's entry for each token that writes something, with `count` alternatives."""

    def entry(candidate: Candidate) -> Json:
        return {
            "token": candidate.piece.decode(errors="replace"),
            "logprob": candidate.logprob if candidate.logprob > _LEAST_LOGPROB else _LEAST_LOGPROB,
            "bytes": list(candidate.piece),
        }

    return [
        entry(token) | {"top_logprobs": list(map(entry, token.alternatives[:count]))}
        for token in tokens
        if token.piece
    ]
