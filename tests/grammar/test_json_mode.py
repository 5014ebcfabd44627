import pytest

from goodform.grammar import JsonObject


@pytest.mark.parametrize(
    "answer",
    [
        '{"a":1}',
        '{"a": "\t"}',
        '{"a": "\\ud800"}',
        "{ }",
        '{"a": 1',
        '{"a": "\\u00e9"}',
        '{"a": 1' + "0" * 30 + "}",
        "[]",
    ],
)
def test_json_mode_has_one_spelling_for_each_value(compiler, answer):
    grammar = compiler.compile(JsonObject())
    assert grammar.accepts('{"a": [1, {"b": "é😀\\n\\u0001"}]}')
    assert not grammar.accepts(answer)


def test_json_mode_with_arrays(compiler):
    grammar = compiler.compile(JsonObject(arrays=True))
    assert [grammar.accepts(answer) for answer in ("[1]", "{}", "1")] == [True, True, False]


@pytest.mark.parametrize("key", ["a", "", "long key", "-", 'q\\"', "雪"])
def test_the_mask_allows_no_key_twice(compiler, key):
    grammar = compiler.compile(JsonObject())
    assert not grammar.accepts(f'{{"{key}": 1, "b": {{"c": "}}"}}, "{key}": 2}}')
    assert grammar.accepts(f'{{"{key}": {{"{key}": ["{key}", "{key}"]}}, "{key}x": "{key}"}}')
