"""OpenAI's POST /v1/responses, without stored state."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field

from goodform.deployments.protocols import field_tables
from goodform.deployments.protocols.choices import StreamOptions
from goodform.deployments.protocols.constraints import Format
from goodform.deployments.protocols.content import InputPart, to_message
from goodform.deployments.protocols.failures import bad_request, openai_error
from goodform.deployments.protocols.lists import LongList
from goodform.deployments.protocols.replies import (
    BlockReply,
    Json,
    ReplyBlock,
    blocks_of,
    closed_early,
    logprobs,
    sse,
)
from goodform.deployments.protocols.tools import (
    MAX_TOOLS,
    ONLY_CHOICES_OF_FUNCTIONS,
    ONLY_FUNCTIONS,
    Function,
    offered_tools,
)
from goodform.deployments.protocols.wire import Count, Effort, GenerationBody, RequestPart
from goodform.engine.requests import Answer, Delta, Message, Request, ToolCall, Tools
from goodform.errors import HttpError
from goodform.settings import Settings

_EVENT_NAMES = {
    "content": "output_text",
    "reasoning": "reasoning_text",
    "arguments": "function_call_arguments",
}
# The fields of a request that its response repeats.
_ECHOED = {
    *("instructions", "max_output_tokens", "parallel_tool_calls", "reasoning"),
    *("temperature", "text", "tool_choice", "tools", "top_p"),
}


class MessageItem(RequestPart):
    not_honoured = field_tables.MESSAGE_ITEM

    type: Literal["message"] = "message"
    role: Literal["system", "developer", "user", "assistant"]
    content: str | LongList[InputPart]


class CallItem(RequestPart):
    not_honoured = field_tables.CALL_ITEM

    type: Literal["function_call"]
    call_id: str
    name: str
    arguments: str


class OutputItem(RequestPart):
    not_honoured = field_tables.OUTPUT_ITEM

    type: Literal["function_call_output"]
    call_id: str = ""
    output: str | LongList[InputPart]


class ReasoningItem(RequestPart):
    type: Literal["reasoning"]


def _typed_item(item: Any) -> Any:
    """A message and a reference may both leave out their type."""
    if isinstance(item, dict) and item.get("type") is None:
        is_reference = "id" in item and "role" not in item
        item = item | {"type": "item_reference" if is_reference else "message"}
    return field_tables.ITEM_KINDS.checked(item)


Item = Annotated[
    MessageItem | CallItem | OutputItem | ReasoningItem,
    Field(discriminator="type"),
    BeforeValidator(_typed_item),
]


class FunctionTool(Function):
    type: Literal["function"]


class NamedFunction(RequestPart):
    type: Literal["function"]
    name: str


class AllowedFunctions(RequestPart):
    type: Literal["allowed_tools"]
    mode: Literal["auto", "required"]
    tools: list[Annotated[NamedFunction, ONLY_FUNCTIONS]]


class TextOptions(RequestPart):
    model_config = ConfigDict(extra="forbid")
    not_honoured = field_tables.TEXT_OPTIONS

    format: Format | None = None
    verbosity: str | None = None


class ReasoningOptions(RequestPart):
    not_honoured = field_tables.REASONING_OPTIONS

    effort: Effort = "medium"


class ResponseBody(GenerationBody):
    not_honoured = field_tables.RESPONSE_BODY
    prompt_field = "input"
    token_limit_fields = ("max_output_tokens",)

    input: str | LongList[Item]
    instructions: str | None = None
    max_output_tokens: Count | None = None
    text: TextOptions = TextOptions()
    tools: list[Annotated[FunctionTool, ONLY_FUNCTIONS]] = Field([], max_length=MAX_TOOLS)
    tool_choice: Annotated[
        Literal["none", "auto", "required"]
        | Annotated[NamedFunction | AllowedFunctions, Field(discriminator="type")],
        ONLY_CHOICES_OF_FUNCTIONS,
    ] = "auto"
    parallel_tool_calls: bool = True
    reasoning: ReasoningOptions | None = None
    include: list[str] = []
    top_logprobs: int | None = Field(None, ge=0, le=20)
    stream_options: StreamOptions = StreamOptions()
    truncation: Literal["auto", "disabled"] = Field(
        "disabled", description="An input that does not fit is refused either way."
    )
    context_management: Any = Field(None, description="Nothing is ever compacted.")

    @property
    def logprob_count(self) -> int | None:
        """The alternatives to report for each token, or None if no logprobs are asked for."""
        if self.top_logprobs:
            return self.top_logprobs
        return 0 if "message.output_text.logprobs" in self.include else None

    def request(self, settings: Settings) -> Request:
        messages = self._messages()
        if not messages:
            raise bad_request("the input has no messages", "input")
        return self.build_request(
            settings,
            messages,
            self.one_constraint(settings),
            max_tokens=self.max_output_tokens,
            top_logprobs=self.logprob_count,
            effort=self.reasoning.effort if self.reasoning else None,
        )

    def reply(self, model: str) -> "ResponseReply":
        return ResponseReply(model, self)

    def standard_format(self) -> tuple[str, Format | None]:
        return "text.format", self.text.format

    def field_that_allows_cuts(self) -> str | None:
        if self.truncation == "auto":
            return "truncation"
        return "context_management" if self.context_management else None

    def offered_tools(self) -> Tools | None:
        choice = self.tool_choice
        if isinstance(choice, str):
            return offered_tools(self.tools, choice, None, parallel=self.parallel_tool_calls)
        if isinstance(choice, AllowedFunctions):
            names = [tool.name for tool in choice.tools]
            return offered_tools(self.tools, choice.mode, names, parallel=self.parallel_tool_calls)
        return offered_tools(self.tools, "required", [choice.name], parallel=False)

    def _messages(self) -> list[Message]:
        messages = [Message("system", self.instructions)] if self.instructions else []
        if isinstance(self.input, str):
            return [*messages, Message("user", self.input)]
        for item in self.input:
            if isinstance(item, MessageItem):
                role = "system" if item.role == "developer" else item.role
                messages.append(to_message(role, item.content, field="input"))
            elif isinstance(item, OutputItem):
                result = to_message("tool", item.output, field="input")
                messages.append(replace(result, call_id=item.call_id))
            elif isinstance(item, CallItem):
                if not messages or messages[-1].role != "assistant":
                    messages.append(Message("assistant", ""))
                call = ToolCall(item.call_id, item.name, item.arguments)
                messages[-1] = replace(messages[-1], calls=(*messages[-1].calls, call))
        return messages


class ResponseReply(BlockReply):
    def __init__(self, model: str, body: ResponseBody) -> None:
        super().__init__(model)
        self._body = body
        self._sequence = itertools.count()

    def whole(self, answers: Sequence[Answer]) -> Json:
        return self._response(blocks_of(answers[0]), answers[0])

    def begin(self) -> Iterator[str]:
        for stage in ("created", "in_progress"):
            yield self._event(stage, response=self._response([], None))

    def open(self, block: ReplyBlock) -> Iterator[str]:
        item = self._item(block, "in_progress")
        if not block.call:
            item["content"] = []
        yield self._event("output_item.added", output_index=block.number, item=item)
        if not block.call:
            yield self._event("content_part.added", **self._position(block), part=self._part(block))

    def fill(self, block: ReplyBlock, delta: Delta) -> str:
        name = f"{_EVENT_NAMES[block.kind]}.delta"
        new_logprobs = self._logprobs(replace(block, tokens=delta.tokens))
        return self._event(name, **self._position(block), delta=delta.text, **new_logprobs)

    def close(self, block: ReplyBlock, answer: Answer | None) -> Iterator[str]:
        position = self._position(block)
        name = f"{_EVENT_NAMES[block.kind]}.done"
        if block.call:
            yield self._event(name, **position, name=block.call.name, arguments=block.text)
        else:
            yield self._event(name, **position, text=block.text, **self._logprobs(block))
            yield self._event("content_part.done", **position, part=self._part(block))
        item = self._item(block, _status(answer) if answer else "completed")
        yield self._event("output_item.done", output_index=block.number, item=item)

    def end(self, answer: Answer) -> Iterator[str]:
        yield self._event(_status(answer), response=self._response(self.blocks, answer))

    def on_error(self, error: HttpError) -> str:
        body = openai_error(error)
        fields = body["error"] | {"type": "error", "sequence_number": next(self._sequence)}
        return sse(body | fields, named=True)

    def _event(self, stage: str, **fields: Any) -> str:
        head = {"type": f"response.{stage}", "sequence_number": next(self._sequence)}
        return sse(head | fields, named=True)

    def _response(self, blocks: list[ReplyBlock], answer: Answer | None) -> Json:
        status = _status(answer) if answer else "in_progress"
        incomplete_details = {"reason": "max_output_tokens"} if status == "incomplete" else None
        # Only the last block can have been cut off.
        output = [self._item(block, "completed") for block in blocks[:-1]]
        if blocks:
            output.append(self._item(blocks[-1], status))
        return {
            "id": f"resp_{self.id}",
            "object": "response",
            "created_at": self.created,
            "model": self.model,
            "status": status,
            "error": None,
            "incomplete_details": incomplete_details,
            "output": output,
            "usage": _usage(answer) if answer else None,
            "store": False,
            **self._body.model_dump(include=_ECHOED, by_alias=True, exclude_none=True),
            **closed_early([answer] if answer else []),
        }

    def _position(self, block: ReplyBlock) -> Json:
        position = {"item_id": f"item_{self.id}_{block.number}", "output_index": block.number}
        return position if block.call else position | {"content_index": 0}

    def _item(self, block: ReplyBlock, status: str) -> Json:
        item = {"id": self._position(block)["item_id"], "status": status}
        if block.call:
            call = {"call_id": block.call.id, "name": block.call.name, "arguments": block.text}
            return item | {"type": "function_call", **call}
        if block.kind == "reasoning":
            return item | {"type": "reasoning", "summary": [], "content": [self._part(block)]}
        return item | {"type": "message", "role": "assistant", "content": [self._part(block)]}

    def _part(self, block: ReplyBlock) -> Json:
        part = {"type": _EVENT_NAMES[block.kind], "text": block.text}
        if block.kind != "content":
            return part
        return part | {"annotations": [], **self._logprobs(block)}

    def _logprobs(self, block: ReplyBlock) -> Json:
        count = self._body.logprob_count or 0
        return {"logprobs": logprobs(block.tokens, count)} if block.kind == "content" else {}


def _status(answer: Answer) -> str:
    return "completed" if answer.final.finish_reason == "stop" else "incomplete"


def _usage(answer: Answer) -> Json:
    return {
        "input_tokens": answer.prompt_tokens,
        "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
        "output_tokens": answer.written_tokens,
        "output_tokens_details": {"reasoning_tokens": answer.reasoning_tokens},
        "total_tokens": answer.prompt_tokens + answer.written_tokens,
    }
