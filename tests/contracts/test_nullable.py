"""Making a schema's fields nullable."""

import copy

import jsonschema
import pytest

from goodform.contracts.nullable import make_nullable
from tests.support.schemas import record

STRING = {"type": "string"}


def valid(schema, value):
    return jsonschema.Draft202012Validator(schema).is_valid(value)


@pytest.mark.parametrize(
    "field",
    [
        STRING,
        {"type": "string", "enum": ["a"]},
        {"const": "a"},
        {"$ref": "#/$defs/word"},
        {"allOf": [STRING]},
        {"anyOf": [STRING, {"type": "boolean"}]},
        {"oneOf": [STRING, {"type": "boolean"}]},
        {"oneOf": [STRING, {"type": "null"}]},
        {"not": {"type": ["null", "integer"]}},
    ],
)
def test_a_nullable_field_gains_null_and_nothing_else(field):
    schema = record(a=field) | {"$defs": {"word": STRING}}
    original = copy.deepcopy(schema)
    nullable = make_nullable(schema)
    assert schema == original
    assert valid(nullable, {"a": "a"})
    assert valid(nullable, {"a": None})
    assert not any(valid(nullable, value) for value in ({"a": 1}, {}, None))
    assert make_nullable(nullable) == nullable or "not" in field


def test_null_is_added_inside_lists_and_references():
    schema = record(rows={"type": "array", "items": {"$ref": "#/$defs/row"}})
    nullable = make_nullable(schema | {"$defs": {"row": record(cell=record(text=STRING))}})
    assert valid(nullable, {"rows": [{"cell": {"text": None}}, {"cell": None}]})
    assert not valid(nullable, {"rows": [None]})


def test_a_unions_tags_and_a_conditions_question_stay_as_they_are():
    union = {"oneOf": [record(kind={"const": kind}, note=STRING) for kind in "ab"]}
    assert valid(make_nullable(union), {"kind": "a", "note": None})
    assert not valid(make_nullable(union), {"kind": None, "note": None})
    question = {"properties": {"a": {"const": "x"}}}
    assert make_nullable(record(a=STRING) | {"if": question})["if"] == question


def test_an_optional_object_is_no_union_with_a_tag():
    schema = record(price={"anyOf": [record(currency={"const": "EUR"}), {"type": "null"}]})
    assert valid(make_nullable(schema), {"price": {"currency": None}})
