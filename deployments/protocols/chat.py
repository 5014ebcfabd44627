"""OpenAI's POST /v1/chat/completions."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from goodform.deployments.protocols import field_tables
from goodform.deployments.protocols.choices import ChoicesBody, ChoicesReply
from goodform.deployments.protocols.content import ChatPart, to_message
from goodform.deployments.protocols.failures import bad_request
from goodform.deployments.protocols.lists import LongList
from goodform.deployments.protocols.replies import Json, logprobs
from goodform.deployments.protocols.tools import (
    MAX_TOOLS,
    ONLY_CHOICES_OF_FUNCTIONS,
    ONLY_FUNCTIONS,
    Function,
    ToolPart,
    offered_tools,
)
from goodform.deployments.protocols.wire import Count, Effort, RequestPart
from goodform.engine.requests import Answer, Event, Message, Request, Token, ToolCall, Tools
from goodform.settings import Settings


class CalledFunction(RequestPart):
    name: str
    arguments: str = ""


class ChatCall(RequestPart):
    not_honoured = field_tables.CHAT_CALL

    id: str = ""
    function: CalledFunction


class ChatMessage(RequestPart):
    not_honoured = field_tables.CHAT_MESSAGE

    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: str | LongList[ChatPart] = ""
    refusal: str = ""
    tool_calls: list[ChatCall] = []
    tool_call_id: str = ""
    function_call: CalledFunction | None = Field(None, description="The older form of a call.")
    name: Any = Field("", description="Read only in the older form of a call's result.")

    def to_internal(self) -> Message:
        # The older form has no ids, and a result names the function instead.
        if self.role == "function":
            return replace(to_message("tool", self.content), call_id=str(self.name))
        called = [(call.id, call.function) for call in self.tool_calls]
        if self.function_call and not called:
            called = [(self.function_call.name, self.function_call)]
        calls = tuple(ToolCall(id, function.name, function.arguments) for id, function in called)
        message = to_message("system" if self.role == "developer" else self.role, self.content)
        content = "\n".join(filter(None, (message.content, self.refusal)))
        return replace(message, content=content, calls=calls, call_id=self.tool_call_id)


class ChatTool(ToolPart):
    type: Literal["function"]
    function: Function


class NamedTool(RequestPart):
    type: Literal["function"]
    function: CalledFunction


class AllowedTools(RequestPart):
    mode: Literal["auto", "required"]
    tools: list[Annotated[NamedTool, ONLY_FUNCTIONS]]


class AllowedChoice(RequestPart):
    type: Literal["allowed_tools"]
    allowed_tools: AllowedTools


class ChatBody(ChoicesBody):
    not_honoured = field_tables.CHAT_BODY
    token_limit_fields = ("max_completion_tokens", "max_tokens")

    messages: LongList[ChatMessage] = Field(min_length=1)
    max_completion_tokens: Count | None = None
    logprobs: bool = False
    top_logprobs: int = Field(0, ge=0, le=20)
    tools: list[Annotated[ChatTool, ONLY_FUNCTIONS]] = Field([], max_length=MAX_TOOLS)
    tool_choice: Annotated[
        Literal["none", "auto", "required"]
        | Annotated[NamedTool | AllowedChoice, Field(discriminator="type")],
        ONLY_CHOICES_OF_FUNCTIONS,
    ] = "auto"
    parallel_tool_calls: bool = True
    reasoning_effort: Effort | None = None
    continue_final_message: bool = False
    add_generation_prompt: bool = True

    def request(self, settings: Settings) -> Request:
        messages = [message.to_internal() for message in self.messages]
        if not (self.add_generation_prompt or self.continue_final_message):
            reason = "add_generation_prompt can be false only with continue_final_message"
            raise bad_request(reason, "add_generation_prompt")
        answer_start = ""
        if self.continue_final_message:
            if len(messages) < 2 or messages[-1].role != "assistant":
                reason = "continue_final_message needs a last message from the assistant"
                raise bad_request(reason, "continue_final_message")
            answer_start = messages.pop().content
        return self.build_request(
            settings,
            messages,
            self.one_constraint(settings),
            max_tokens=self.max_completion_tokens or self.max_tokens,
            top_logprobs=self.top_logprobs if self.logprobs else None,
            effort=self.reasoning_effort,
            n=self.n,
            answer_start=answer_start,
        )

    def reply(self, model: str) -> "ChatReply":
        return ChatReply(model, self)

    def offered_tools(self) -> Tools | None:
        functions = [tool.function for tool in self.tools]
        parallel = self.parallel_tool_calls
        match self.tool_choice:
            case NamedTool(function=function):
                return offered_tools(functions, "required", [function.name], parallel=False)
            case AllowedChoice(allowed_tools=allowed):
                names = [tool.function.name for tool in allowed.tools]
                return offered_tools(functions, allowed.mode, names, parallel=parallel)
        return offered_tools(functions, str(self.tool_choice), None, parallel=parallel)


class ChatReply(ChoicesReply):
    id_prefix = "chatcmpl"
    whole_object = "chat.completion"
    chunk_object = "chat.completion.chunk"
    opening: ClassVar[Json] = {
        "delta": {"role": "assistant", "content": ""},
        "logprobs": None,
        "finish_reason": None,
    }

    def __init__(self, model: str, body: ChatBody) -> None:
        super().__init__(model, body)
        self._top_logprobs = body.top_logprobs if body.logprobs else None
        self._call_ids: dict[int, list[str]] = {}

    def choice(self, answer: Answer) -> Json:
        message: Json = {"role": "assistant", "content": answer.content, "refusal": None}
        if answer.calls:
            message["content"] = answer.content or None
            message["tool_calls"] = [_call(call) for call in answer.calls]
        if answer.reasoning is not None:
            message |= _reasoning(answer.reasoning)
        return {"message": message, "logprobs": self._logprobs(answer.final.tokens)}

    def chunk(self, event: Event) -> Json:
        if isinstance(event, Answer):
            return {"delta": {}, "logprobs": None}
        delta: Json
        if event.call:
            delta = {"tool_calls": [self._call_delta(event.index, event.call, event.text)]}
        elif event.kind == "reasoning":
            delta = _reasoning(event.text)
        else:
            delta = {"content": event.text}
        return {"delta": delta, "logprobs": self._logprobs(event.tokens) if event.tokens else None}

    def _call_delta(self, choice_index: int, call: ToolCall, arguments: str) -> Json:
        """Only a call's first delta carries its id and name."""
        ids = self._call_ids.setdefault(choice_index, [])
        if call.id in ids:
            return {"index": len(ids) - 1, "function": {"arguments": arguments}}
        ids.append(call.id)
        return {"index": len(ids) - 1, **_call(ToolCall(call.id, call.name, arguments))}

    def _logprobs(self, tokens: Sequence[Token]) -> Json | None:
        if self._top_logprobs is None:
            return None
        return {"content": logprobs(tokens, self._top_logprobs), "refusal": None}


def _call(call: ToolCall) -> Json:
    function = {"name": call.name, "arguments": call.arguments}
    return {"id": call.id, "type": "function", "function": function}


def _reasoning(text: str) -> Json:
    """Under vLLM's name for it, and under the older one that many clients read."""
    return {"reasoning": text, "reasoning_content": text}
