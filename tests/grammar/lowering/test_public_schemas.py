import json
import re

import pytest

from goodform import ConstraintError
from goodform.grammar import JsonSchema
from tests.support.walks import written


def respaced(answer):
    """With a space after each comma and colon outside strings. Bad JSON stays as bad."""
    return re.sub(r'("(?:\\.|[^"\\])*")|([,:])', lambda found: found[1] or found[2] + " ", answer)


def test_every_reported_fault_in_a_schema_is_closed(compiler, data):
    judged = 0
    for fault in data("reported-faults.jsonl"):
        request = fault["request"]
        named = request.get("response_format", {}).get("json_schema", {})
        if schema := named.get("schema") or request.get("guided_json"):
            grammar = compiler.compile(JsonSchema(schema))
            for answer in fault.get("accepts", ()):
                assert grammar.accepts(written(json.loads(answer))), fault["id"]
            for answer in fault.get("rejects", ()):
                assert not grammar.accepts(respaced(answer)), fault["id"]
                judged += 1
    assert judged > 20


@pytest.mark.parametrize(("name", "step"), [("spec-suite", 1), ("maskbench", 8)])
def test_no_invalid_public_instance_can_succeed(compiler, data, name, step):
    cases = data(f"schemas/{name}.jsonl")[::step]
    compiled = 0
    for case in cases:
        try:
            grammar = compiler.compile(JsonSchema(case["schema"], extra_keys="allow"))
        except ConstraintError:
            continue
        compiled += 1
        for answer in (written(test["data"]) for test in case["tests"] if not test["valid"]):
            assert grammar.errors(answer), case["id"]
            assert grammar.deferred or not grammar.accepts(answer), case["id"]
    assert compiled > 0.9 * len(cases)
