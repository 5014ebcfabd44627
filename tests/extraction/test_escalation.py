"""A second model reads the flagged fields."""

import jsonschema
import pytest

from goodform.contracts.contract import Contract
from goodform.documents.document import Document
from goodform.extraction.escalation import Escalator, marked_for_escalation
from goodform.extraction.extractor import DocumentExtractor
from goodform.pipelines.jobs.recalibration import audit_again
from goodform.records import record_json
from goodform.review.offers import offers_for
from goodform.review.policy import ReviewPolicy
from goodform.review.reviewed_record import ReviewedRecord
from goodform.settings import Settings
from tests.support import endpoint as endpoints
from tests.support.endpoint import document_in, error
from tests.support.schemas import record as object_of

TEXT = "shop: Rye Stores\ncount: 12\nshelf 40\ngoods: tea, jam, oats"
WORDS = {"type": "string"}
ORDER = object_of(shop=WORDS, count={"type": "integer"})
RIGHT = {"shop": "Rye Stores", "count": 12}


@pytest.fixture
def second():
    with endpoints.running() as server:
        yield server


@pytest.fixture
def cascade(endpoint, second):
    """The first model gives `masked`, and without the schema `free`, which flags what differs."""

    async def cascade(masked, free, schema=ORDER, **terms):
        endpoint.answer = lambda body: masked if "response_format" in body else masked | free
        contract = Contract(name="c", schema=schema, **terms)
        extractor = DocumentExtractor(await endpoint.model(), contract, Settings())
        first = await extractor.extract(Document("1", "1", TEXT))
        escalator = Escalator(await second.model(), contract, Settings())
        final = await escalator.escalate(marked_for_escalation(first, "large"))
        jsonschema.validate(final.data, contract.run_schema("allow"))
        assert record_json.from_json(record_json.to_json(final)).fields == final.fields
        assert audit_again(escalator._reader.auditor, final).fields == final.fields
        return first, final

    return cascade


async def test_only_flagged_fields_are_read_and_agreement_lowers_the_risk(cascade, second):
    first, final = await cascade(RIGHT, {"count": 40})
    assert (first.flagged, final.flagged, final.data) == (["/count"], [], RIGHT)
    assert final.fields["/count"].risk < first.fields["/count"].risk
    assert final.fields["/count"].model == "large"
    assert final.fields["/shop"] == first.fields["/shop"]
    assert all("shop" not in body["messages"][0]["content"] for body in second.with_documents)
    assert final.tokens.input == first.tokens.input + second.usage[0]


async def test_the_likelier_value_stands_and_the_other_is_an_alternative(cascade):
    _, final = await cascade(RIGHT | {"count": 40}, {"count": None})
    audit = final.fields["/count"]
    assert (final.data, audit.flagged, audit.reasons[0]) == (RIGHT, True, "models_disagree")
    [other] = audit.alternatives
    assert (other.value, TEXT[slice(*other.span)], TEXT[slice(*audit.span)]) == (40, "40", "12")


async def test_a_second_models_invention_does_not_stand_and_a_reviewer_sees_it(cascade, second):
    second.answer = lambda _: {"count": 77}
    _, final = await cascade(RIGHT, {"count": 40})
    audit = final.fields["/count"]
    assert (final.data, audit.flagged, audit.alternatives) == (RIGHT, True, ())
    contract = Contract(name="c", schema=ORDER)
    reviewed = ReviewedRecord(
        final, ReviewPolicy(contract.model_dump(mode="json"), contract.run_schema("allow"))
    )
    assert offers_for(reviewed, "/count")[0].value == 77


async def test_agreement_does_not_clear_a_value_that_the_document_lacks(cascade, second):
    second.answer = lambda _: {"count": 77}
    _, final = await cascade(RIGHT | {"count": 77}, {})
    assert final.flagged == ["/count"]
    assert "not_in_text" in final.fields["/count"].reasons


