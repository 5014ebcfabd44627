"""Builds a request's prompt: its messages, its tools, and the opening of any reasoning."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from goodform import jsontext
from goodform.engine.chat_template import ChatTemplate, Turn
from goodform.engine.requests import Image, Message, Request, ToolCall, Tools
from goodform.engine.tools.call_format import (
    COMMON_FORMAT,
    THINK_END,
    THINK_START,
    CallFormat,
    call_entry,
    native_format,
    short_id,
    tool_entry,
)
from goodform.engine.tools.calls import Calling
from goodform.errors import PromptError

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

_THINK_FIRST = f"Think step by step between {THINK_START} and {THINK_END}, and then answer."


@dataclass(frozen=True)
class Prompt:
    tokens: list[int]
    opens_reasoning: bool = False
    """Whether it ends with the tag after which the model writes its reasoning."""
    images: tuple[Image, ...] = ()
    """Each is only a placeholder in `tokens`, until the host expands it and sets `image_input`."""
    image_input: Mapping[str, Any] | None = field(default=None, repr=False)


class Prompter:
    """Turns requests into prompt tokens for one model."""

    def __init__(self, tokenizer: "PreTrainedTokenizerBase", stop_tokens: list[int]) -> None:
        self._template = ChatTemplate(tokenizer)
        stop_names = [str(tokenizer.decode([token])) for token in stop_tokens]
        self._native_format = native_format(self._template, stop_names)
        self._has_think_tags = THINK_END in self._template.source
        spoken = THINK_START + THINK_END
        if self._native_format:
            spoken += self._native_format.write([ToolCall("", "")] * 2)
        self.markers = {name for name in self._template.control_names if name in spoken}
        """Control tokens that the model writes as part of an answer."""

    def calling(self, request: Request) -> Calling | None:
        tools = request.tools
        return Calling(tools, self._format(request), request.constraint) if tools else None

    def prompts(self, request: Request, context_length: int | None = None) -> list[Prompt]:
        """One for each of the request's raw prompts, or one for its messages."""
        encode = self._template.encode
        if context_length:
            # Before the work of rendering a text that is plainly too long.
            self._template.check_size("".join(m.content for m in request.messages), context_length)
        if request.prompts:
            return [
                Prompt(
                    encode(raw, context_length, with_start=True)
                    if isinstance(raw, str)
                    else list(raw)
                )
                for raw in request.prompts
            ]
        text, opens_reasoning = self._with_reasoning_tags(self._rendered(request), request)
        text += self._template.as_text(request.answer_lead)
        start = request.answer_start
        if start and (request.constraint or request.tools or request.reasoning):
            raise PromptError(
                "an answer with a constraint, tools or reasoning can't be begun for it"
            )
        if isinstance(start, str):
            text, start = text + self._template.as_text(start), ()
        return [Prompt([*encode(text, context_length), *start], opens_reasoning, request.images)]

    def count_tokens(self, text: str) -> int:
        return len(self._template.encode(self._template.as_text(text)))

    def after_reasoning(self, reasoning: str) -> list[int]:
        return self._template.encode(f"{self._template.as_text(reasoning)}\n{THINK_END}\n\n")

    def _format(self, request: Request) -> CallFormat:
        native = self._native_format
        # Calls that are bare JSON could not be told from an answer in JSON.
        if native and (native.marker or not request.constraint):
            return native
        return COMMON_FORMAT

    def _rendered(self, request: Request) -> str:
        native = self._format(request) is self._native_format
        notes = [_tool_guide(request.tools)] if request.tools and not native else []
        if request.reasoning and not self._has_think_tags:
            notes.append(_THINK_FIRST)
        messages = with_instruction(tuple(map(self._marked, request.messages)), "\n\n".join(notes))
        if native and self._format(request).between is None:
            messages = _one_call_a_turn(messages)
        turns = _joined(_native_turns(messages) if native else _plain_turns(messages))
        tools = request.tools.offered if request.tools and native else ()
        arguments = request.template_arguments
        wanted = _wants_reasoning(request)
        if wanted is not None:
            arguments = arguments | {"enable_thinking": wanted, "thinking": wanted}
        text = self._template.render(turns, arguments, list(map(tool_entry, tools)))
        return self._template.place_images(text, len(request.images)) if request.images else text

    def _marked(self, message: Message) -> Message:
        """Its images as marks in its text, which keep their place as turns are joined."""
        text = message.content
        for image in reversed(message.images):
            text = text[: image.offset] + self._template.image_mark + text[image.offset :]
        return replace(message, content=text, images=())

    def _with_reasoning_tags(self, text: str, request: Request) -> tuple[str, bool]:
        """The prompt with the model's reasoning opened or closed, and whether it is open."""
        wanted = _wants_reasoning(request)
        if text.rstrip().endswith(THINK_START):
            return (f"{text}\n{THINK_END}\n\n", False) if wanted is False else (text, True)
        if wanted is None:
            wanted = self._has_think_tags and "enable_thinking" in self._template.source
        if wanted and not text.rstrip().endswith(THINK_END):
            return f"{text}{THINK_START}\n", True
        return text, False


def _wants_reasoning(request: Request) -> bool | None:
    return False if request.answer_start or request.answer_lead else request.reasoning


def with_instruction(messages: tuple[Message, ...], instruction: str) -> tuple[Message, ...]:
    """Adds it to the system message, where the prefix cache serves it."""
    if not instruction:
        return messages
    if messages and messages[0].role == "system":
        system = replace(messages[0], content=f"{messages[0].content}\n\n{instruction}")
        return system, *messages[1:]
    return Message("system", instruction), *messages


def _tool_guide(tools: Tools) -> str:
    listed = "\n".join(jsontext.dumps(tool_entry(tool)["function"]) for tool in tools.offered)
    example = COMMON_FORMAT.write([ToolCall("", "NAME", "ARGUMENTS")])
    need = "must" if tools.required else "may"
    return f"You {need} call these tools:\n{listed}\n\nWrite a call like this:\n{example}"


def _native_turns(messages: tuple[Message, ...]) -> list[Turn]:
    names = {call.id: call.name for message in messages for call in message.calls}
    turns = []
    for message in messages:
        turn: Turn = {"role": message.role, "content": message.content}
        if message.calls:
            turn["tool_calls"] = list(map(call_entry, message.calls))
        if message.role == "tool":
            turn |= {"tool_call_id": short_id(message.call_id), "name": names.get(message.call_id)}
        turns.append(turn)
    return turns


def _plain_turns(messages: tuple[Message, ...]) -> list[Turn]:
    """For a template that knows no tools."""
    turns: list[Turn] = []
    for message in messages:
        role, text = message.role, message.content
        if role == "tool":
            role, text = "user", f"<tool_response>\n{text}\n</tool_response>"
        if message.calls:
            text = f"{text}\n{COMMON_FORMAT.write(message.calls)}".lstrip()
        turns.append({"role": role, "content": text})
    return turns


def _joined(turns: list[Turn]) -> list[Turn]:
    """Many templates insist that roles take turns."""
    joined: list[Turn] = []
    for turn in turns:
        last = joined[-1] if joined else {}
        if last.keys() == turn.keys() == {"role", "content"} and last["role"] == turn["role"]:
            last["content"] += f"\n\n{turn['content']}"
        else:
            joined.append(turn)
    return joined


def _one_call_a_turn(messages: tuple[Message, ...]) -> tuple[Message, ...]:
    split = []
    for message in messages:
        split.append(replace(message, calls=message.calls[:1]))
        split += (replace(message, content="", calls=(call,)) for call in message.calls[1:])
    return tuple(split)
