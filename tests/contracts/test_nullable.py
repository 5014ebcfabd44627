"""Widening a schema, and listing the fields of an answer under it."""

import copy

import jsonschema
import pytest

from goodform.contracts.nullable import make_nullable
from goodform.schema.document import SchemaDocument
from goodform.schema.fields import list_fields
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
def test_widening_adds_null_and_nothing_else(field):
    schema = record(a=field) | {"$defs": {"word": STRING}}
    original = copy.deepcopy(schema)
    wide = make_nullable(schema)
    assert schema == original
    assert valid(wide, {"a": "a"})
    assert valid(wide, {"a": None})
    assert not any(valid(wide, value) for value in ({"a": 1}, {}, None))
    assert make_nullable(wide) == wide or "not" in field


def test_widening_reaches_inside_lists_and_references():
    schema = record(rows={"type": "array", "items": {"$ref": "#/$defs/row"}})
    wide = make_nullable(schema | {"$defs": {"row": record(cell=record(text=STRING))}})
    assert valid(wide, {"rows": [{"cell": {"text": None}}, {"cell": None}]})
    assert not valid(wide, {"rows": [None]})


def test_a_unions_tags_and_a_conditions_question_stay_as_they_are():
    union = {"oneOf": [record(kind={"const": kind}, note=STRING) for kind in "ab"]}
    assert valid(make_nullable(union), {"kind": "a", "note": None})
    assert not valid(make_nullable(union), {"kind": None, "note": None})
    question = {"properties": {"a": {"const": "x"}}}
    assert make_nullable(record(a=STRING) | {"if": question})["if"] == question


def test_an_optional_object_is_no_union_with_a_tag():
    schema = record(price={"anyOf": [record(currency={"const": "EUR"}), {"type": "null"}]})
    assert valid(make_nullable(schema), {"price": {"currency": None}})


def test_fields_cover_leaves_lists_and_keys_that_were_left_out():
    row = record(name=STRING, note={"type": ["string", "null"]})
    schema = {
        "type": "object",
        "properties": {"a/b": STRING, "rows": {"type": "array", "items": row}, "owner": row},
        "required": ["rows", "owner"],
    }
    data = {"rows": [{"name": None, "note": None}], "owner": None}
    fields = list_fields(SchemaDocument(schema), data)
    assert {field.pointer: field.needs_value for field in fields} == {
        "/a~1b": False,
        "/rows": True,
        "/rows/0/name": True,
        "/rows/0/note": False,
        "/owner": True,
    }


def test_fields_are_those_of_the_branch_that_was_taken():
    union = {
        "anyOf": [record(kind={"const": "a"}, x=STRING), record(kind={"const": "b"}, y=STRING)]
    }
    fields = list_fields(SchemaDocument(union), {"kind": "b", "y": None})
    assert [(f.pointer, f.needs_value) for f in fields] == [("/kind", True), ("/y", True)]
