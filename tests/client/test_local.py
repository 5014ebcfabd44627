"""A plain script with a local model, which here speculates and has one route unmasked."""

import pydantic
import pytest

from goodform import ConstraintError, Extractor, Generator, GoodformError
from goodform.client.typed_data import typed
from goodform.grammar import Regex
from tests.support.commands import eventually, free_port

SCRIPT = """
import sys
from goodform import Extractor, Generator, GoodformError
from tests.support.schemas import TICKET, Verdict

settings = {"engine": {"speculate": True, "threads": 1}, "unmasked_routes": ["/v1/completions"]}
local = {"model": sys.argv[1], "settings": settings}

generator = Generator(Verdict, **local)
print(type(generator.generate("Hello", temperature=0)).__name__)
print(Extractor(Verdict, audit=False, **local).extract("Snow.").status)
print(Extractor(Verdict, **local).extract("Snow.").record["audited"])
asked = {"messages": [{"role": "user", "content": "Hello"}], "guided_choice": ["yes, it is", "no"]}
reply = generator._post("/v1/chat/completions", asked | {"thinking_token_budget": 8})
thought = reply["usage"]["completion_tokens_details"]["reasoning_tokens"]
print(thought, reply["choices"][0]["message"]["content"] in asked["guided_choice"])
unmasked = {"prompt": "A", "guided_json": TICKET, "max_tokens": 9}
for refused in (
    lambda: generator.generate("Hello", logit_bias={"5": 1}),
    lambda: generator._post("/v1/completions", unmasked),
):
    try:
        refused()
    except GoodformError as cause:
        print(cause.status, cause.kind)
"""


def test_a_script_starts_one_model_and_leaves_nothing_behind(machine, random_model):
    machine.write("script.py", SCRIPT)
    # Calls between Serve's processes must not go to a proxy, and this one refuses them.
    command = machine.run(
        random_model, module="script", grpc_proxy=f"http://127.0.0.1:{free_port()}"
    )
    assert command.stdout.splitlines() == [
        "Verdict",
        "ok",
        "True",
        "8 True",
        "400 unsupported_with_speculation",
        "422 schema_constraint_failure",
    ], command.stderr
    eventually(lambda: machine.processes() == [], seconds=20)
    assert machine.outside_contacts() == ""


def test_mistakes_show_before_any_model_loads():
    with pytest.raises(ConstraintError):
        Generator(Regex("("))
    with pytest.raises(GoodformError, match="totl"):
        Extractor(Order, rules=[{"name": "positive", "check": "totl > 0"}])
    with pytest.raises(GoodformError, match="example 1"):
        Extractor(Order, examples=[("A text", {"total": "much", "lines": []})])


class Line(pydantic.BaseModel):
    what: str = pydantic.Field(min_length=1)


class Order(pydantic.BaseModel):
    total: float = pydantic.Field(gt=0)
    lines: list[Line]


def test_a_value_that_the_document_lacks_is_none_in_the_users_class():
    order = typed(Order, {"total": None, "lines": [{"what": None}, {"what": "tea"}]})
    assert isinstance(order, Order)
    assert isinstance(order.lines[0], Line)
    assert (order.total, [line.what for line in order.lines]) == (None, [None, "tea"])
    with pytest.raises(ValueError, match="greater than 0"):
        typed(Order, {"total": -1, "lines": [{"what": None}]})
