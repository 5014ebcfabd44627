import pytest

from goodform.grammar import JsonObject, JsonSchema
from tests.support.walks import written

STRING, INTEGER = {"type": "string"}, {"type": "integer"}


@pytest.mark.parametrize(
    "answer", ['{"a": 1, "a": 2}', '{"a": NaN}', '{"a": 1e999}', '{"a": "\\ud800"}', "{} x", "[]"]
)
def test_validation_refuses_what_parsers_disagree_on(compiler, answer):
    assert compiler.compile(JsonObject()).errors(answer)


def test_our_keywords_also_apply_behind_a_reference_to_the_root(compiler):
    schema = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "properties": {"price": {"multipleOf": 0.01}, "next": {"$ref": "#"}},
    }
    assert compiler.compile(JsonSchema(schema)).errors('{"next": {"price": 19.99}}') == []


@pytest.mark.parametrize("where", ["pattern", "patternProperties", "unevaluatedProperties"])
def test_a_pattern_that_backtracks_without_end_gets_a_right_answer(compiler, where):
    source = "^(a|aa|a?a)+$"
    bad = "a" * 200 + "!"
    schema, value = {"pattern": source}, bad
    if where != "pattern":
        rest = "additionalProperties" if where == "patternProperties" else where
        schema, value = {"patternProperties": {source: True}, rest: False}, {bad: 1}
    [error] = compiler.compile(JsonSchema(schema)).errors(written(value))
    assert "could not finish" not in error


def test_a_validation_that_would_take_exponential_time_is_given_up(compiler, monkeypatch):
    monkeypatch.setattr("goodform.schema.validation.MAX_SECONDS", 0.2)
    twice = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(60)}
    doubling = {"$ref": "#/$defs/d0", "$defs": twice | {"d60": INTEGER}}
    backtracking = STRING | {"pattern": "^(a|aa|a?a)+(?<=b)$"}
    for schema, answer in [(doubling, "1"), (backtracking, written("a" * 200))]:
        [error] = compiler.compile(JsonSchema(schema)).errors(answer)
        assert "could not finish" in error
