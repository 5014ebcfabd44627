"""Anthropic's POST /v1/messages, and the count of a message's tokens."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from goodform import jsontext
from goodform.deployments.protocols import field_tables
from goodform.deployments.protocols.constraints import Format
from goodform.deployments.protocols.content import ImageBlock, ReasoningPart, ResultPart, to_message
from goodform.deployments.protocols.failures import anthropic_error, bad_request
from goodform.deployments.protocols.lists import LongList
from goodform.deployments.protocols.replies import (
    BlockReply,
    Json,
    ReplyBlock,
    blocks_of,
    closed_early,
    sse,
)
from goodform.deployments.protocols.tools import MAX_TOOLS, Function, offered_tools
from goodform.deployments.protocols.wire import (
    Count,
    Effort,
    GenerationBody,
    RequestPart,
    Stop,
    Text,
    TextPart,
    joined_text,
)
from goodform.engine.requests import Answer, Delta, Message, Request, Tool, ToolCall, Tools
from goodform.errors import HttpError
from goodform.settings import Settings

# For each kind of block, the type of its deltas and the field that holds their text.
_DELTAS = {
    "content": ("text_delta", "text"),
    "reasoning": ("thinking_delta", "thinking"),
    "arguments": ("input_json_delta", "partial_json"),
}
_ONLY_CUSTOM_TOOLS = BeforeValidator(field_tables.ANTHROPIC_TOOL_KINDS.checked)
_ONLY_KNOWN_THINKING = BeforeValidator(field_tables.THINKING_KINDS.checked)


class ToolUse(RequestPart):
    not_honoured = field_tables.TOOL_USE

    type: Literal["tool_use"]
    id: str
    name: str
    input: dict[str, Any]


class ToolResult(RequestPart):
    not_honoured = field_tables.TOOL_RESULT

    type: Literal["tool_result"]
    tool_use_id: str
    content: str | LongList[ResultPart] = ""
    is_error: bool = False
    status: str = ""


Block = Annotated[
    TextPart | ImageBlock | ToolUse | ToolResult | ReasoningPart,
    Field(discriminator="type"),
    BeforeValidator(field_tables.BLOCK_KINDS.checked),
]


class Turn(RequestPart):
    not_honoured = field_tables.TURN

    role: Literal["user", "assistant", "system"]
    content: str | LongList[Block]
    clear_at: Literal["never", "next_user_message"] = "never"

    @model_validator(mode="before")
    @classmethod
    def _system_turn_may_hold_only_options(cls, turn: Any) -> Any:
        is_system = isinstance(turn, dict) and turn.get("role") == "system"
        return {"content": [], **turn} if is_system else turn

    def to_internal(self) -> Iterator[Message]:
        if isinstance(self.content, str):
            yield Message(self.role, self.content)
            return
        results = [block for block in self.content if isinstance(block, ToolResult)]
        for result in results:
            has_failed = result.is_error or result.status == "failed"
            message = to_message("tool", result.content, "Error: " if has_failed else "")
            yield replace(message, call_id=result.tool_use_id)
        uses = (block for block in self.content if isinstance(block, ToolUse))
        calls = tuple(ToolCall(use.id, use.name, jsontext.dumps(use.input)) for use in uses)
        parts = (block for block in self.content if isinstance(block, TextPart | ImageBlock))
        message = to_message(self.role, parts)
        if message.content or message.images or calls or not results:
            yield replace(message, calls=calls)


class AnthropicTool(Function):
    type: Literal["custom"] = "custom"
    parameters: dict[str, Any] = Field(alias="input_schema")
    input_examples: list[Any] = []

    def tool(self) -> Tool:
        """Chat templates have no place for examples, so they go into the description."""
        examples = (f"Example: {jsontext.dumps(example)}" for example in self.input_examples)
        description = "\n".join(filter(None, (self.description, *examples)))
        return replace(super().tool(), description=description)


class ToolChoice(RequestPart):
    type: Literal["auto", "any", "tool", "none"] = "auto"
    name: str = ""
    disable_parallel_tool_use: bool = False


class Thinking(RequestPart):
    not_honoured = field_tables.THINKING

    type: Literal["enabled", "adaptive", "disabled"]
    budget_tokens: Count | None = None


class OutputConfig(RequestPart):
    model_config = ConfigDict(extra="forbid")
    not_honoured = field_tables.OUTPUT_CONFIG

    format: Format | None = None
    effort: Effort = "medium"


class _ConversationBody(GenerationBody):
    """What a message and a count of its tokens share."""

    not_honoured = field_tables.MESSAGES_BODY

    messages: LongList[Turn] = Field(min_length=1)
    max_tokens: Count | None = None
    system: Text = ""
    stop: list[Stop] = Field([], alias="stop_sequences", max_length=16)
    tools: list[Annotated[AnthropicTool, _ONLY_CUSTOM_TOOLS]] = Field([], max_length=MAX_TOOLS)
    tool_choice: ToolChoice = ToolChoice()
    thinking: Annotated[Thinking | None, _ONLY_KNOWN_THINKING] = None
    output_config: OutputConfig = OutputConfig()
    output_format: Format | None = Field(None, description="The older name of output_config.format")
    context_management: Any = Field(None, description="Nothing is ever cleared or compacted.")

    def request(self, settings: Settings) -> Request:
        if self.output_format and self.output_config.format:
            raise bad_request(
                "give output_config.format or output_format, not both", "output_format"
            )
        messages = [Message("system", joined_text(self.system))] if self.system else []
        turns = self._shown_turns()
        messages += (message for turn in turns for message in turn.to_internal())
        if not messages:
            raise bad_request("the messages have no content", "messages")
        # A last turn from the assistant is the start of an answer, which the model continues.
        answer_start = ""
        if len(turns) > 1 and messages[-1].role == "assistant" and not messages[-1].calls:
            answer_start = messages.pop().content
        effort, budget = self._reasoning()
        return self.build_request(
            settings,
            messages,
            self.one_constraint(settings),
            max_tokens=self.max_tokens,
            effort=effort,
            budget=budget,
            answer_start=answer_start,
        )

    def reply(self, model: str) -> "MessagesReply":
        return MessagesReply(model)

    def standard_format(self) -> tuple[str, Format | None]:
        if self.output_format:
            return "output_format", self.output_format
        return "output_config.format", self.output_config.format

    def field_that_allows_cuts(self) -> str | None:
        return "context_management" if self.context_management else None

    def _shown_turns(self) -> list[Turn]:
        """Without the system turns that are empty, or that a later turn of the user clears."""
        users = (number for number, turn in enumerate(self.messages) if turn.role == "user")
        last_user = max(users, default=-1)
        shown = []
        for number, turn in enumerate(self.messages):
            is_cleared = turn.clear_at == "next_user_message" and number < last_user
            if turn.role != "system" or (turn.content != [] and not is_cleared):
                shown.append(turn)
        return shown

    def _reasoning(self) -> tuple[Effort | None, int | None]:
        """The effort, and the budget in tokens."""
        if not self.thinking:
            return None, None
        if self.thinking.type == "disabled":
            return "none", None
        return self.output_config.effort, self.thinking.budget_tokens

    def offered_tools(self) -> Tools | None:
        choice = self.tool_choice
        mode = "required" if choice.type in ("any", "tool") else choice.type
        named = [choice.name] if choice.type == "tool" else None
        parallel = not (named or choice.disable_parallel_tool_use)
        return offered_tools(self.tools, mode, named, parallel=parallel)


class MessagesBody(_ConversationBody):
    max_tokens: Count


class CountTokensBody(_ConversationBody):
    """A message whose prompt is only counted, so it needs no `max_tokens`."""


class MessagesReply(BlockReply):
    def whole(self, answers: Sequence[Answer]) -> Json:
        [answer] = answers
        content = list(map(_block, blocks_of(answer)))
        ending = {"content": content, "usage": _usage(answer), **_stop(answer)}
        return self._message() | ending | closed_early(answers)

    def begin(self) -> Iterator[str]:
        yield _event("message_start", message=self._message())

    def open(self, block: ReplyBlock) -> Iterator[str]:
        yield _event("content_block_start", index=block.number, content_block=_block(block))

    def fill(self, block: ReplyBlock, delta: Delta) -> str:
        kind, field = _DELTAS[block.kind]
        return _event(
            "content_block_delta", index=block.number, delta={"type": kind, field: delta.text}
        )

    def close(self, block: ReplyBlock, answer: Answer | None) -> Iterator[str]:
        yield _event("content_block_stop", index=block.number)

    def end(self, answer: Answer) -> Iterator[str]:
        more = closed_early([answer])
        yield _event("message_delta", delta=_stop(answer), usage=_usage(answer), **more)
        yield _event("message_stop")

    def on_error(self, error: HttpError) -> str:
        return sse(anthropic_error(error), named=True)

    def _message(self) -> Json:
        """As it is before anything has been generated."""
        return {
            "id": f"msg_{self.id}",
            "type": "message",
            "role": "assistant",
            "model": self.model,
            "content": [],
            "stop_reason": None,
            "stop_sequence": None,
            "usage": {"input_tokens": 0, "output_tokens": 0},
        }


def _event(kind: str, **fields: Any) -> str:
    return sse({"type": kind, **fields}, named=True)


def _block(block: ReplyBlock) -> Json:
    if block.call:
        try:
            arguments = jsontext.loads(block.text)
        except ValueError:
            arguments = {}  # The call has only begun, or was cut off.
        return {
            "type": "tool_use",
            "id": block.call.id,
            "name": block.call.name,
            "input": arguments,
        }
    if block.kind == "reasoning":
        return {"type": "thinking", "thinking": block.text, "signature": ""}
    return {"type": "text", "text": block.text}


def _stop(answer: Answer) -> Json:
    final = answer.final
    if final.finish_reason == "length":
        reason = "max_tokens"
    elif answer.calls:
        reason = "tool_use"
    elif final.stop_string:
        reason = "stop_sequence"
    else:
        reason = "end_turn"
    return {"stop_reason": reason, "stop_sequence": final.stop_string}


def _usage(answer: Answer) -> Json:
    return {"input_tokens": answer.prompt_tokens, "output_tokens": answer.written_tokens}
