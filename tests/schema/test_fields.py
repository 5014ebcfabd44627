from goodform.schema.document import SchemaDocument
from goodform.schema.fields import in_schema_order, list_fields
from tests.support.schemas import record

STRING = {"type": "string"}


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


def test_each_item_of_a_tuple_has_its_schema_and_all_share_a_pattern():
    schema = {"type": "array", "prefixItems": [{"type": "integer"}], "items": STRING}
    fields = list_fields(SchemaDocument(schema), [1, "a", "b"])
    assert [(f.pointer, f.pattern, f.item, f.types) for f in fields] == [
        ("", "", None, {"array"}),
        ("/0", "/*", "/0", {"integer"}),
        ("/1", "/*", "/1", {"string"}),
        ("/2", "/*", "/2", {"string"}),
    ]


def test_keys_are_put_in_the_schemas_order_with_undeclared_ones_last():
    row = {"type": "object", "properties": {"a": STRING, "b": STRING, "c": STRING}}
    schema = SchemaDocument({"type": "array", "items": row})
    [ordered] = in_schema_order(schema, [{"z": "1", "c": "2", "a": "3"}])
    assert list(ordered.items()) == [("a", "3"), ("c", "2"), ("z", "1")]
