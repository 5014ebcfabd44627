"""Extraction and the audit, with the model on another server."""

import json

import jsonschema
import pytest

from goodform.contracts.contract import Contract
from goodform.documents.document import Document
from goodform.extraction.extractor import DocumentExtractor
from goodform.records.record import TokenUse
from tests.support.endpoint import document_in, error, labelled_values
from tests.support.schemas import record as object_of

ORDER = object_of(shop={"type": "string"}, count={"type": "integer", "maximum": 99})
TEXT = "shop: Rye Stores\ncount: 12"
OPENAIS_REFUSAL = "Invalid schema for response_format: In context=(), 'required' is missing"
RIGHT = {"shop": "Rye Stores", "count": 12}


async def extract(endpoint, text=TEXT, schema=ORDER, **settings):
    model = await endpoint.model()
    extractor = DocumentExtractor(
        model, Contract(name="c", schema=schema), endpoint.settings(**settings)
    )
    return await extractor.extract(Document("1", "1", text))


def format_of(body):
    wanted = body.get("response_format", {})
    return wanted.get("json_schema", {}).get("strict", wanted.get("type"))


@pytest.mark.parametrize(
    ("offers", "formats", "has_probabilities"),
    [
        (("json_schema", "logprobs"), [True, None], True),
        (("json_object", "logprobs"), ["json_object", None], True),
        (("json_schema",), [True, None], False),
        (("logprobs",), [None], True),
        ((), [None], False),
    ],
)
async def test_a_plain_document_is_ok_on_any_server(endpoint, offers, formats, has_probabilities):
    endpoint.offers = offers
    record = await extract(endpoint)
    assert (record.status, record.data) == ("ok", RIGHT)
    assert list(map(format_of, endpoint.with_documents)) == formats
    assert (record.fields["/count"].probability is not None) == has_probabilities
    assert record.tokens == TokenUse(*endpoint.usage)


async def test_probabilities_come_only_from_the_request_without_a_schema(endpoint):
    endpoint.probability = 0.3
    endpoint.answer = lambda body: RIGHT if "response_format" in body else RIGHT | {"shop": None}
    fields = (await extract(endpoint)).fields
    assert fields["/count"].probability < 0.3
    assert (fields["/shop"].probability, fields["/shop"].flagged) == (None, True)
    assert "disagrees" in fields["/shop"].reasons


async def test_a_server_that_breaks_the_schema_never_gives_an_invalid_success(endpoint):
    endpoint.answer = lambda _: RIGHT | {"count": 500}
    record = await extract(endpoint, on_absent="force")
    assert record.status != "ok"
    assert [attempt.step for attempt in record.attempts][:3] == ["first", "retry", "retry"]
    if record.status == "review":
        jsonschema.validate(record.data, ORDER)


async def test_an_invalid_answer_is_corrected_by_a_retry(endpoint):
    endpoint.answer = lambda body: RIGHT if "not valid" in body["messages"][-1]["content"] else "{"
    assert (await extract(endpoint, audit=False)).data == RIGHT


async def test_a_schema_that_the_server_refuses_is_sent_in_looser_forms_once(endpoint):
    model = await endpoint.model()
    endpoint.fault = lambda body: isinstance(format_of(body), bool) and error(400, OPENAIS_REFUSAL)
    extractor = DocumentExtractor(
        model, Contract(name="c", schema=ORDER), endpoint.settings(audit=False)
    )
    for text in (TEXT, f"{TEXT}\n"):
        assert (await extractor.extract(Document("1", "1", text))).data == RIGHT
    assert list(map(format_of, endpoint.with_documents)) == [
        True,
        False,
        "json_object",
        "json_object",
    ]


async def test_one_documents_refusal_does_not_loosen_the_schema_for_others(endpoint):
    model = await endpoint.model()
    endpoint.fault = lambda body: "odd" in document_in(body) and format_of(body) and error(400)
    extractor = DocumentExtractor(
        model, Contract(name="c", schema=ORDER), endpoint.settings(audit=False)
    )
    for text in (f"{TEXT}\nodd", TEXT):
        assert (await extractor.extract(Document("1", "1", text))).data == RIGHT
    assert format_of(endpoint.with_documents[-1]) is True


@pytest.mark.parametrize(
    ("refusal", "filler"),
    [
        (error(400, "This model's maximum context length is 2048 tokens"), "so it goes on\n"),
        (error(429, "Request too large for it on tokens per min (TPM)"), "so it goes on\n"),
        (None, "so it goes on\n"),
        (None, "以下余白です\n"),
    ],
    ids=["refusing", "over the rate", "cutting", "cutting a text without spaces"],
)
async def test_a_document_over_an_unstated_context_is_read_in_pieces(endpoint, refusal, filler):
    def small_context(body):
        if len(document_in(body).encode()) < 5000:
            return None
        if refusal:
            return refusal
        status, headers, reply = endpoint.reply(body | {"messages": body["messages"][:-1]})
        return status, headers, reply | {"usage": {"prompt_tokens": 1024}}

    endpoint.fault = small_context
    record = await extract(endpoint, "shop: Rye Stores\n" + filler * 900 + "count: 12")
    assert (record.data, len(record.chunks) > 2) == (RIGHT, True)


@pytest.mark.parametrize(
    "wrapping", ['<think>Is it {"count": 1}?</think>\n\n%s', "Here it is:\n```json\n%s\n```"]
)
async def test_reasoning_and_fences_are_passed_over(endpoint, wrapping):
    endpoint.answer = lambda body: wrapping % json.dumps(labelled_values(body))
    record = await extract(endpoint)
    assert (record.status, record.data) == ("ok", RIGHT)
    assert record.fields["/count"].probability == pytest.approx(0.99**3, abs=0.01)


async def test_a_declined_document_fails_with_the_reason(endpoint):
    declined = {"choices": [{"message": {"content": None, "refusal": "No."}}]}
    endpoint.fault = lambda body: document_in(body) and (200, {}, declined)
    failure = (await extract(endpoint)).error
    assert (failure.code, "declined" in failure.message) == ("endpoint_rejected", True)


async def test_a_thorough_audit_asks_for_each_field(endpoint):
    record = await extract(endpoint, thorough=True)
    assert [audit.independent.value for audit in record.fields.values()] == list(RIGHT.values())


async def test_the_tool_method_sends_a_tool(endpoint):
    endpoint.answer = lambda _: RIGHT
    assert (await extract(endpoint, method="tool")).data == RIGHT
    assert endpoint.with_documents[0]["tool_choice"]["function"] == {"name": "record"}
