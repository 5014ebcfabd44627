"""What is made of a model's answers. A scripted model gives the answers that each case needs."""

import json
import math
import re

import jsonschema
import pytest

from goodform.contracts.contract import validated_contract
from goodform.documents.document import Document
from goodform.engine.requests import Attempt, Candidate, Token
from goodform.extraction.extractor import DocumentExtractor
from goodform.extraction.parsing import parse
from goodform.records import record_json
from goodform.settings import Settings
from tests.support.fake_model import FakeModel
from tests.support.schemas import record

SCHEMA = record(shop={"type": "string"}, tax={"type": "number"}, total={"type": "number"})
TEXT = "Oak Stores\nTax 0.90\nTotal 9.90"


class Script(FakeModel):
    def __init__(self, *answers, doubts=()):
        self.answers, self.requests, self.doubts = list(answers), [], dict(doubts)

    def attempt(self, request):
        self.requests.append(request)
        text = self.answers.pop(0)
        tokens = tuple(map(self._token, re.findall(r" ?[\w.]+| ?\W", text)))
        stop = next(iter(request.sampling.stop), None)
        return Attempt(text, "stop", len(tokens), tokens, stop_string=stop)

    def _token(self, piece):
        chance, null = self.doubts.get(piece, (1, 1e-9))
        found = (
            Candidate(0, piece.encode(), math.log(chance)),
            Candidate(1, b" null", math.log(null)),
        )
        return Token(*vars(found[0]).values(), found)


async def extracted(engine, schema=SCHEMA, terms=(), prompting="whole", **settings):
    contract = validated_contract({"name": "c", "schema": schema, **dict(terms)}, "the test")
    extractor = DocumentExtractor(engine, contract, Settings(prompting=prompting, **settings))
    result = json.loads(
        json.dumps(record_json.to_json(await extractor.extract(Document("1", "1", TEXT))))
    )
    assert engine.answers == []
    if result["status"] != "failed":
        jsonschema.validate(result["data"], contract.run_schema(Settings(**settings).on_absent))
    return result


@pytest.mark.parametrize(("mode", "tax"), [("allow", None), ("force", 777)])
async def test_an_invention_is_withheld_where_null_is_allowed_and_was_likelier(mode, tax):
    engine = Script('{"shop": "Oak Stores", "tax": 777, "total": 9.9}', doubts={" 777": (0.3, 0.4)})
    result = await extracted(engine, on_absent=mode)
    audit = result["fields"]["/tax"]
    assert (result["data"]["tax"], audit["flagged"]) == (tax, True)
    assert audit.get("withheld") == (None if tax else 777)
    assert ("disagrees" in audit["reasons"]) == (tax is None)


@pytest.mark.parametrize(
    ("second", "tax"), [("0.9", 0.9), ("9.9", None), ("55", None), ("x", None)]
)
async def test_a_null_beside_its_label_is_asked_for_again(second, tax):
    engine = Script('{"shop": "Oak Stores", "tax": null, "total": 9.9}', second)
    result = await extracted(engine)
    assert engine.requests[1].answer_start == '{"shop": "Oak Stores", "tax": '
    audit = result["fields"]["/tax"]
    assert (result["data"]["tax"], audit["flagged"], audit["unconstrained"]) == (tax, True, None)
    assert ("second_look" in audit["reasons"]) == bool(tax)


async def test_a_thorough_audit_asks_for_each_field_alone():
    answer = '{"shop": "Oak Stores", "tax": 0.9, "total": 9.9}'
    engine = Script(answer, ' "OAK STORES"}', " null}", " 9.90}")
    fields = (await extracted(engine, thorough=True))["fields"]
    assert [audit["independent"] for audit in fields.values()] == ["OAK STORES", None, 9.9]
    assert [audit["reasons"] for audit in fields.values()] == [[], ["independent_disagrees"], []]
    assert "total" not in engine.requests[2].messages[0].content


