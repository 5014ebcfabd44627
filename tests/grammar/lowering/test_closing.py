import pytest

from goodform.grammar import JsonObject, JsonSchema
from goodform.grammar.checking import Checker
from tests.support.schemas import record

STRING = {"type": "string"}
INVOICE = record(
    name=STRING,
    lines={"type": "array", "items": record(what=STRING, count={"type": "integer", "minimum": 1})},
    total={"type": ["number", "null"]},
)
REST = ', "lines": [], "total": null}'


@pytest.mark.parametrize(
    ("schema", "start", "ending", "fields"),
    [
        (INVOICE, "", '{"name": ""' + REST, ["/name", "/lines", "/total"]),
        (INVOICE, '{"name": "Al', '"' + REST, ["/name", "/lines", "/total"]),
        (INVOICE, '{"name": "Al"', REST, ["/lines", "/total"]),
        (INVOICE, '{"name": "Al\\', '""' + REST, ["/name", "/lines", "/total"]),
        (
            INVOICE,
            '{"name": "", "lines": [{"what": "a", "count": 2},',
            ' {"what": "", "count": 1}], "total": null}',
            ["/lines", "/lines/1/what", "/lines/1/count", "/total"],
        ),
        (INVOICE, '{"name": "", "lines": [], "total": 12', "}", ["/total"]),
        (INVOICE, '{"name": "", "lines": [], "total": 1.', "0}", ["/total"]),
        (INVOICE, '{"name": "", "lines": [], "total": null', "}", []),
        ({"type": ["integer", "null"]}, "", "null", [""]),
        ({"properties": {"a": STRING, "b": STRING}}, '{"a": ""', "}", [""]),
        (STRING | {"format": "date"}, '"2023-02-2', '0"', [""]),
        (STRING | {"pattern": "^[a-z]+@x$", "minLength": 6}, '"ab', 'aa@x"', [""]),
        ({"type": "integer", "multipleOf": 7, "minimum": 100}, "1", "05", [""]),
        ({"type": "integer", "multipleOf": 7, "minimum": 10**6}, "10", "00006", [""]),
        ({"type": "integer", "multipleOf": 7, "maximum": -20}, "-", "21", [""]),
        ({"enum": ["north", "northeast"]}, '"northe', 'ast"', [""]),
        ({"items": {"enum": [1, 2]}, "uniqueItems": True}, "[1, ", "2]", ["", "/1"]),
    ],
)
def test_the_least_ending(schema, start, ending, fields):
    found = Checker(JsonSchema(schema)).close(start)
    assert (found.text, list(found.fields)) == (ending, fields)


def test_a_key_that_was_cut_does_not_become_a_repeat():
    found = Checker(JsonObject()).close('{"a": 1, "a')
    assert (found.text, found.fields) == ('0": null}', ("/a0",))


@pytest.mark.parametrize(
    ("schema", "start"),
    [
        ({"type": "array", "contains": {"const": 7}}, "[1"),
        (STRING | {"minLength": 200_000}, '"a'),
        ({}, "[" * 5000),
    ],
)
def test_no_ending_is_given_unless_it_is_valid_and_of_a_sane_size(schema, start):
    assert Checker(JsonSchema(schema)).close(start) is None
