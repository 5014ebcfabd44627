import datetime
from decimal import Decimal
from typing import Literal

import pydantic
import pytest

from goodform.grammar import JsonSchema
from tests.support.schemas import record, text
from tests.support.walks import written

STRING, INTEGER = {"type": "string"}, {"type": "integer"}
TREE = {"type": "object", "properties": {"kids": {"type": "array", "items": {"$ref": "#"}}}}

# Each row: a schema, values that the mask allows, and values that it forbids.
EXACT = {
    "optional keys": (
        {"type": "object", "properties": {"a": INTEGER, "b": INTEGER, "c": INTEGER}},
        [{}, {"a": 1}, {"b": 1}, {"a": 1, "c": 2}],
        [{"c": 1, "a": 1}, {"d": 1}],
    ),
    "a map": ({"type": "object", "additionalProperties": INTEGER}, [{"a": 1, "b": 2}], [{"a": ""}]),
    "a forbidden key": ({"properties": {"a": False, "b": True}}, [{"b": [1]}, 7], [{"a": 1}]),
    "a key named title": (
        record(x=record(title=STRING), y=record(title=INTEGER)),
        [{"x": {"title": "t"}, "y": {"title": 1}}],
        [{"x": {"title": "t"}, "y": {"title": "t"}}],
    ),
    "odd literals": (
        {"enum": [0.1, 10**20, {"a": [1, 2]}, 'q"\\\n', "雪", None]},
        [0.1, 10**20, {"a": [1, 2]}, 'q"\\\n', "雪", None],
        [0.2, "雨"],
    ),
    "enum beside type": ({"type": "string", "enum": ["a", 1, None]}, ["a"], [1, None]),
    "lengths count escapes once": (
        {"type": "string", "minLength": 2, "maxLength": 3},
        ['a"\n', "éé"],
        ["a", "abcd"],
    ),
    "real dates": (
        {"type": "string", "format": "date"},
        ["2024-02-29", "2000-02-29", "2025-12-31", "0001-01-01"],
        ["2025-02-29", "1900-02-29", "2025-04-31", "2025-13-01", "0000-01-01"],
    ),
    "fractional integer bounds": (
        {"type": "integer", "minimum": 0.5, "exclusiveMaximum": 3},
        [1, 2],
        [0, 3, 1.5],
    ),
    "long decimals in range": (
        {"type": "number", "minimum": -90, "exclusiveMaximum": 90.5},
        [37.7749295, -89.99999991, -90, 90.25, -0.12345678],
        [-90.0000001, 90.5, 90.5000001],
    ),
    "long decimals above zero": (
        {"type": "number", "exclusiveMinimum": 0},
        [1.2345678],
        [0, -0.1234567],
    ),
    "draft 4 bounds": ({"type": "integer", "minimum": 1, "exclusiveMinimum": True}, [2], [1]),
    "bounds without a type": ({"minimum": 5}, [5.5, "text"], [4]),
    "a tuple": (
        {"type": "array", "prefixItems": [INTEGER, STRING], "minItems": 1, "maxItems": 3},
        [[1], [1, "a"], [1, "a", None]],
        [[], ["a"], [1, "a", 2, 3]],
    ),
    "a draft 7 tuple": (
        {"type": "array", "items": [INTEGER], "additionalItems": False},
        [[], [1]],
        [[1, 2]],
    ),
    "siblings of anyOf": (
        {
            "type": "object",
            "properties": {"a": INTEGER, "b": STRING},
            "anyOf": [{"required": ["a"]}, {"required": ["b"]}],
        },
        [{"a": 1}, {"b": ""}, {"a": 1, "b": ""}],
        [{}, {"a": ""}, [1]],
    ),
    "allOf": (
        {"allOf": [{"type": "object", "properties": {"a": INTEGER}}, {"required": ["a"]}]},
        [{"a": 1}],
        [{}, {"a": ""}],
    ),
    "keys in the order written": (
        {"allOf": [{"properties": {"b": INTEGER}}], "properties": {"a": INTEGER}},
        [{"b": 1, "a": 1}],
        [{"a": 1, "b": 1}],
    ),
    "nullable": (
        record(
            a=STRING | {"nullable": True}, b={"enum": ["x"], "type": "string", "nullable": True}
        ),
        [{"a": None, "b": "x"}],
        [{"a": "", "b": None}],
    ),
    "an unanchored pattern": (STRING | {"pattern": "b+"}, ["abc", '"b\n'], ["ac"]),
    "an ECMA end": (STRING | {"pattern": "[a-z]$"}, ["1a"], ["a\n"]),
    "ECMA digits": (STRING | {"pattern": "\\d"}, ["4"], ["٤"]),
    "lookahead": (STRING | {"pattern": "^(?!x)(?=.*\\d)\\w+$"}, ["a1"], ["x1", "ab"]),
    "quotes from a pattern": (STRING | {"pattern": "^[^<>]*$"}, ['12" pizza\n'], ["<"]),
    "a Unicode property": (STRING | {"pattern": "^\\p{Lu}\\p{L}+$"}, ["Éa雪"], ["éa", "A1"]),
    "a long count": (STRING | {"pattern": "^[a-z]{1,129}$"}, ["a" * 129], ["a" * 130, ""]),
    "a pattern with lengths": (
        {"type": "string", "pattern": "^a", "format": "email", "maxLength": 6},
        ["a@b.cd"],
        ["b@b.cd", "ab@b.cd", "a"],
    ),
    "a long limit": (text(5000), ["a" * 5000], ["a" * 5001]),
    "addresses": (
        record(a=STRING | {"format": "ipv6"}, b=STRING | {"format": "uri"}),
        [{"a": "::ffff:1.2.3.4", "b": "https://example.com/a%20b?q=1#top"}],
        [{"a": "1::2::3", "b": "a:"}, {"a": "::", "b": "no scheme"}],
    ),
    "not": ({"type": "integer", "not": {"enum": [1, 5]}}, [0, 2, 6, -1], [1, 5]),
    "a key that must not come": (
        {"properties": {"a": INTEGER, "b": INTEGER}, "not": {"required": ["a", "b"]}},
        [{}, {"a": 1}, {"b": 1}],
        [{"a": 1, "b": 1}, 7],
    ),
    "oneOf that overlaps": ({"oneOf": [INTEGER, {"type": "number"}]}, [1.5], [1, 1.0]),
    "oneOf by its keys": (
        {
            "type": "object",
            "properties": {"a": INTEGER, "b": INTEGER},
            "oneOf": [{"required": ["a"]}, {"required": ["b"]}],
        },
        [{"a": 1}, {"b": 1}],
        [{}, {"a": 1, "b": 1}],
    ),
    "oneOf with many tags": (
        {"oneOf": [record(tag={"const": n}, value=STRING) for n in range(150)]},
        [{"tag": 149, "value": ""}],
        [{"tag": 150, "value": ""}],
    ),
    "if, then and else": (
        record(country={"enum": ["US", "NL"]}, code=STRING)
        | {
            "if": {"properties": {"country": {"const": "US"}}},
            "then": {"properties": {"code": {"pattern": "^\\d{5}$"}}},
            "else": {"properties": {"code": {"maxLength": 2}}},
        },
        [{"country": "US", "code": "12345"}, {"country": "NL", "code": "ab"}],
        [{"country": "US", "code": "ab"}, {"country": "NL", "code": "12345"}],
    ),
    "dependencies": (
        {"properties": {"a": {}}, "dependencies": {"a": ["b"]}},
        [{}, {"a": 1, "b": 2}],
        [{"a": 1}],
    ),
    "cents": ({"type": "number", "multipleOf": 0.01}, [19.99, 3, -0.5], [19.995]),
    "multiples": ({"type": "integer", "multipleOf": 7, "maximum": 700}, [700, 0, -7], [707, 8]),
    "distinct choices": (
        {"type": "array", "items": {"enum": ["a", "b", 1]}, "uniqueItems": True, "minItems": 1},
        [["b", 1, "a"], [1]],
        [[], ["a", "b", "a"]],
    ),
    "counted keys": (
        {"type": "object", "minProperties": 2, "maxProperties": 3},
        [{"a": 1, "b": 1}],
        [{"a": 1}, dict.fromkeys("abcd", 1)],
    ),
    "keys by pattern": (
        {
            "patternProperties": {"^x-": INTEGER, "n": {"minimum": 5}},
            "additionalProperties": STRING,
        },
        [{"x-a": 1, "x-n": 5, "b": ""}],
        [{"x-a": ""}, {"x-n": 4}, {"b": 1}],
    ),
    "keys from an enum": (
        {"type": "object", "propertyNames": {"enum": ["a", "b"]}, "additionalProperties": INTEGER},
        [{}, {"b": 1}],
        [{"c": 1}],
    ),
    "unevaluated keys": (
        {"allOf": [{"properties": {"a": INTEGER}}], "unevaluatedProperties": STRING},
        [{"a": 1, "b": ""}],
        [{"a": 1, "b": 1}],
    ),
    "bounds beside an enum": (
        {"enum": [1, 5, "abc"], "minimum": 2, "maxLength": 2},
        [5],
        [1, "abc"],
    ),
    "small and large floats": (
        {"type": "number", "exclusiveMinimum": 0, "maximum": 1e20},
        [1e-07, 2.5e18, 0.30000000000000004],
        [-1e-07, 2e21],
    ),
    "draft 4 ids": (
        {"properties": {"a": {"$ref": "#n"}}, "definitions": {"n": INTEGER | {"id": "#n"}}},
        [{"a": 1}],
        [{"a": ""}],
    ),
    "a recursive reference of 2019-09": (
        {
            "$schema": "https://json-schema.org/draft/2019-09/schema",
            "$recursiveAnchor": True,
            "type": "array",
            "items": {"$recursiveRef": "#"},
        },
        [[[], [[]]]],
        [[1]],
    ),
    "0 is not false": (
        {
            "oneOf": [
                record(a={"enum": [0, 1]}) | {"required": []},
                {"properties": {"a": {"enum": [False, True]}}},
            ]
        },
        [{"a": 0}, {"a": True}],
        [{}],
    ),
    "POSIX classes": (STRING | {"pattern": "^[[:alpha:]_]+$"}, ["a_B"], ["a]"]),
    "pydantic's durations and defaults": (
        STRING | {"format": "duration", "default": float("inf")},
        ["PT1.5S", "-P1D"],
        ["P"],
    ),
    "dependencies that evaluate": (
        {
            "properties": {"a": {}},
            "dependencies": {"a": {"properties": {"b": {}}}},
            "unevaluatedProperties": False,
        },
        [{"a": 1, "b": 1}],
        [{"b": 1}],
    ),
    "recursion": (TREE, [{"kids": [{"kids": [{}]}, {}]}], [{"kids": [1]}]),
}


