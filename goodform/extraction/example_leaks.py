"""Tells whether a model, shown other documents as examples, wrote a value of theirs."""

from collections.abc import Iterable, Iterator, Sequence

from goodform.audit.grounding import search
from goodform.contracts.options import Example
from goodform.schema import json_pointer
from goodform.schema.document import SchemaDocument
from goodform.schema.fields import list_fields

_LEAST_SENTENCE_WORDS = 4


def has_leak(
    written: Iterable[str], text: str, examples: Sequence[Example], schema: SchemaDocument
) -> bool:
    """Whether anything `written` about `text` spells a value that only an example holds."""
    output = "\n".join(written)
    return any(
        search.find(value, output) and not search.find(value, text)
        for example in examples
        for value in _private_values(example, schema)
    )


def strings_in(data: object) -> Iterator[str]:
    """Each text and number of an answer, without the escapes of JSON."""
    return (str(value) for _, value in json_pointer.walk(data) if search.can_be_found(value))


def _private_values(example: Example, schema: SchemaDocument) -> Iterator[str | float]:
    """A choice of the schema, or a short judgement such as `travel`, may rightly come again."""
    for field in list_fields(schema, example.data):
        if search.can_be_found(field.value) and field.value not in field.choices:
            is_sentence = len(str(field.value).split()) >= _LEAST_SENTENCE_WORDS
            if is_sentence or search.find(field.value, example.text):
                yield field.value
