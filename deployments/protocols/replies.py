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
    """Whole, or as server-sent events."""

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
        self._waiting: tuple[Token, ...] = ()

    def on_event(self, event: Event) -> Iterator[str]:
        if isinstance(event, Delta) and not (event.text or event.call):
            # Tokens that write nothing yet must not end the block that is open.
            self._waiting += event.tokens
            return
        if isinstance(event, Delta):
            event, self._waiting = replace(event, tokens=self._waiting + event.tokens), ()
        if not self.blocks:
            yield from self.begin()
        delta = event if isinstance(event, Delta) else None
        if delta or not self.blocks:
            kind, call = (delta.kind, delta.call) if delta else ("content", None)
            if not self.blocks or (self.blocks[-1].kind, self.blocks[-1].call) != (kind, call):
                if self.blocks:
                    yield from self.close(self.blocks[-1], None)
                self.blocks.append(ReplyBlock(len(self.blocks), kind, call))
                yield from self.open(self.blocks[-1])
        if isinstance(event, Answer):
            yield from self.close(self.blocks[-1], event)
            yield from self.end(event)
        else:
            self.blocks[-1].text += event.text
            self.blocks[-1].tokens += event.tokens
            yield self.fill(self.blocks[-1], event)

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


def blocks_of(answer: Answer) -> list[ReplyBlock]:
    parts: list[tuple[Any, ...]] = [("reasoning", None, answer.reasoning)] * bool(answer.reasoning)
    if answer.content or not answer.calls:
        parts.append(("content", None, answer.content, answer.final.tokens))
    parts += [("arguments", call, call.arguments) for call in answer.calls]
    return [ReplyBlock(number, *part) for number, part in enumerate(parts)]


def sse(body: Json, *, named: bool = False) -> str:
    name = f"event: {body['type']}\n" if named else ""
    return f"{name}data: {jsontext.dumps_line(body)}\n\n"


def closed_early(answers: Sequence[Answer]) -> Json:
    lists = [a.final.closed_early for a in answers if a.final.closed_early is not None]
    fields = list(dict.fromkeys(field for fields in lists for field in fields))
    return {"goodform": {"closed_early": fields}} if lists else {}


def logprobs(tokens: Sequence[Token], count: int) -> list[Json]:
    """For each token that writes something."""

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