async def test_a_retry_is_told_the_error():
    good = 'Sure:\n```json\n{"total": 9.9, "shop": "Oak Stores", "tax": 0.9}\n```'
    engine = Script('{"shop": 5, "tax": 0.9, "total": 9.9}', good)
    result = await extracted(engine, method="prompted")
    assert "/shop: 5 is not of type" in engine.requests[1].messages[-1].content
    assert (result["status"], list(result["data"])) == ("ok", ["shop", "tax", "total"])
    assert [request.constraint for request in engine.requests] == [None, None]


async def test_a_tool_call_is_read_for_its_arguments():
    arguments = '{"shop": "Oak Stores", "tax": 0.9, "total": 9.9}'
    call = f'<tool_call>\n{{"name": "record", "arguments": {arguments}}}'
    result = await extracted(engine := Script(call), method="tool")
    assert (result["status"], result["data"]["tax"]) == ("ok", 0.9)
    assert engine.requests[0].tools.required


@pytest.mark.parametrize("retry_rules", [False, True])
async def test_a_failed_rule_is_fed_back_only_on_request(retry_rules):
    answers = [f'{{"shop": "Oak Stores", "tax": {tax}, "total": 9.9}}' for tax in (9.9, 0.9)]
    terms = {
        "rules": [{"name": "less", "check": "tax < total"}],
        "ladder": {"retry_rules": retry_rules},
    }
    result = await extracted(Script(*answers[: 2 if retry_rules else 1]), terms=terms)
    assert result["rules"] == {"less": "passed" if retry_rules else "failed"}
    assert result["fields"]["/tax"]["flagged"]


@pytest.mark.parametrize(
    ("answer", "mode", "data", "flagged"),
    [
        ({"shop": 5, "tax": 0.9, "total": 9.9}, "allow", (None, 0.9, 9.9), ["/shop"]),
        ({"shop": 5, "tax": 0.9, "total": 9.9}, "force", ("", 0.9, 9.9), ["/shop"]),
        ({"shop": "Oak Stores", "total": 9.9}, "allow", ("Oak Stores", None, 9.9), ["/tax"]),
        ({"shop": "Made up", "tax": 0.9, "total": 9.9}, "allow", (None, 0.9, 9.9), ["/shop"]),
        ("I can't.", "allow", (None, None, None), ["/shop", "/tax", "/total"]),
    ],
)
async def test_an_invalid_answer_is_salvaged_for_review_and_never_ok(answer, mode, data, flagged):
    terms = {"mask": False, "ladder": {"retries": 0, "then": "review"}}
    terms |= {"fields": {"/shop": {"verbatim": True}}}
    engine = Script(answer if isinstance(answer, str) else json.dumps(answer))
    result = await extracted(engine, terms=terms, on_absent=mode, audit=False)
    assert (result["status"], tuple(result["data"].values())) == ("review", data)
    assert [
        at for at, audit in result["fields"].items() if "invalid_answer" in audit["reasons"]
    ] == flagged


@pytest.mark.parametrize(
    "text", ["", "no", '{"a": {"b": 1}', '{"a": 1, "a": 2}', '{"a": NaN}', "[" * 5000, "5 apples"]
)
def test_what_is_not_json_is_not_repaired(text):
    with pytest.raises(ValueError, match=r"\w"):
        parse(text)


def test_brackets_in_a_preamble_are_passed_over():
    assert parse('Voilà [see below]: {"a": 1}.').value == {"a": 1}


async def test_a_long_number_can_be_copied():
    schema, terms = record(n={"type": "number"}), {"fields": {"/n": {"verbatim": True}}}
    contract = validated_contract({"name": "c", "schema": schema, **terms}, "the test")
    extractor = DocumentExtractor(
        engine := Script('{"n": 40128888888818811}'), contract, Settings(prompting="whole")
    )
    text = "Parcel 40128888888818811 weighs 0.12345678901234567891"
    assert not (await extractor.extract(Document("1", "1", text))).error
    assert engine.requests[0].constraint.numbers == ("40128888888818811",)


@pytest.mark.parametrize(
    ("key", "value"),
    [("arguments", {"a": 1}), ("parameters", {"a": 1}), ("with", {"with": {"a": 1}})],
)
def test_only_the_usual_keys_hold_the_arguments_of_a_call(key, value):
    assert parse(json.dumps({key: {"a": 1}}), is_call=True).value == value
