import pytest

from goodform.contracts.contract import Contract
from goodform.extraction.field_kinds import FieldKinds, Kind
from goodform.schema.document import SchemaDocument
from goodform.schema.walker import SchemaNode
from tests.support.schemas import record


def kind_of(name, type_name, description="", on_absent="allow", **terms):
    schema = record(**{name: {"type": type_name}})
    node = SchemaNode.root(SchemaDocument(schema)).member(name)
    return FieldKinds(Contract(name="c", schema=schema, **terms), on_absent).of(node, description)


@pytest.mark.parametrize(
    ("name", "type_name", "description", "kind"),
    [
        ("owner", "string", "", Kind.TEXT),
        ("policyNumber", "string", "The number of this policy.", Kind.TEXT),
        ("street", "string", "Such as 12 High Street.", Kind.TEXT),
        ("notice", "string", "Such as 30 days or 2 months.", Kind.MEASURE),
        ("due", "string", "As YYYY-MM-DD.", Kind.DATE),
        ("fee", "number", "", Kind.NUMBER),
        ("summary", "string", "", None),
        ("overallSentiment", "string", "", None),
        ("gist", "string", "What it says, in one sentence.", None),
        ("currency", "string", "The ISO 4217 code.", None),
        ("guests", "integer", "How many people are named.", None),
        ("guests", "integer", "The number of guests, as printed.", Kind.NUMBER),
        ("paid", "boolean", "", None),
    ],
)
def test_the_wording_tells_copied_fields_from_composed_ones(name, type_name, description, kind):
    assert kind_of(name, type_name, description) is kind


def test_examples_outrank_the_wording_and_an_option_outranks_both():
    spelt = [{"text": "Summary: all well", "data": {"summary": "all well"}}]
    assert kind_of("summary", "string", examples=spelt) is Kind.TEXT
    assert (
        kind_of("summary", "string", examples=spelt, fields={"/summary": {"verbatim": False}})
        is None
    )
    assert (
        kind_of("land", "string", examples=[{"text": "Oslo", "data": {"land": "Norway"}}]) is None
    )


def test_a_forced_field_is_not_copied_since_the_document_may_have_no_value():
    assert kind_of("fee", "number", on_absent="force") is None
