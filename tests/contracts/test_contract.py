import json

import pytest

from goodform.contracts.contract import contract_from_schema, load_contract
from goodform.errors import ContractError
from tests.support.schemas import TICKET

INLINE = "schema: {type: object, properties: {a: {type: integer}, b: {type: string}}}\n"


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "orders.yaml").write_text(text)
        return load_contract(tmp_path / "orders.yaml")

    return load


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
