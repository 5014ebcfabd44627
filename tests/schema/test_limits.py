"""Each limit in docs/schemas.md: the limit itself is accepted, and one more is refused."""

import functools
import json

import pytest

from goodform import ConstraintError
from goodform.contracts.nullable import make_nullable
from goodform.grammar import Choice, Gbnf, JsonSchema, Lark, Regex
from goodform.grammar.lowering.gbnf import read_gbnf
from goodform.grammar.planning import make_plan
from goodform.regular.syntax import parse
from goodform.schema import document
from goodform.schema.conjunction import branches
from goodform.schema.document import SchemaDocument


def check_boundary(use, limit):
    use(limit)
    with pytest.raises(ConstraintError, match=f"{limit:,}"):
        use(limit + 1)


def of_size(count):
    empty = json.dumps({"type": "string", "title": ""}, separators=(",", ":"))
    return {"type": "string", "title": "x" * (count - len(empty))}


def of_depth(count):
    return functools.reduce(lambda inner, _: {"items": inner}, range(count), {})


def of_subschemas(count):
    return {"properties": {f"p{n}": {} for n in range(count - 1)}}


def of_enum_values(count):
    return {"properties": {"a": {"enum": list(range(count - 2))}, "b": {"enum": ["x", "y"]}}}


def of_pattern_characters(count):
    return {"pattern": "a", "patternProperties": {_class_of_size(count - 1): {}}}


def _class_of_size(count):
    return f"[{'b' * (count - 2)}]"


@pytest.mark.parametrize(
    ("schema", "limit"),
    [
        (of_size, 4_000_000),
        (of_depth, 128),
        (of_subschemas, 20_000),
        (of_enum_values, 25_000),
        (of_pattern_characters, 50_000),
    ],
)
def test_a_schema(schema, limit):
    check_boundary(lambda count: SchemaDocument(schema(count)), limit)


def test_the_nulls_that_extraction_adds_are_no_enum_values():
    check_boundary(lambda count: SchemaDocument(make_nullable(of_enum_values(count))), 25_000)


@pytest.mark.parametrize(
    ("field", "size"),
    [({"$ref": "#"}, 1), ({"anyOf": [{"type": "string"}, {"type": "integer"}]}, 3)],
)
def test_the_nulls_that_extraction_adds_are_no_subschemas(monkeypatch, field, size):
    monkeypatch.setattr(document, "MAX_SUBSCHEMAS", 1 + 10 * size)
    schema = {"type": "object", "properties": {f"p{n}": field for n in range(10)}}
    nullable = make_nullable(schema)
    SchemaDocument(nullable)
    with pytest.raises(ConstraintError, match="subschemas"):
        SchemaDocument(nullable | {"propertyNames": {}})


def test_combinations_of_branches():
    def unfold(one, other):
        unions = [{"anyOf": [{"minimum": n} for n in range(size)]} for size in (one, other)]
        schema = SchemaDocument({"allOf": unions})
        return branches(schema, [schema.root])

    assert len(unfold(125, 200)) == 25_000
    with pytest.raises(ConstraintError, match="25,000"):
        unfold(23, 1087)


def _padded(grammar, count):
    return grammar + " " * (count - len(grammar))


@pytest.mark.parametrize(
    ("constraint", "limit"),
    [
        (lambda count: Choice(["a"] * count), 25_000),
        (lambda count: Regex(_class_of_size(count)), 50_000),
        (lambda count: Regex("(" * count + "a" + ")" * count), 64),
        (lambda count: Gbnf("root ::= " + "(" * count + '"a"' + ")" * count), 64),
        (lambda count: Gbnf(_padded('root ::= "a"', count)), 1_000_000),
        (lambda count: Lark(_padded('start: "a"', count)), 1_000_000),
    ],
)
def test_another_constraint(constraint, limit):
    check_boundary(lambda count: make_plan(constraint(count)), limit)


def test_repeat_counts():
    check_boundary(lambda count: parse(f"a{{{count}}}"), 1_000_000)
    check_boundary(lambda count: read_gbnf(f'root ::= "a"{{{count}}}'), 100_000)


@pytest.mark.parametrize(
    ("keyword", "schema", "limit"),
    [
        ("minLength", lambda n: {"type": "string", "minLength": n}, 1_000_000),
        ("multipleOf", lambda n: {"type": "integer", "multipleOf": n}, 1024),
        ("minItems", lambda n: {"type": "array", "minItems": n}, 100_000),
        ("maxItems", lambda n: {"type": "array", "maxItems": n}, 100_000),
        ("minProperties", lambda n: {"type": "object", "minProperties": n}, 10_000),
        ("maxProperties", lambda n: {"type": "object", "maxProperties": n}, 10_000),
        ("uniqueItems", lambda n: {"items": {"enum": list(range(n))}, "uniqueItems": True}, 64),
    ],
)
def test_a_keyword_is_deferred_only_past_its_limit(keyword, schema, limit):
    assert make_plan(JsonSchema(schema(limit))).deferred == ()
    assert make_plan(JsonSchema(schema(limit + 1))).deferred == (keyword,)
