import json

import jsonschema
import pytest

from goodform.contracts.contract import Contract
from goodform.contracts.nullable import make_nullable
from goodform.errors import ConstraintError
from goodform.extraction.prompt import ExtractionPrompt
from goodform.grammar.lowering.json_schema import lower
from goodform.schema.document import SchemaDocument
from tests.support.schemas import MIXED, TICKET, record


def prompt_for(schema):
    return ExtractionPrompt(Contract(name="c", schema=schema)).request("the document").messages


def test_the_document_comes_last_and_examples_are_written_as_the_mask_would():
    contract = Contract(
        name="orders",
        schema={
            "type": "object",
            "properties": {"a": {"type": "integer"}, "b": {"type": "string"}},
        },
        instructions="Mind {this}.",
        examples=[{"text": "t", "data": {"b": "é", "a": 1}}],
    )
    one, other = (ExtractionPrompt(contract).request(text).messages for text in ("one", "other"))
    assert one[:-1] == other[:-1]
    assert "Mind {this}." in one[0].content
    assert [m.content for m in one[1:]] == ["Document:\nt", '{"a": 1, "b": "é"}', "Document:\none"]


def test_the_prompt_describes_nested_and_recursive_fields():
    part = record(
        kind={"enum": ["bolt", "nut"], "description": "What it is."},
        parts={"type": "array", "items": {"$ref": "#/$defs/part"}},
    )
    schema = record(root={"$ref": "#/$defs/part"}, due={"type": "string", "format": "date"})
    system = prompt_for(schema | {"description": "An order.", "$defs": {"part": part}})[0].content
    assert system.endswith(
        "An order.\n\nFields:\n"
        "- root (object or null)\n"
        '  - kind (one of "bolt", "nut" or null): What it is.\n'
        "  - parts (list of object or null)\n"
        "    (the same fields as root)\n"
        "- due (string, written as YYYY-MM-DD or null)"
    )


@pytest.mark.parametrize("schema", [*MIXED, record(debt={"type": "number", "maximum": -1e20})])
def test_synthetic_examples_satisfy_the_schema(schema):
    for message in prompt_for(schema)[2::2]:
        jsonschema.validate(json.loads(message.content), make_nullable(schema))


def test_synthetic_examples_show_each_field_both_stated_and_null():
    first, second = (json.loads(m.content) for m in prompt_for(TICKET)[2::2])
    for name in ("priority", "open", "hours"):
        assert (first[name] is None) != (second[name] is None)


def test_public_schemas_can_be_prompted(data):
    for case in data("schemas/maskbench.jsonl")[3::12]:
        try:
            lower(SchemaDocument(case["schema"]))
        except ConstraintError:
            continue
        assert prompt_for(case["schema"])[-1].content.endswith("the document"), case["id"]