@pytest.mark.parametrize(("schema", "good", "bad"), EXACT.values(), ids=EXACT)
def test_the_mask_alone_enforces(compiler, schema, good, bad):
    grammar = compiler.compile(JsonSchema(schema))
    assert grammar.deferred == ()
    for value in good:
        assert grammar.accepts(written(value)), value
        assert grammar.errors(written(value)) == []
    for value in bad:
        assert not grammar.accepts(written(value)), value


@pytest.mark.parametrize(
    ("keyword", "schema", "good", "bad"),
    [
        ("not", {"type": "integer", "not": {"multipleOf": 2}}, 1, 2),
        ("oneOf", {"type": "integer", "oneOf": [{"multipleOf": 2}, {"multipleOf": 3}]}, 2, 6),
        ("if", {"type": "integer", "if": {"multipleOf": 2}, "then": {"minimum": 3}}, 1, 2),
        ("multipleOf", {"type": "number", "multipleOf": 1.5}, 4.5, 4),
        ("multipleOf", {"type": "integer", "multipleOf": 123456789}, 0, 4),
        ("uniqueItems", {"type": "array", "items": INTEGER, "uniqueItems": True}, [1, 2], [1, 1]),
        ("pattern", STRING | {"pattern": "^(.)\\1$"}, "aa", "ab"),
        ("pattern", STRING | {"pattern": "(?<!a)b\\b"}, "cb", "ab"),
        ("multipleOf", {"anyOf": [INTEGER | {"multipleOf": 5}, {"const": -1}]}, -15, -2),
        ("multipleOf", INTEGER | {"multipleOf": 10**16, "minimum": 1}, 10**16, 1),
        (
            "not",
            STRING | {"pattern": "^2020-01-01t00:00:00z?$", "not": {"format": "date-time"}},
            "2020-01-01t00:00:00",
            "2020-01-01t00:00:00z",
        ),
        (
            "unevaluatedItems",
            {"anyOf": [{"items": [INTEGER]}], "unevaluatedItems": False},
            [1],
            [1, 2],
        ),
        ("format", STRING | {"format": "regex"}, "a+", "(a"),
        ("contains", {"type": "array", "items": INTEGER, "contains": {"const": 2}}, [1, 2], [1]),
        ("propertyNames", {"type": "object", "propertyNames": text(1)}, {"a": 1}, {"ab": 1}),
    ],
)
def test_what_the_mask_cannot_enforce_is_named_and_validated(compiler, keyword, schema, good, bad):
    grammar = compiler.compile(JsonSchema(schema))
    assert grammar.deferred == (keyword,)
    assert grammar.accepts(written(good))
    assert grammar.errors(written(good)) == []
    assert grammar.errors(written(bad))


