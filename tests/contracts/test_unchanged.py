import pytest

from goodform.contracts.contract import Contract
from goodform.contracts.unchanged import ContractInUse, unchanged_fields
from tests.support.schemas import record

TEXT, NUMBER = {"type": "string"}, {"type": "number"}
PARTY = record(name=TEXT, town=TEXT)
OLD = record(total=NUMBER, seller=PARTY, lines={"type": "array", "items": record(cost=NUMBER)})
ALL = ["/total", "/seller", "/lines"]


def changed(**members):
    return record(**OLD["properties"] | members)


def referring(party):
    return changed(seller={"$ref": "#/$defs/Party"}) | {"$defs": {"Party": party}}


def unchanged(new, old=OLD, on_absent="allow", **terms):
    before = ContractInUse(Contract(name="c", schema=old), "allow")
    return unchanged_fields(
        before, ContractInUse(Contract(name="c", schema=new, **terms), on_absent)
    )


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        (OLD, [""]),
        (changed(due=TEXT), ALL),
        (record(total=NUMBER), ["/total"]),
        (changed(total=NUMBER | {"description": "Before tax."}), ALL[1:]),
        (changed(total={"type": "integer"}), ALL[1:]),
        (changed(seller=record(name=TEXT, vat=TEXT)), ["/total", "/seller/name", "/lines"]),
        (changed(lines={"type": "array", "items": record(cost=NUMBER, what=TEXT)}), ALL[:2]),
        (changed(seller=PARTY | {"description": "The buyer."}), ["/total", "/lines"]),
        ({"type": "array", "items": OLD}, []),
    ],
)
def test_a_field_is_unchanged_if_its_own_schema_is(new, expected):
    assert unchanged(new) == expected


def test_references_are_followed_even_in_a_circle():
    assert unchanged(referring(PARTY), referring(PARTY)) == [""]
    other = referring(record(name=TEXT, town=NUMBER))
    assert unchanged(other, referring(PARTY)) == ["/total", "/seller/name", "/lines"]
    tree = referring(record(name=TEXT, parts={"type": "array", "items": {"$ref": "#/$defs/Party"}}))
    assert unchanged(tree | {"title": "New"}, tree) == ALL


def test_a_field_may_be_named_like_a_keyword():
    old, new = (record(**{"$id": kind, "total": NUMBER}) for kind in (TEXT, NUMBER))
    assert unchanged(new, old) == ["/total"]


def test_options_count_only_if_they_shape_the_answer():
    assert unchanged(OLD, fields={"/total": {"review": "always"}}, instructions="Read.") == [""]
    assert unchanged(OLD, fields={"/lines/*/cost": {"verbatim": False}}) == ALL[:2]
    assert unchanged(OLD, locale="de-DE") == ["/seller"]
    assert unchanged(OLD, OLD | {"required": ["total"]}) == ["/total"]
    assert unchanged(OLD, on_absent="force") == []
