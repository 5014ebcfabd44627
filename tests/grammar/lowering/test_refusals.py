import functools

import pytest

from goodform import ConstraintError
from goodform.grammar import JsonSchema
from tests.support.schemas import record, text

STRING, INTEGER = {"type": "string"}, {"type": "integer"}


@pytest.mark.parametrize(
    ("schema", "keyword", "pointer"),
    [
        (record(a={"type": "text"}), "type", "/properties/a/type"),
        (record(a={"$ref": "#/$defs/none"}), "$ref", "/properties/a/$ref"),
        ({"$ref": "http://127.0.0.1:1/schema.json"}, "$ref", "/$ref"),
        ({"$ref": "file:///schema.json"}, "$ref", "/$ref"),
        ({"anyOf": [{"$ref": "#"}, STRING]}, "$ref", "/anyOf/0/$ref"),
        (
            {"$ref": "#/parts/a", "parts": {"a": {"minLength": "1"}}},
            "minLength",
            "/parts/a/minLength",
        ),
        ({"type": "string", "pattern": "("}, "pattern", "/pattern"),
        (record(a=INTEGER | {"minimum": 3, "maximum": 2}), "minimum", "/properties/a/minimum"),
        (record(a=STRING | {"required": "a"}), "required", "/properties/a/required"),
        (record(a=text(2) | {"pattern": "^abc"}), "pattern", "/properties/a/pattern"),
        (record(a=STRING | {"not": STRING}), "not", "/properties/a/not"),
        (INTEGER | {"multipleOf": 7, "minimum": 1, "maximum": 6}, "multipleOf", "/multipleOf"),
        ({"prefixItems": [STRING], "items": [{}]}, "items", "/items"),
        ({"minimum": float("nan")}, "minimum", "/minimum"),
        (record(a=STRING) | {"not": {"maxProperties": 1}}, "not", "/not"),
        (record(a={"enum": []}), "enum", "/properties/a/enum"),
        (record(a={"$ref": "#"}), "required", "/required"),
    ],
)
def test_refusals_name_the_keyword_and_its_pointer(compiler, schema, keyword, pointer):
    with pytest.raises(ConstraintError) as raised:
        compiler.compile(JsonSchema(schema))
    assert (raised.value.keyword, raised.value.pointer) == (keyword, pointer)
    assert pointer in str(raised.value)


def nested(levels):
    return functools.reduce(lambda inner, _: {"items": inner}, range(levels), STRING)


@pytest.mark.parametrize(
    ("schema", "reason"),
    [
        (nested(130), "128 levels"),
        (nested(3000), "128 levels"),
        ({"allOf": [{"anyOf": [{"minimum": n}, {"maximum": n}]} for n in range(40)]}, "combinat"),
        ({"enum": list(range(25_001))}, "25,000 values"),
        ({"properties": {f"p{n}": {} for n in range(20_001)}}, "20,000 subschemas"),
        ({"description": "x" * 4_000_000}, "4,000,000 characters"),
        ({"pattern": "a" * 50_001}, "50,000 characters"),
        (False, "no value"),
    ],
)
def test_a_schema_past_a_limit_is_refused(compiler, schema, reason):
    with pytest.raises(ConstraintError, match=reason):
        compiler.compile(JsonSchema(schema))


@pytest.mark.parametrize("required", [False, True])
def test_a_schema_well_above_openais_limits_is_exact(compiler, required):
    fields = {f"field {n}": text(n + 1) if n < 500 else INTEGER for n in range(10_000)}
    fields["choice"] = {"enum": [f"value {n}" for n in range(10_000)]}
    schema = record(**fields) | ({} if required else {"required": []})
    grammar = compiler.compile(JsonSchema(schema))
    assert grammar.deferred == ()
    assert grammar.accepts('{"field 7000": 1, "choice": "value 9999"}') != required
    assert not grammar.accepts('{"choice": "value 10000"}')
