"""The lessons for fields that are read with one prompt: the whole answer, for each chunk."""

from collections.abc import Iterator
from typing import Any

from goodform import jsontext
from goodform.audit.grounding import search
from goodform.extraction.labelled import LabelledText
from goodform.extraction.one_prompt import OnePromptReader
from goodform.learning.lessons import AnswerPart, Lesson
from goodform.schema import json_pointer
from goodform.schema.fields import in_schema_order
from goodform.schema.json_pointer import MISSING
from goodform.schema.walker import SchemaNode


def one_prompt_lessons(reader: OnePromptReader, example: LabelledText) -> Iterator[Lesson]:
    schema = reader.auditor.schema
    data = example.data
    root = SchemaNode.root(schema)
    if isinstance(data, dict):
        declared = {name: data.get(name) for name in root.property_names()}
        data = declared | data if root.has_free_keys() else declared
    for chunk, request in reader.prompts(example.text):
        writer = _AnswerWriter(example, chunk)
        answer = list(writer.parts(in_schema_order(schema, data), root))
        if writer.has_label:
            yield Lesson(request, answer, ends_turn=True)


class _AnswerWriter:
    """Writes JSON as `jsontext.dumps` does, with only what one chunk of the text states."""

    def __init__(self, example: LabelledText, chunk: str) -> None:
        self.has_label = False
        self._example = example
        self._chunk = chunk
        self._is_whole = chunk == example.text

    def parts(self, value: Any, node: SchemaNode) -> Iterator[AnswerPart]:
        is_checked = self._example.label(node.pointer) is not MISSING
        if isinstance(value, dict):
            are_keys_right = is_checked or not node.has_free_keys()
            yield AnswerPart("{", are_keys_right)
            for number, (key, member) in enumerate(value.items()):
                yield AnswerPart(f"{', ' if number else ''}{jsontext.dumps(key)}: ", are_keys_right)
                yield from self.parts(member, node.member(key))
            yield AnswerPart("}", are_keys_right)
        elif isinstance(value, list):
            self.has_label |= is_checked
            yield AnswerPart("[", is_checked)
            indexes = [index for index, item in enumerate(value) if not self._is_elsewhere(item)]
            for number, index in enumerate(indexes):
                yield AnswerPart(", " if number else "", is_checked)
                yield from self.parts(value[index], node.item(index))
            yield AnswerPart("]", is_checked)
        else:
            if self._is_elsewhere(value):
                value = None
            elif not self._is_whole and value is not None and not _is_in(value, self._chunk):
                # A judgement of the whole document need not hold for one chunk of it.
                is_checked = False
            self.has_label |= is_checked
            yield AnswerPart(jsontext.dumps(value), is_checked)

    def _is_elsewhere(self, value: Any) -> bool:
        """Whether the document spells a part of it that this chunk does not."""
        if self._is_whole:
            return False
        leaves = (leaf for _, leaf in json_pointer.walk(value))
        return any(
            not _is_in(leaf, self._chunk) and _is_in(leaf, self._example.text) for leaf in leaves
        )


def _is_in(value: Any, text: str) -> bool:
    return search.can_be_found(value) and search.find(value, text) is not None
