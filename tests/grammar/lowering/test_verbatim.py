import json

import pytest

from goodform.errors import ConstraintError
from goodform.grammar.constraints import Verbatim
from tests.support.schemas import record

TEXT = 'Sold by "Müller & Söhne"\nC:\\shop, 東京都 INV2041. Total 12.50'
WORDS = {"type": ["string", "null"]}


def allows(compiler, schema, switches, value, numbers=()):
    grammar = compiler.compile(Verbatim(schema, tuple(switches.items()), TEXT, numbers))
    return grammar.accepts(json.dumps(value, ensure_ascii=False))


@pytest.mark.parametrize(
    ("value", "allowed"),
    [
        *((v, True) for v in ('"Müller & Söhne"\nC:\\shop', "京都", "2041", TEXT, None)),
        *((v, False) for v in ("Miller", "müller", "Sold Total", "Söhne C", "ller", "")),
    ],
)
def test_only_a_part_of_the_document_or_null(compiler, value, allowed):
    schema = record(a=WORDS, b=WORDS)
    assert allows(compiler, schema, {"/a": True}, {"a": value, "b": "invented"}) is allowed


def test_a_shared_definition_is_narrowed_only_where_asked(compiler):
    party = {"$ref": "#/$defs/party"}
    schema = record(seller=party, others={"type": "array", "items": party})
    schema["$defs"] = {"party": record(name=WORDS, note=WORDS)}
    switches = {"/others": True, "/others/*/note": False}
    free, copied = {"name": "made up", "note": "made up"}, {"name": "Müller", "note": "made up"}
    assert allows(compiler, schema, switches, {"seller": free, "others": [copied, copied]})
    assert not allows(compiler, schema, switches, {"seller": free, "others": [copied, free]})


@pytest.mark.parametrize(
    ("field", "good", "bad"),
    [
        ({"type": "string", "pattern": "^INV"}, "INV2041", "Total"),
        ({"type": "string", "maxLength": 5}, "Total", "Sold by"),
        ({"enum": ["Total", "Tax"]}, "Total", "Tax"),
        ({"type": "number"}, 12.5, 13),
        ({"type": "integer", "minimum": 100}, 2041, 12),
        ({"type": "array", "items": {"enum": ["by", "to"]}, "uniqueItems": True}, ["by"], ["to"]),
    ],
)
def test_the_schema_still_holds(compiler, field, good, bad):
    numbers = ("12.5", "12", "2041")
    assert allows(compiler, record(a=field), {"/a": True}, {"a": good}, numbers)
    assert not allows(compiler, record(a=field), {"/a": True}, {"a": bad}, numbers)


def test_a_value_that_must_be_copied_and_is_not_there(compiler):
    with pytest.raises(ConstraintError, match="no value for a verbatim field"):
        allows(compiler, record(a={"enum": ["Tax"]}), {"/a": True}, None)


@pytest.mark.parametrize("order", [1, -1])
def test_an_index_of_a_tuple_outranks_a_star(compiler, order):
    schema = record(a={"type": "array", "prefixItems": [WORDS], "items": WORDS})
    switches = dict([("/a/0", False), ("/a/*", True)][::order])
    assert allows(compiler, schema, switches, {"a": ["made up", "Total"]})
    assert not allows(compiler, schema, switches, {"a": ["Total", "made up"]})
