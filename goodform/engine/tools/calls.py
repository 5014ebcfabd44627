"""Tool calls: the constraint that enforces them, and the reading of them from an answer."""

import re
import secrets
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from goodform.engine.requests import Delta, ToolCall, Tools
from goodform.engine.tools.call_format import CallFormat
from goodform.errors import ConstraintError
from goodform.grammar.checking import Checker
from goodform.grammar.constraints import Constraint, JsonSchema, StructuralTag, as_schema
from goodform.grammar.lowering.closing import Ending

_IN_A_TOOL = re.compile(r".*?/tags/(\d+)/content/json_schema(/.*|$)")
# The depth of brackets while the opening brace of a call's arguments is still to come.
_BEFORE_ARGUMENTS = -1
_IN_THE_ANSWER = re.compile(r"/format/elements/1/json_schema(.*)")


class ToolConstraintError(ConstraintError):
    """The fault is in the request's tools, and not in the constraint on its answer."""


@dataclass(frozen=True)
class Calling:
    """How one request's answer may call its tools."""

    tools: Tools
    format: CallFormat
    answer: Constraint | None
    """What an answer that is not a call must satisfy."""

    @property
    def allows_text(self) -> bool:
        return not self.tools.required and self.answer is None

    def text_before_calls(self, text: str) -> str:
        """Without a tag to set it apart, only what begins the answer is a call."""
        if self.format.marker:
            return text.partition(self.format.marker)[0]
        return "" if text.startswith(self.format.start) else text

    def is_plain_text(self, text: str) -> bool:
        return self.allows_text and self.text_before_calls(text) == text

    def constraint(self) -> StructuralTag:
        form = self.format
        calls = {
            "type": "tags_with_separator",
            "tags": [
                _tag(tool.name + form.middle, _json(tool.parameters), "")
                for tool in self.tools.offered
            ],
            "separator": form.between or "",
            "at_least_one": True,
            "stop_after_first": not (self.tools.parallel and form.between),
        }
        whole = _tag(form.start, calls, form.end)
        schema = self.answer and as_schema(self.answer)
        if self.answer and not schema:
            raise ConstraintError("tools go with a JSON answer or a free one, and with no other")
        if self.allows_text and not form.marker:
            free = {"type": "regex", "pattern": f"(?s)(?!{re.escape(form.start)}).*"}
            whole = {"type": "or", "elements": [whole, free]}
        elif self.allows_text:
            options = {"triggers": [form.marker], "tags": [whole], "stop_after_first": True}
            whole = {"type": "triggered_tags", **options}
        elif schema and not self.tools.required:
            whole = {"type": "or", "elements": [whole, _json(schema.schema)]}
        return StructuralTag({"format": whole})

    def error_for_caller(self, error: ConstraintError) -> ConstraintError:
        """Points into the caller's schema, and not into the structural tag that wraps it."""
        # A fault of a whole schema, such as its size, is put down to the tag's key that holds it.
        keyword = None if error.keyword == "json_schema" else error.keyword
        if found := _IN_THE_ANSWER.match(error.pointer):
            return ConstraintError(error.reason, keyword=keyword, pointer=found[1])
        if found := _IN_A_TOOL.match(error.pointer):
            reason = f"{error.reason}, in the tool '{self.tools.offered[int(found[1])].name}'"
            return ToolConstraintError(reason, keyword=keyword, pointer=found[2])
        return ToolConstraintError(error.reason, keyword=error.keyword, pointer=error.pointer)

    def close(self, text: str) -> Ending | None:
        """What ends the call or the JSON answer that was cut off, if anything valid does."""
        reader = CallReader(self, 0)
        reader.feed(text)
        if not reader.calls and self.tools.required:
            return self._only_call_left(text)
        if not reader.calls:
            return Checker(self.answer).close(text) if self.answer and reader.content else None
        schemas = {tool.name: tool.parameters for tool in self.tools.offered}
        *earlier, last = reader.calls
        if any(Checker(JsonSchema(schemas[call.name])).errors(call.arguments) for call in earlier):
            return None
        return Checker(JsonSchema(schemas[last.name])).close(last.arguments)

    def _only_call_left(self, text: str) -> Ending | None:
        """A choice between tools is never made for the model."""
        heads = {self.format.start + t.name + self.format.middle: t for t in self.tools.offered}
        head, *others = (head for head in heads if head.startswith(text))
        arguments = None if others else Checker(JsonSchema(heads[head].parameters)).close("")
        return Ending(head.removeprefix(text)) + arguments if arguments else None


class CallReader:
    """Splits an answer that the mask allowed into its content and its calls, as it arrives."""

    def __init__(self, calling: Calling, index: int) -> None:
        self.content = ""
        self.calls: list[ToolCall] = []
        self._calling = calling
        self._index = index
        self._waiting = ""
        self._depth = 0
        self._in_string = self._escaped = False

    def feed(self, text: str) -> list[Delta]:
        self._waiting += text
        if not text:
            return []
        return [*self._read_content(), *self._read_calls()]

    def finish(self) -> list[Delta]:
        """Release text that was held back in case it began a call."""
        is_text = not self.calls and self._calling.is_plain_text(self._waiting)
        return self._release_content(len(self._waiting)) if is_text else []

    def _read_content(self) -> list[Delta]:
        if self.calls:
            return []
        start, text = self._calling.format.start, self._waiting
        if not (self._calling.allows_text and self._calling.format.marker):
            is_call = not self.content and start.startswith(text[: len(start)])
            return [] if is_call else self._release_content(len(text))
        # Text is held back from the first offset at which a call may begin.
        offsets = (n for n in range(len(text)) if start.startswith(text[n : n + len(start)]))
        return self._release_content(len(text[: next(offsets, len(text))].rstrip()))

    def _release_content(self, count: int) -> list[Delta]:
        released, self._waiting = self._waiting[:count], self._waiting[count:]
        self.content += released
        return [Delta(self._index, released)] if released else []

    def _read_calls(self) -> Iterator[Delta]:
        form = self._calling.format
        while self._waiting:
            if not self._depth:
                lead = form.between if self.calls else form.start
                _, begun, rest = self._waiting.partition(lead or "\0")
                name, named, rest = rest.partition(form.middle)
                if not (begun and named):
                    return
                self.calls.append(ToolCall(f"call_{secrets.token_hex(12)}", name))
                self._waiting, self._depth = rest, _BEFORE_ARGUMENTS
            arguments = self._take_arguments()
            call = self.calls[-1]
            self.calls[-1] = replace(call, arguments=call.arguments + arguments)
            yield Delta(self._index, arguments, "arguments", replace(call, arguments=""))

    def _take_arguments(self) -> str:
        """As much of the waiting text as belongs to the current call's JSON."""
        count = 0
        while count < len(self._waiting) and self._depth:
            character = self._waiting[count]
            count += 1
            if self._in_string:
                self._in_string = self._escaped or character != '"'
                self._escaped = character == "\\" and not self._escaped
            elif character in "{[":
                self._depth = max(self._depth, 0) + 1
            elif character in "}]":
                self._depth -= 1
            else:
                self._in_string = character == '"'
        taken, self._waiting = self._waiting[:count], self._waiting[count:]
        return taken


def _tag(begin: str, content: dict[str, Any], end: str) -> dict[str, Any]:
    return {"type": "tag", "begin": begin, "content": content, "end": end}


def _json(schema: Any) -> dict[str, Any]:
    return {"type": "json_schema", "json_schema": schema}
