import json

import jsonschema
import pytest

from goodform.contracts.contract import Contract, contract_from_schema, load_contract
from goodform.contracts.nullable import make_nullable
from goodform.errors import ConstraintError, ContractError
from goodform.extraction.prompt import ExtractionPrompt
from goodform.grammar.lowering.json_schema import lower
from goodform.schema.document import SchemaDocument
from tests.support.schemas import MIXED, TICKET, record

INLINE = "schema: {type: object, properties: {a: {type: integer}, b: {type: string}}}\n"


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "orders.yaml").write_text(text)
        return load_contract(tmp_path / "orders.yaml")

    return load


def prompt_for(schema):
    return ExtractionPrompt(Contract(name="c", schema=schema)).request("the document").messages


def test_a_schema_may_be_a_file_beside_the_contract_or_a_pydantic_class(load, tmp_path):
    (tmp_path / "ticket.json").write_text(json.dumps(TICKET))
    (tmp_path / "order_models.py").write_text(
        "import pydantic\nclass Order(pydantic.BaseModel):\n    count: int\n"
    )
    contract = load("schema: ticket.json")
    assert (contract.name, contract.version, contract.json_schema) == ("orders", 1, TICKET)
    assert load("schema: order_models:Order").json_schema["required"] == ["count"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name: x", "schema: Field required"),
        ("schema: missing.json", "missing.json: No such file"),
        ("schema: no_such_module:Order", "no_such_module"),
        ("type: object", "--schema"),
        ("schema: {name: text}", "no `type` or `properties`"),
        ("schema: {type: text}", "'type' at /type"),
        (INLINE + "instuctions: x", "'instuctions' is not supported"),
        (INLINE + "format: 2", "format"),
        (INLINE + "examples: [{text: t, data: {a: x}}]", "example 1 breaks the schema at /a"),
    ],
)
def test_a_bad_contract_is_explained(load, text, message):
    with pytest.raises(ContractError, match=message):
        load(text)


def test_a_contract_given_as_a_schema_is_noticed(tmp_path):
    (tmp_path / "c.yaml").write_text(INLINE)
    with pytest.raises(ContractError, match="--contract"):
        contract_from_schema(tmp_path / "c.yaml")


def test_the_document_comes_last_and_examples_are_written_as_the_mask_would(load):
    contract = load(
        INLINE + "instructions: Mind {this}.\nexamples: [{text: t, data: {b: é, a: 1}}]"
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
def test_made_up_examples_satisfy_the_schema(schema):
    for message in prompt_for(schema)[2::2]:
        jsonschema.validate(json.loads(message.content), make_nullable(schema))


def test_made_up_examples_show_each_field_both_stated_and_null():
    first, second = (json.loads(m.content) for m in prompt_for(TICKET)[2::2])
    for name in ("priority", "open", "hours"):
        assert (first[name] is None) != (second[name] is None)


def test_public_schemas_can_be_widened_and_prompted(data):
    for case in data("schemas/maskbench.jsonl")[3::12]:
        try:
            lower(SchemaDocument(case["schema"]))
        except ConstraintError:
            continue
        assert prompt_for(case["schema"])[-1].content.endswith("the document"), case["id"]