def test_keys_that_a_deferred_condition_asks_for_can_be_written(compiler):
    flags = {f"f{n}": {"type": "boolean"} for n in range(9)}
    schema = {
        "properties": flags,
        "required": list(flags),
        "allOf": [
            {"if": {"properties": {flag: {"const": True}}}, "then": {"$ref": f"#/$defs/{flag}"}}
            for flag in flags
        ],
        "$defs": {flag: {"required": [f"why {flag}"]} for flag in flags},
    }
    grammar = compiler.compile(JsonSchema(schema))
    answer = dict.fromkeys(flags, False) | {"f8": True}
    assert grammar.deferred == ("if",)
    assert grammar.accepts(written(answer | {"why f8": ""}))
    assert grammar.errors(written(answer))


def test_extra_keys(compiler):
    schema = {"type": "object", "properties": {"a": INTEGER}}
    assert not compiler.compile(JsonSchema(schema)).accepts('{"a": 1, "b": 2}')
    open_to_all = compiler.compile(JsonSchema(schema, extra_keys="allow"))
    assert open_to_all.deferred == ()
    assert open_to_all.accepts('{"c": "", "a": 1, "b": 2}')
    assert not open_to_all.accepts('{"b": 2, "a": "a declared key is no extra one"}')


def test_a_pydantic_model(compiler):
    class Round(pydantic.BaseModel):
        form: Literal["round"]
        radius: Decimal

    class Square(pydantic.BaseModel):
        form: Literal["square"]

    class Plot(pydantic.BaseModel):
        outline: Round | Square = pydantic.Field(discriminator="form")
        day: datetime.date | None = None
        corner: tuple[int, str] = (0, "")
        yields: dict[str, float] = {}
        parts: list["Plot"] = []

    grammar = compiler.compile(JsonSchema(Plot.model_json_schema()))
    answer = '{"outline": {"form": "round", "radius": "4.75"}, "day": null, "corner": [1, "a"], '
    answer += '"yields": {"rye": 1.5}, "parts": [{"outline": {"form": "square"}}]}'
    assert grammar.deferred == ()
    assert grammar.accepts(answer)
    assert grammar.errors(answer) == []
    assert not grammar.accepts('{"outline": {"form": "square", "radius": 1}}')
