import pytest

from goodform.schema.document import SchemaDocument
from goodform.schema.walker import SchemaNode, reachable

CARD = {
    "type": "object",
    "properties": {"kind": {"const": "card"}, "digits": {"type": "string"}},
    "required": ["kind", "digits"],
}
CASH = {"type": "object", "properties": {"kind": {"const": "cash"}}, "required": ["kind"]}
ORDER = {
    "type": "object",
    "$defs": {"money": {"type": "number", "description": "In euros"}},
    "properties": {
        "total": {"$ref": "#/$defs/money", "description": "With tax"},
        "payment": {"anyOf": [CARD, CASH, {"type": "null"}]},
        "lines": {"type": "array", "items": {"$ref": "#"}, "maxItems": 3},
        "size": {"type": "array", "prefixItems": [{"type": "integer"}], "items": {"enum": ["cm"]}},
        "taxes": {"type": "object", "additionalProperties": {"$ref": "#/$defs/money"}},
        "a/b": {},
    },
}


@pytest.fixture
def order():
    return SchemaNode.root(SchemaDocument(ORDER))


def test_a_member_has_what_its_references_say(order):
    total = order.member("total")
    assert (total.pointer, total.types()) == ("/total", {"number"})
    assert total.descriptions() == ["With tax", "In euros"]
    assert not total.allows_null()
    assert not total.is_closed()


def test_a_union_is_narrowed_before_a_step(order):
    payment = order.member("payment")
    assert payment.allows_null()
    assert [node.types() for node in payment.alternatives()] == [{"object"}, {"object"}, {"null"}]

    objects = payment.of_type("object")
    assert objects.property_names() == ["kind", "digits"]
    assert objects.requires("kind")
    assert not objects.requires("digits")
    assert objects.member("kind").choices() == ["card", "cash"]
    assert objects.member("kind").is_closed()

    cards = objects.where(lambda branch: "digits" in branch.required)
    assert cards.member("kind").choices() == ["card"]


def test_a_node_without_branches_is_false_and_so_is_all_below_it(order):
    nothing = order.of_type("array")
    assert not nothing
    assert not nothing.item(0)
    assert not nothing.requires("total")
    assert nothing.item(0).pointer == "/0"


def test_the_items_of_a_tuple_differ_from_the_rest(order):
    size = order.member("size")
    assert [item.pointer for item in size.items()] == ["/size/0", "/size/*"]
    assert size.item(0).types() == {"integer"}
    assert size.item(5).choices() == size.rest_item().choices() == ["cm"]
    assert size.rest_item().is_closed()
    assert size.any_item().choices() == ["cm"]
    assert not size.any_item().is_closed()


@pytest.mark.parametrize(
    "pattern", ["", "/a~1b", "/lines/*/lines/2/total", "/payment/digits", "/taxes/vat", "/size/0"]
)
def test_a_declared_pointer_is_followed(order, pattern):
    assert order.at(pattern)
    assert order.at(pattern).pointer == pattern


@pytest.mark.parametrize("pattern", ["/tip", "/total/x", "/lines/3", "/lines/01", "/a~1b/0"])
def test_an_undeclared_pointer_leads_nowhere(order, pattern):
    assert not order.at(pattern)


def test_an_undeclared_member_may_be_anything_unless_the_object_is_closed(order):
    assert order.member("tip").allows_null()
    closed = SchemaNode.root(SchemaDocument({**ORDER, "additionalProperties": False}))
    assert not closed.member("tip")


def test_reachable_follows_references_and_the_given_keywords_once_each():
    document = SchemaDocument(ORDER)
    lines = document.root["properties"]["lines"]
    found = reachable(document, lines, ["items"])
    assert [document.pointer(schema) for schema in found] == [
        "/properties/lines",
        "/properties/lines/items",
        "",
    ]
    everything = reachable(document, lines, ["items", "properties"])
    assert len(everything) == len(set(map(id, everything))) > len(found)


def test_the_members_of_a_map_share_a_node(order):
    tax = order.member("taxes").additional_member()
    assert (tax.pointer, tax.types()) == ("/taxes/*", {"number"})
