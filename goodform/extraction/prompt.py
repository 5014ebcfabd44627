"""The extraction prompts. All that documents share comes first, so the prefix cache serves it."""

import hashlib
from collections.abc import Sequence
from typing import Any

from goodform import jsontext
from goodform.contracts.contract import Contract
from goodform.contracts.options import Example
from goodform.engine.requests import Image, Message, Request, Tool, ToolCall, Tools
from goodform.extraction.outline import outline
from goodform.extraction.synthetic_examples import prompt_examples
from goodform.schema.document import SchemaDocument
from goodform.schema.fields import in_schema_order
from goodform.settings import Method, Prompting

_HOW = "Copy values from the document, and write null for a field that the document does not state."
_TASK = f"Extract the fields below from the document. Answer with one line of JSON. {_HOW}"
_TOOL_TASK = f"Call the tool once with the fields of the document. {_HOW}"
_QUESTION_TASK = "Answer the question from the document. If it does not say, answer null."
_TOOL = "record"


class ExtractionPrompt:
    """The same in every `on_absent` mode, so that a value that the mask forced stands out."""

    def __init__(
        self, contract: Contract, method: Method = "constrained", prompting: Prompting = "whole"
    ) -> None:
        self._schema = SchemaDocument(contract.json_schema)
        self._instructions = contract.instructions.strip()
        nullable = SchemaDocument(contract.nullable_schema())
        self._examples = [
            (example.text, in_schema_order(nullable, example.data))
            for example in prompt_examples(contract, prompting)
        ]
        self._tools = None
        if method == "tool":
            tool = Tool(_TOOL, "Records the fields of a document.", contract.nullable_schema())
            self._tools = Tools((tool,), required=True, parallel=False)
            self._shared = [self._system(_TOOL_TASK)]
        else:
            self._shared = [self._system(_TASK, outline(self._schema))]
        for number, (text, data) in enumerate(self._examples):
            self._shared += [_document(text), *self._answer(str(number), jsontext.dumps(data))]

    def request(
        self, text: str, images: tuple[Image, ...] = (), retrieved: Sequence[Example] = ()
    ) -> Request:
        """`retrieved` are further examples, for this document alone."""
        messages = list(self._shared)
        for number, example in enumerate(retrieved, len(self._examples)):
            written = jsontext.dumps(example.data)
            messages += [_document(example.text), *self._answer(str(number), written)]
        return Request(
            (*messages, _document(text, images)),
            tools=self._tools,
            reasoning=False,
            draft_group=draft_group_of(messages[0]),
        )

    def question(self, text: str, name: str, images: tuple[Image, ...] = ()) -> Request:
        """Asks for one top-level field alone. The answer is begun, up to that field's value."""

        def asked(text: str, images: tuple[Image, ...] = ()) -> Message:
            return _document(f"{text}\n\nQuestion: what is the {name.replace('_', ' ')}?", images)

        messages = [self._system(_QUESTION_TASK, outline(self._schema, only=name))]
        for example, data in self._examples:
            value: Any = data.get(name) if isinstance(data, dict) else None
            messages += [asked(example), Message("assistant", jsontext.dumps({name: value}))]
        start = f"{{{jsontext.dumps(name)}:"
        return Request((*messages, asked(text, images)), reasoning=False, answer_start=start)

    def _system(self, task: str, fields: str = "") -> Message:
        return Message("system", "\n\n".join(filter(None, [task, self._instructions, fields])))

    def _answer(self, call_id: str, written: str) -> list[Message]:
        if not self._tools:
            return [Message("assistant", written)]
        call = ToolCall(call_id, _TOOL, written)
        return [Message("assistant", "", (call,)), Message("tool", "Done.", call_id=call_id)]


def draft_group_of(system: Message) -> str:
    """Answers to the same instructions are alike, though each document has a grammar of its own."""
    return hashlib.sha256(system.content.encode(errors="replace")).hexdigest()[:16]


def _document(text: str, images: tuple[Image, ...] = ()) -> Message:
    """The images of its pages come first, which is how vision models are trained."""
    return Message("user", f"Document:\n{text}", images=images)
