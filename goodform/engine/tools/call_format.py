"""How a model writes tool calls, learnt by having its chat template write some."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass

from goodform import jsontext
from goodform.engine.chat_template import ChatTemplate, Turn
from goodform.engine.requests import Tool, ToolCall
from goodform.errors import PromptError

THINK_START, THINK_END = "<think>", "</think>"


@dataclass(frozen=True)
class CallFormat:
    """The text around calls. Two are `start NAME middle JSON between NAME middle JSON end`."""

    start: str
    middle: str
    between: str | None
    """None where the model makes one call at a time."""
    end: str

    @property
    def marker(self) -> str | None:
        """A tag that sets calls apart from any other answer."""
        found = re.match(r"\s*(<[^<>]+>|\[[A-Z_]+\])", self.start)
        return found[0] if found else None

    def write(self, calls: Sequence[ToolCall]) -> str:
        written = (call.name + self.middle + call.arguments for call in calls)
        return self.start + (self.between or "").join(written) + self.end


COMMON_FORMAT = CallFormat(
    start='<tool_call>\n{"name": "',
    middle='", "arguments": ',
    between='}\n</tool_call>\n<tool_call>\n{"name": "',
    end="}\n</tool_call>",
)
"""The format of Hermes and Qwen. The prompt teaches it to a model whose template has none."""

_PROBES = ToolCall("a", "probe_a", '{"key": "one"}'), ToolCall("b", "probe_b", '{"key": "two"}')
_PLAIN_ANSWER = "probe answer"


def native_format(template: ChatTemplate, stop_names: Sequence[str]) -> CallFormat | None:
    """None unless the template shows tools, and writes a call's arguments as JSON."""
    one_call = _written(template, _PROBES[:1], stop_names)
    two_calls = _written(template, _PROBES, stop_names)
    first, second = (f"{call.name}(.+?){re.escape(call.arguments)}" for call in _PROBES)
    single = re.fullmatch(f"(.+?){first}(.*)", one_call, re.DOTALL)
    if not single:
        return None
    start, middle, end = single.groups()
    both = f"{re.escape(start)}{first}(.+?){second}{re.escape(end)}"
    double = re.fullmatch(both, two_calls, re.DOTALL)
    between = double[2] if double and double[1] == double[3] == middle else None
    return CallFormat(start, middle, between, end)


def tool_entry(tool: Tool) -> Turn:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return {"type": "function", "function": function}


def call_entry(call: ToolCall) -> Turn:
    try:
        arguments = jsontext.loads(call.arguments or "{}")
    except ValueError:
        arguments = call.arguments
    function = {"name": call.name, "arguments": arguments}
    return {"id": short_id(call.id), "type": "function", "function": function}


def short_id(call_id: str) -> str:
    """Mistral's templates take only ids of nine letters and digits."""
    return hashlib.sha256(call_id.encode()).hexdigest()[:9]


def _written(template: ChatTemplate, calls: Sequence[ToolCall], stop_names: Sequence[str]) -> str:
    """The assistant's turn with these calls, from its first character to its end token."""
    parameters = {"type": "object", "properties": {"key": {"type": "string", "description": "A"}}}
    tools = [tool_entry(Tool(call.name, "A probe.", parameters)) for call in _PROBES]
    question = {"role": "user", "content": "Go on."}

    def render(**turn: object) -> str:
        return template.render(
            [question, {"role": "assistant", **turn}], {}, tools, for_answer=False
        )

    try:
        prompt = template.render([question], {}, tools)
        header = render(content=_PLAIN_ANSWER).partition(_PLAIN_ANSWER)[0]
        whole = render(content="", tool_calls=list(map(call_entry, calls)))
    except PromptError:
        return ""
    before = next((text for text in (prompt, header) if whole.startswith(text)), None)
    if before is None or _PROBES[0].name not in prompt:
        return ""
    turn = whole.removeprefix(before)
    if THINK_END in turn:
        turn = turn.rpartition(THINK_END)[2].lstrip()
    for name in stop_names:
        turn = turn.partition(name)[0]
    # The server gives each call its id.
    ids = "|".join(short_id(call.id) for call in calls)
    return re.sub(rf', "id": "({ids})"|\[CALL_ID\]({ids})', "", turn).rstrip()
