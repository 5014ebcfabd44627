"""Where a command takes a schema, `module:Name` stands for a pydantic class."""

import sys

import pytest

from goodform.cli.main import app
from goodform.cli.options import read_contract
from goodform.errors import ContractError

MODULE = """
from pydantic import BaseModel

class Invoice(BaseModel):
    total: float
"""


@pytest.fixture(autouse=True)
def module(tmp_path, monkeypatch):
    (tmp_path / "invoice_models.py").write_text(MODULE)
    monkeypatch.chdir(tmp_path)
    yield
    sys.modules.pop("invoice_models", None)


def test_it_gives_the_contract_that_names_the_class(tmp_path):
    (tmp_path / "Invoice.yaml").write_text("schema: invoice_models:Invoice")
    contract = read_contract(None, "invoice_models:Invoice")
    assert contract == read_contract("Invoice.yaml", None)
    assert contract.json_schema["required"] == ["total"]


def test_check_takes_it_on_either_side(capsys):
    name = "invoice_models:Invoice"
    app(["check", name, "--against", name], standalone_mode=False)
    assert "No breaking changes from invoice_models:Invoice" in capsys.readouterr().out


def test_a_file_of_that_name_comes_first(tmp_path):
    (tmp_path / "invoice_models:Invoice").write_text('{"type": "string"}')
    assert read_contract(None, "invoice_models:Invoice").json_schema == {"type": "string"}


@pytest.mark.parametrize("name", ["invoice_models:Receipt", "no_such_models:Invoice", "json:loads"])
def test_a_wrong_name_is_one_line(name):
    with pytest.raises(ContractError, match=f"^can't load the pydantic class {name}: .*$"):
        read_contract(None, name)
