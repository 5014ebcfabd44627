"""Draft 3's `required`, for which jsonschema's own validator of that draft is the reference."""

import json

import jsonschema
import pytest

from goodform import ConstraintError
from goodform.contracts.contract import validated_contract
from goodform.grammar import JsonSchema, StructuralTag
from goodform.schema.document import SchemaDocument
from goodform.schema.validation import Validator

NEEDED = {"type": "integer", "required": True}
OPTIONAL = {"type": "integer", "required": False}
INNER = {"type": "object", "required": True, "properties": {"x": NEEDED, "y": OPTIONAL}}
NESTED = {"type": "object", "required": True, "properties": {"a": INNER, "b": OPTIONAL}}


def verdicts(grammar, value):
    """The mask's, and the final validation's."""
    text = json.dumps(value)
    return grammar.accepts(text), not grammar.errors(text)


@pytest.mark.parametrize("in_a_tag", [False, True])
def test_the_mask_and_the_validation_agree_with_draft_3(compiler, in_a_tag):
    tag = StructuralTag({"format": {"type": "json_schema", "json_schema": NESTED}})
    grammar = compiler.compile(tag if in_a_tag else JsonSchema(NESTED))
    assert grammar.deferred == ()
    values = [{}, {"b": 1}, {"a": {}}, {"a": {"y": 1}}, {"a": {"x": 1}}, {"a": {"x": 1}, "b": 1}]
    for value in values:
        is_valid = jsonschema.Draft3Validator(NESTED).is_valid(value)
        assert verdicts(grammar, value) == (is_valid, is_valid), value


@pytest.mark.parametrize(
    "schema",
    [
        {"properties": {"a": OPTIONAL}, "required": ["a"]},
        {"properties": {"a": NEEDED, "b": OPTIONAL}, "required": []},
        {"properties": {"a": {"$ref": "#/$defs/a"}}, "$defs": {"a": NEEDED}},
        {"properties": {"a": {"allOf": [{"$ref": "#/$defs/a"}]}}, "$defs": {"a": NEEDED}},
        {"anyOf": [{"properties": {"a": NEEDED}, "required": False}]},
        {
            "$schema": "http://json-schema.org/draft-07/schema#",
            "properties": {"a": {"$ref": "#/definitions/a", "required": True}},
            "definitions": {"a": OPTIONAL},
        },
    ],
)
def test_ways_to_require_a_key(compiler, schema):
    grammar = compiler.compile(JsonSchema({"type": "object"} | schema))
    assert verdicts(grammar, {"a": 1}) == (True, True)
    assert verdicts(grammar, {}) == (False, False)


def test_data_and_property_names_are_not_keywords(compiler):
    schema = {"properties": {"required": True, "a": {"const": {"required": True}}, "b": OPTIONAL}}
    grammar = compiler.compile(JsonSchema(schema))
    for value in ({}, {"required": 1, "a": {"required": True}}):
        assert verdicts(grammar, value) == (True, True)


def test_other_keywords_of_draft_3_are_refused_and_not_dropped():
    with pytest.raises(ConstraintError, match=r"/properties/a/divisibleBy: .*write multipleOf"):
        SchemaDocument({"properties": {"a": NEEDED | {"divisibleBy": 3}}})


def test_a_contract_keeps_its_schema_and_its_required_keys():
    contract = validated_contract({"name": "a", "schema": NESTED}, "a test")
    nullable = Validator(SchemaDocument(contract.nullable_schema()))
    assert nullable.errors({})
    assert not nullable.errors({"a": None})
    assert contract.json_schema["properties"]["a"]["required"] is True
