"""Chooses, for a document that is read with one prompt, the labelled documents to show first."""

from collections.abc import Callable

from goodform import jsontext
from goodform.contracts.contract import Contract
from goodform.contracts.options import Example
from goodform.extraction import learnt_files
from goodform.extraction.example_leaks import LeakCheck
from goodform.extraction.labelled import LabelledText
from goodform.schema.document import SchemaDocument
from goodform.schema.fields import in_schema_order, list_pointers
from goodform.schema.json_pointer import MISSING
from goodform.schema.validation import Validator
from goodform.schema.walker import SchemaNode

_MOST_EXAMPLES = 3
# Each document has other examples, so the prefix cache does not serve them.
_MOST_TOKENS = 4000
_TOKENS_OF_TWO_TURNS = 40


class RetrievedExamples:
    def __init__(self, contract: Contract, count_tokens: Callable[[str], int]) -> None:
        assert contract.learnt
        self._files = learnt_files.load(contract.learnt)
        self._count_tokens = count_tokens
        self._schema = SchemaDocument(contract.nullable_schema())
        self._validator = Validator(self._schema)
        self._root = SchemaNode.root(self._schema)
        self.leak_check = LeakCheck(self._files.examples, SchemaDocument(contract.json_schema))

    def for_text(self, text: str, most_tokens: int) -> list[Example]:
        """The most alike comes last. `most_tokens` is for the text and the examples together."""
        room = min(most_tokens - self._count_tokens(text), _MOST_TOKENS)
        chosen: list[Example] = []
        for labelled, _ in self._files.index.alike(text):
            if len(chosen) < _MOST_EXAMPLES and (example := self._as_example(labelled)):
                written = example.text + jsontext.dumps(example.data)
                tokens = self._count_tokens(written) + _TOKENS_OF_TWO_TURNS
                if tokens <= room:
                    room -= tokens
                    chosen.insert(0, example)
        return chosen

    def _as_example(self, labelled: LabelledText) -> Example | None:
        """None unless every value that the prompt asks for was checked."""
        data = labelled.data
        if isinstance(data, dict) and not self._root.has_free_keys():
            data = {name: data[name] for name in self._root.property_names() if name in data}
        pointers = list_pointers(self._schema, data)
        if any(labelled.label(pointer) is MISSING for pointer in pointers):
            return None
        if self._validator.errors(data):
            return None
        return Example(labelled.text, in_schema_order(self._schema, data))
