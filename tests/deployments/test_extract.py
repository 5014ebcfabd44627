"""/v1/extract, its stored records, and the review app beside it."""

import json
from types import SimpleNamespace

import httpx
import jsonschema
import pytest

from goodform import Extractor, Generator, GoodformError, InvalidAnswerError
from goodform.deployments.gateway.model_client import ModelClient
from goodform.grammar import Choice, Gbnf, JsonSchema, Regex
from goodform.records.record import ContractId, Record
from tests.deployments.conftest import ORDER
from tests.documents.readers.files import pdf, read
from tests.support.review.desks import Desk
from tests.support.schemas import NEVER_VALID, TICKET, Verdict

TEXT = "Oak Stores ordered 12 small boxes."


def extract(server, status=200, **body):
    reply = server.http.post("/v1/extract", json={"text": TEXT, **body})
    assert reply.status_code == status, reply.text
    return reply.json() if status == 200 else reply.json()["error"]


def test_a_record_is_valid_audited_and_kept(server):
    record = extract(server, contract="order@2", id="a/b 1", metadata={"desk": 3})
    jsonschema.validate(record["data"], ORDER)
    assert record["data"]["shop"] in TEXT
    assert (record["status"], record["audited"]) == ("review", True)
    assert record["contract"] == {"name": "order", "version": 2}
    assert (record["rules"], record["metadata"]) == ({"absurd": "failed"}, {"desk": 3})
    assert {"always_review", "rule_failed"} <= {*record["fields"]["/count"]["reasons"]}
    assert server.http.get("/v1/records/a%2Fb 1").json()["data"] == record["data"]
    assert server.http.get("/v1/records/no-such").status_code == 404
    assert httpx.get(f"{server.url}/v1/records/a%2Fb 1").status_code == 401


def test_a_reviewer_corrects_a_record_and_its_caller_sees_that(server):
    extract(server, contract="order@1", id="to-correct", text="A needle of a document.")
    with httpx.Client(base_url=f"{server.url}/review/", timeout=60) as client:
        assert "goodform review" in client.get("").text
        desk = Desk(client, "ada")
        desk.save(desk.next(q="needle"), ("edit", "/shop", "Needles"))
    reviewed = server.http.get("/v1/records/to-correct").json()
    assert reviewed["data"]["shop"] == "Needles"
    assert "ada" in json.dumps(reviewed["decisions"])


def test_a_canary_takes_its_share_and_an_id_keeps_its_version(server):
    def versions():
        records = (extract(server, contract="order", id=n, audit=False) for n in range(8))
        return [record["contract"]["version"] for record in records]

    assert set(first := versions()) == {1, 2}
    assert versions() == first


def test_an_uploaded_file_goes_through_the_readers(server):
    def upload(name, content):
        form = {"schema": json.dumps(TICKET), "audit": "false"}
        return server.http.post("/v1/extract", data=form, files={"file": (name, content)})

    page = "<html><script>no</script><p>Café <b>open</b></p></html>".encode("cp1252")
    record = upload("note.html", page).json()
    assert (record["text"].strip(), record["metadata"]["file"]) == ("Café open", "note.html")
    assert "several documents" in upload("rows.csv", b"text\none\ntwo\n").text
    assert upload("broken.pdf", b"%PDF-1.7 and no more").status_code == 400


def test_an_uploaded_pdf_keeps_its_pages(server):
    form = {"schema": json.dumps(TICKET), "audit": "false"}
    files = {"file": ("two.pdf", pdf("First page", "Second page"))}
    record = server.http.post("/v1/extract", data=form, files=files).json()
    assert record["pages"] == [0, record["text"].index("Second page")]


async def test_a_replica_gets_no_word_boxes_and_the_caller_keeps_them():
    sent = []

    async def remote(setup, document, context, affinity):
        sent.append(document)
        return [Record(document, ContractId("order", 1), data={})]

    handle = SimpleNamespace(
        deployment_name="model", options=lambda **_: SimpleNamespace(remote=remote)
    )
    [document] = read(pdf("First page"), "one.pdf")
    record = await ModelClient(handle, 1).extract(SimpleNamespace(key=b""), document, 10)
    assert (sent[0].text, sent[0].boxes((0, 5))) == (document.text, [])
    assert len(record.document.boxes((0, 5))) == 1


def test_without_the_mask_an_invalid_answer_is_still_no_success(server):
    error = extract(server, 422, contract="unmasked")
    assert error["code"] == "schema_constraint_failure"
    assert [attempt["step"] for attempt in error["record"]["attempts"]] == ["first", "retry"]


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ({}, 400, "`contract` or `schema`"),
        ({"contract": "order", "schema": TICKET}, 400, "not both"),
        ({"contract": "order@9"}, 404, "order@1, order@2"),
        ({"contract": "order", "text": " "}, 400, "empty"),
        ({"contract": "order", "txet": "x"}, 400, "txet"),
        ({"contract": "order", "model": "other"}, 404, "not served"),
        ({"contract": {"schema": "os:environ"}}, 400, "schema"),
        ({"schema": {"type": "object", "minProperties": "x"}}, 400, "minProperties"),
    ],
)
def test_a_bad_request_names_its_cause(server, body, status, cause):
    assert cause in extract(server, status, **body)["message"]


def test_the_extractor_gives_typed_results(server):
    with Extractor(Verdict, url=server.url, api_key=server.key, on_absent="force") as extractor:
        first, empty, last = extractor.extract_many(["Snow.", "", "Sun."])
    assert isinstance(first.data, Verdict)
    assert (first.status, last.record["text"]) == ("review", "Sun.")
    assert first.flagged["/mood"]["risk"] > 0.15
    assert (empty.status, empty.data, empty.error) == ("failed", None, "the text is empty")
    with Extractor("order@1", url=server.url, api_key=server.key) as extractor:
        jsonschema.validate(extractor.extract(TEXT).data, ORDER)
    with Extractor("order@1", url=server.url) as keyless, pytest.raises(GoodformError, match="key"):
        keyless.extract(TEXT)


def test_the_generator_takes_any_constraint(server):
    def answer(constraint):
        with Generator(constraint, url=f"{server.url}/v1", api_key=server.key) as generator:
            return generator.generate("Hello", max_tokens=200)

    assert isinstance(answer(Verdict), Verdict)
    jsonschema.validate(answer(TICKET), TICKET)
    assert answer(Choice(["tea", "coffee"])) in ("tea", "coffee")
    assert answer(Regex("[0-9]{3}")).isdecimal()
    assert answer(Gbnf('root ::= "a" | "b"')) in "ab"
    with pytest.raises(InvalidAnswerError):
        answer(JsonSchema(NEVER_VALID))
