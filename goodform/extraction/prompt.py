"""The extraction prompt. All that documents share comes first, so the prefix cache serves it."""

from goodform import jsontext
from goodform.engine.requests import Message
from goodform.extraction.contract import Contract
from goodform.extraction.fields import in_schema_order
from goodform.extraction.outline import outline
from goodform.extraction.stand_ins import stand_in_examples
from goodform.grammar.schema.document import SchemaDocument

_TASK = (
    "Extract the fields below from the document. Answer with one line of JSON. Copy values from "
    "the document, and write null for a field that the document does not state."
)


class ExtractionPrompt:
    """The same in every `on_absent` mode, so that a value that the mask forced stands out."""

    def __init__(self, contract: Contract) -> None:
        fields = outline(SchemaDocument(contract.json_schema))
        system = "\n\n".join(filter(None, [_TASK, contract.instructions.strip(), fields]))
        nullable = SchemaDocument(contract.run_schema("allow"))
        self._shared = [Message("system", system)]
        for example in contract.examples or stand_in_examples(nullable):
            answer = jsontext.dumps(in_schema_order(nullable, example.data))
            self._shared += [_document(example.text), Message("assistant", answer)]

    def messages(self, text: str) -> tuple[Message, ...]:
        return *self._shared, _document(text)


def _document(text: str) -> Message:
    return Message("user", f"Document:\n{text}")