async def test_a_change_is_checked_by_the_rules_again(cascade):
    rules = [{"name": "few", "check": "count < 20"}]
    first, final = await cascade(RIGHT | {"count": 40}, {}, rules=rules)
    assert (first.rules, final.rules, final.data) == ({"few": "failed"}, {"few": "passed"}, RIGHT)


async def test_a_value_that_would_break_the_schema_beside_the_others_does_not_stand(
    cascade, second
):
    only_twelve_here = {
        "not": {"properties": {"shop": {"const": "Rye Stores"}, "count": {"const": 12}}}
    }
    second.answer = lambda _: {"shop": "Rye", "count": 12}
    _, final = await cascade(RIGHT | {"count": 40}, {"count": None}, ORDER | only_twelve_here)
    assert final.data == RIGHT | {"count": 40}
    assert final.fields["/count"].second_answer.value == 12


async def test_lists_of_different_lengths_are_weighed_whole(cascade, second):
    schema = object_of(shop=WORDS, goods={"type": "array", "items": WORDS})
    goods = ["tea", "jam", "oats"]
    second.answer = lambda _: {"goods": goods}
    _, final = await cascade({"shop": "Rye Stores", "goods": ["tea"]}, {"goods": []}, schema)
    assert final.data["goods"] == goods
    assert final.flagged == ["/goods"]
    assert final.fields["/goods"].first_answer.value == ["tea"]
    assert final.fields["/goods/2"].model == "large"


async def test_one_doubtful_item_leaves_the_others_as_they_were(cascade, second):
    schema = object_of(goods={"type": "array", "items": WORDS})
    second.answer = lambda _: {"goods": ["jam", "jam", "oats"]}
    _, final = await cascade({"goods": ["tea", "jam", "nuts"]}, {}, schema)
    assert final.data == {"goods": ["tea", "jam", "oats"]}


async def test_a_null_object_is_opened_by_the_second_model(cascade, second):
    schema = object_of(order=ORDER)
    second.answer = lambda _: {"order": RIGHT}
    _, final = await cascade({"order": None}, {"order": RIGHT}, schema)
    assert (final.data, final.flagged) == ({"order": RIGHT}, ["/order/shop", "/order/count"])


async def test_if_the_second_model_fails_the_first_record_stands(cascade, second):
    second.fault = lambda body: document_in(body) and error(400, "no")
    first, final = await cascade(RIGHT, {"count": 40})
    assert (final.data, final.fields) == (first.data, first.fields)
    assert (final.escalation.state, final.escalation.error[-6:]) == ("failed", "400 no")


async def test_real_weights_read_a_babblers_fields_in_stages(engine, trained_engine):
    schema = object_of(arrival={"type": "string", "format": "date"}, berth_fee={"type": "number"})
    contract, settings = Contract(name="c", schema=schema), Settings()
    document = Document(
        "1", "1", "Notice 7 of 3 May 2024\nArrival: 23 May 2024\nBerth fee: 1,250.50"
    )
    first = await DocumentExtractor(engine, contract, settings).extract(document)
    final = await Escalator(trained_engine, contract, settings).escalate(
        marked_for_escalation(first, "real")
    )
    assert final.data == {"arrival": "2024-05-23", "berth_fee": 1250.5}
    assert [audit.model for audit in final.fields.values()] == ["real", "real"]


async def test_lists_of_one_length_and_other_items_do_not_agree(cascade, second):
    schema = object_of(goods={"type": "array", "items": WORDS})
    second.answer = lambda _: {"goods": ["oats", "jam"]}
    first, final = await cascade(
        {"goods": ["tea", "jam"]}, {"goods": ["tea", "jam", "oats"]}, schema
    )
    assert (first.flagged, final.flagged, final.data) == (["/goods"], ["/goods"], first.data)
    assert "models_disagree" in final.fields["/goods"].reasons


async def test_a_null_that_replaces_an_invalid_answer_is_no_agreement(cascade, second):
    second.answer = lambda _: {"count": "many"}
    first, final = await cascade(RIGHT | {"count": None}, {"count": 12}, ladder={"then": "review"})
    assert final.flagged == ["/count"]
    assert final.fields["/count"].risk == first.fields["/count"].risk
