import datetime
import json
import random
import subprocess
import sys
from decimal import Decimal
from typing import Literal

import jsonschema
import numpy as np
import pydantic
import pytest
import xgrammar

from goodform import ConstraintError
from goodform.grammar import JsonObject, JsonSchema
from goodform.grammar.compiler import grammar_key
from goodform.grammar.vocabulary import Vocabulary
from tests.support.models import SMALL_MODEL
from tests.support.schemas import MIXED, record, text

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
    "recursion": (TREE, [{"kids": [{"kids": [{}]}, {}]}], [{"kids": [1]}]),
}


def written(value):
    return json.dumps(value, ensure_ascii=False)


@pytest.mark.parametrize(("schema", "good", "bad"), EXACT.values(), ids=EXACT)
def test_the_mask_alone_enforces(compiler, schema, good, bad):
    grammar = compiler.compile(JsonSchema(schema))
    assert (grammar.backend, grammar.deferred) == ("xgrammar", ())
    for value in good:
        assert grammar.accepts(written(value)), value
        assert grammar.errors(written(value)) == []
    for value in bad:
        assert not grammar.accepts(written(value)), value


@pytest.mark.parametrize(
    ("keyword", "schema", "good", "bad"),
    [
        ("not", {"type": "integer", "not": {"const": 1}}, 2, 1),
        ("oneOf", {"oneOf": [INTEGER, {"type": "number"}]}, 1.5, 1),
        ("if", {"if": INTEGER, "then": {"minimum": 3}}, 3, 2),
        ("multipleOf", {"type": "number", "multipleOf": 0.01}, 19.99, 19.995),
        ("uniqueItems", {"type": "array", "uniqueItems": True}, [1, 2], [1, 1]),
        ("pattern", {"type": "string", "pattern": "b+"}, "abc", "ac"),
        ("pattern", {"type": "string", "pattern": "^(?!x)\\w+$"}, "ab", "xb"),
        ("pattern", {"type": "string", "pattern": "[a-z]$"}, "a", "a\n"),
        ("pattern", {"type": "string", "pattern": "\\d"}, "4", "٤"),
        ("pattern", {"type": "string", "pattern": "^[^<>]*$"}, '12" pizza\n', "<"),
        ("format", {"type": "string", "format": "email"}, "a.b+c@example.com", "not one @ all"),
        ("format", {"type": "string", "format": "uri"}, "http://example.com", "http://a\n"),
        (
            "dependencies",
            {"properties": {"a": {}}, "dependencies": {"a": ["b"]}},
            {"a": 1, "b": 2},
            {"a": 1},
        ),
        (
            "contains",
            {"items": [INTEGER], "minimum": 1, "exclusiveMinimum": True, "contains": STRING},
            [1, ""],
            [1],
        ),
        ("format", {"type": "string", "format": "ipv4"}, "1.2.3.4", "1.2.3"),
        ("maxLength", text(5000), "a", "a" * 5001),
        ("minProperties", {"type": "object", "minProperties": 1}, {"a": 1}, {}),
    ],
)
def test_what_the_mask_cannot_enforce_is_named_and_validated(compiler, keyword, schema, good, bad):
    grammar = compiler.compile(JsonSchema(schema))
    assert grammar.deferred == (keyword,)
    assert grammar.accepts(written(good))
    assert grammar.errors(written(good)) == []
    assert grammar.errors(written(bad))


@pytest.mark.parametrize(
    "answer", ['{"a": 1, "a": 2}', '{"a": NaN}', '{"a": 1e999}', '{"a": "\\ud800"}', "{} x", "[]"]
)
def test_validation_refuses_what_parsers_disagree_on(compiler, answer):
    assert compiler.compile(JsonObject()).errors(answer)


@pytest.mark.parametrize("answer", ['{"a":1}', '{"a": "\t"}', '{"a": "\\ud800"}', "{ }", '{"a": 1'])
def test_json_mode_has_fixed_separators_and_whole_strings(compiler, answer):
    grammar = compiler.compile(JsonObject())
    assert grammar.accepts('{"a": [1, {"b": "\\u00e9\\ud83d\\ude00"}]}')
    assert not grammar.accepts(answer)


def test_our_keywords_also_apply_behind_a_reference_to_the_root(compiler):
    schema = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "properties": {"price": {"multipleOf": 0.01}, "next": {"$ref": "#"}},
    }
    assert compiler.compile(JsonSchema(schema)).errors('{"next": {"price": 19.99}}') == []


def test_a_pattern_that_trips_xgrammar_leaves_the_others_masked(compiler):
    schema = record(a=STRING | {"pattern": "^[a-z]{1,129}$"}, b=STRING | {"pattern": "^[0-9]{5}$"})
    grammar = compiler.compile(JsonSchema(schema))
    assert grammar.accepts('{"a": "x", "b": "12345"}')
    assert not grammar.accepts('{"a": "x", "b": "x"}')


