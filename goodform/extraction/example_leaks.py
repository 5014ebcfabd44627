"""Tells whether a model, shown other documents as examples, wrote a value of theirs."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from goodform.audit.grounding import search
from goodform.contracts.options import Example
from goodform.extraction.labelled import LabelledText
from goodform.schema import json_pointer
from goodform.schema.document import SchemaDocument
from goodform.schema.fields import list_fields

_LEAST_DOCUMENTS_OF_A_CATEGORY = 3
_MOST_CATEGORY_CHARACTERS = 24


class LeakCheck:
    """`labelled` are all the documents that may be shown."""

    def __init__(self, labelled: Sequence[LabelledText], schema: SchemaDocument) -> None:
        self._schema = schema
        # With the values of keys that the prompt leaves out, which a model could still mention.
        self._data = {each.text: each.data for each in labelled}
        self._documents = Counter(
            value for each in labelled for value in set(strings_in(each.data))
        )

    def finds_leak(self, written: Iterable[str], text: str, shown: Sequence[Example]) -> bool:
        """Whether anything `written` about `text` spells a value that only an example holds."""
        output = "\n".join(written)
        return any(
            search.find(value, output) and not search.find(value, text)
            for example in shown
            for value in self._private_values(example.text)
        )

    def _private_values(self, text: str) -> Iterator[str | float]:
        for field in list_fields(self._schema, self._data[text]):
            is_value = search.can_be_found(field.value) and field.value not in field.choices
            if is_value and not self._is_category(field.value, text):
                yield field.value

    def _is_category(self, value: str | float, text: str) -> bool:
        """A short judgement that many documents share, such as `travel`, may rightly come again."""
        return (
            self._documents[str(value)] >= _LEAST_DOCUMENTS_OF_A_CATEGORY
            and len(str(value)) <= _MOST_CATEGORY_CHARACTERS
            and not search.find(value, text)
        )


def strings_in(data: object) -> Iterator[str]:
    """Each text and number of an answer, without the escapes of JSON."""
    return (str(value) for _, value in json_pointer.walk(data) if search.can_be_found(value))
