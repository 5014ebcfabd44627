from goodform.grammar.lowering.tags import Tags


def test_a_number_of_the_wrong_type_is_quoted_whole():
    tags = Tags({"format": {"type": "json_schema", "json_schema": {"type": "object"}}})
    assert tags.errors("12345") == ["/: 12345 is not of type 'object' (type)"]