def test_extra_keys(compiler):
    schema = {"type": "object", "properties": {"a": INTEGER}}
    assert not compiler.compile(JsonSchema(schema)).accepts('{"a": 1, "b": 2}')
    assert compiler.compile(JsonSchema(schema, extra_keys="allow")).accepts('{"a": 1, "b": 2}')


def test_no_grammar_allows_a_control_token(compiler, vocabulary):
    matcher = xgrammar.GrammarMatcher(compiler.compile(JsonSchema(STRING))._compiled)
    assert matcher.accept_string('"')
    assert not any(matcher.accept_token(t) for t in (1, 2, vocabulary.fault_token))


def test_a_pydantic_model(compiler):
    class Round(pydantic.BaseModel):
        form: Literal["round"]
        radius: Decimal

    class Square(pydantic.BaseModel):
        form: Literal["square"]

    class Plot(pydantic.BaseModel):
        outline: Round | Square = pydantic.Field(discriminator="form")
        day: datetime.date | None = None

    grammar = compiler.compile(JsonSchema(Plot.model_json_schema()))
    answer = '{"outline": {"form": "round", "radius": "4.75"}, "day": null}'
    assert grammar.accepts(answer)
    assert grammar.errors(answer) == []
    assert not grammar.accepts('{"outline": {"form": "square", "radius": 1}}')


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
        (record(a={"enum": []}), "enum", "/properties/a/enum"),
        (record(a={"$ref": "#"}), "required", "/required"),
    ],
)
def test_refusals_name_the_keyword_and_its_pointer(compiler, schema, keyword, pointer):
    with pytest.raises(ConstraintError) as raised:
        compiler.compile(JsonSchema(schema))
    assert (raised.value.keyword, raised.value.pointer) == (keyword, pointer)
    assert pointer in str(raised.value)


def test_a_schema_that_is_too_deep_or_too_branchy_is_refused(compiler):
    deep = STRING
    for _ in range(300):
        deep = {"items": deep}
    branchy = {"allOf": [{"anyOf": [{"minimum": n}, {"maximum": n}]} for n in range(40)]}
    for schema, reason in [(deep, "nested"), (branchy, "combinations"), (False, "no value")]:
        with pytest.raises(ConstraintError, match=reason):
            compiler.compile(JsonSchema(schema))


@pytest.mark.parametrize("schema", [*MIXED[:7], *(row[0] for row in EXACT.values())])
def test_random_walks_through_an_exact_mask_end_in_valid_text(compiler, vocabulary, schema):
    grammar = compiler.compile(JsonSchema(schema))
    draft = jsonschema.Draft202012Validator
    if not draft(draft.META_SCHEMA).is_valid(schema):
        draft = jsonschema.Draft4Validator
    independent = draft(schema, format_checker=jsonschema.Draft202012Validator.FORMAT_CHECKER)
    closers = np.array([any(c in piece for c in b'"]}') for piece in vocabulary.tokens])
    closers[list(vocabulary.stop_tokens)] = True
    bitmask = xgrammar.allocate_token_bitmask(1, len(vocabulary.tokens)).numpy()
    rng = random.Random(0)
    for _ in range(20):
        matcher, answer = xgrammar.GrammarMatcher(grammar._compiled), b""
        while not matcher.is_terminated():
            matcher.fill_next_token_bitmask(bitmask)
            options = np.flatnonzero(np.unpackbits(bitmask.view(np.uint8), bitorder="little"))
            closing = options[closers[options]]
            token = int(rng.choice(closing if len(closing) and rng.random() < 0.6 else options))
            assert matcher.accept_token(token)
            answer += vocabulary.tokens[token]
        independent.validate(json.loads(answer))


@pytest.mark.parametrize(("name", "step"), [("spec-suite", 1), ("maskbench", 8)])
def test_no_invalid_public_instance_can_succeed(compiler, data, name, step):
    cases, compiled = data(f"schemas/{name}.jsonl")[::step], 0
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


def test_the_key_covers_order_options_and_vocabulary(vocabulary):
    swapped = Vocabulary(vocabulary.tokens[::-1], vocabulary.stop_tokens)
    other_stop = Vocabulary(vocabulary.tokens, (0,))
    ab, ba = ({"properties": dict.fromkeys(order, STRING)} for order in ("ab", "ba"))
    keys = [
        *(grammar_key(JsonSchema(ab), v) for v in (vocabulary, swapped, other_stop)),
        grammar_key(JsonSchema(ba), vocabulary),
        grammar_key(JsonSchema(ab, extra_keys="allow"), vocabulary),
    ]
    assert len(set(keys)) == 5
    assert grammar_key(JsonSchema(dict(ab)), vocabulary) == keys[0]


def test_compiling_needs_neither_ray_nor_vllm():
    program = (
        "import sys; from goodform.grammar import Compiler, JsonObject;"
        f"assert Compiler.for_model('{SMALL_MODEL}').compile(JsonObject()).accepts('{{}}');"
        "print(sorted({'ray', 'vllm'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"
