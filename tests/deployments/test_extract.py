"""/v1/extract, its stored records, and the review app beside it."""

import asyncio
import io
import json
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import httpx
import jsonschema
import pytest

from goodform import Extractor, Generator, GoodformError, InvalidAnswerError
from goodform.deployments.gateway.admission import Admission
from goodform.deployments.gateway.deadline import Deadline
from goodform.deployments.gateway.model_client import ModelClient
from goodform.documents.readers.page_images import render_page
from goodform.errors import HttpError, UsageError
from goodform.grammar import Choice, Gbnf, JsonSchema, Regex
from goodform.records.record import ContractId, Record
from tests.deployments.conftest import ORDER
from tests.deployments.test_uploads import tiff
from tests.documents.readers.files import pdf, read
from tests.support.receipts import RECEIPT_PDF, TOTAL, assert_is_on_the_total, scanned_receipt
from tests.support.review.desks import Desk
from tests.support.schemas import NEVER_VALID, TICKET, Verdict
from tests.support.schemas import record as object_of

TEXT = "Oak Stores ordered 12 small boxes."
# Even a model with random weights must give the receipt's total.
RECEIPT = object_of(total={"type": "string", "pattern": f"^{TOTAL.replace('.', '[.]')}$"})


def extract(server, status=200, **body):
    reply = server.http.post("/v1/extract", json={"text": TEXT, **body})
    assert reply.status_code == status, reply.text
    return reply.json() if status == 200 else reply.json()["error"]


def send_file(server, name, content, status=200, **fields):
    form = {"schema": json.dumps(RECEIPT), "on_absent": "force", **fields}
    reply = server.http.post("/v1/extract", data=form, files={"file": (name, content)})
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


def test_an_uploaded_scan_has_boxes_and_its_page_can_be_had_again(server):
    record = send_file(server, "photo.jpg", scanned_receipt("JPEG", 90), id="the-photo")
    [found] = record["fields"]["/total"]["boxes"]
    assert (record["ocr_pages"], found["page"]) == ([1], 1)
    stored = server.http.get("/v1/records/the-photo").json()
    assert stored["fields"] == record["fields"]
    assert "_word_boxes" not in record | stored
    with httpx.Client(base_url=f"{server.url}/review/", timeout=60) as client:
        [listed] = Desk(client, "ada").get("records", q="the-photo")["records"]
        page = client.get(f"api/records/{listed['record']}/pages/1")
    assert_is_on_the_total(found["box"], page.content)


def test_a_request_says_how_its_file_is_read(server):
    assert send_file(server, "a.png", scanned_receipt(), 400, ocr="never")["code"] == "scanned"
    assert send_file(server, "a.pdf", RECEIPT_PDF, ocr="always")["ocr_pages"] == [1, 2]
    assert send_file(server, "a.txt", "Чай".encode("cp1251"), encoding="cp1251")["text"] == "Чай"
    table = b"item,price\nTea,186.50\n"
    refused = send_file(server, "bill.csv", table, 400)
    assert (refused["code"], refused["param"]) == ("missing_column", "file")
    assert ("`whole_files`" in refused["message"], "--" in refused["message"]) == (True, False)
    assert "Tea" in send_file(server, "bill.csv", table, whole_files="true")["text"]
    assert send_file(server, "a.pdf", RECEIPT_PDF, 400, vision="true")["code"] == "model_cannot_see"
    for name in ("ocr", "encoding", "vision", "whole_files"):
        assert send_file(server, "a.txt", b"Tea", 400, **{name: "zip"})["param"] == name


def test_reading_counts_towards_the_deadline_and_holds_up_nothing(server):
    with ThreadPoolExecutor(6) as threads:
        content, started = tiff(100), time.monotonic()
        sent = [
            threads.submit(send_file, server, "long.tiff", content, 504, timeout_seconds="0.5")
            for _ in range(6)
        ]
        assert server.health() == 200
        assert {each.result()["message"] for each in sent} == {"the file was not read within 0.5 s"}
    assert time.monotonic() - started < 15
    assert send_file(server, "a.txt", b"Tea")["text"] == "Tea"


async def test_the_model_gets_only_what_reading_left_of_the_deadline():
    handle = SimpleNamespace(
        deployment_name="model",
        options=lambda **_: SimpleNamespace(remote=lambda *_, **__: asyncio.Future()),
    )
    [document] = read("Tea", "a.txt")
    deadline = Deadline(600, began=asyncio.get_running_loop().time() - 599.9)
    with pytest.raises(HttpError, match="within 600 s"):
        await ModelClient(handle, Admission(1, 1)).extract(
            SimpleNamespace(key=b""), document, deadline
        )


async def test_a_replica_gets_no_word_boxes_and_the_caller_keeps_them():
    sent = []

    async def remote(setup, document, context, route):
        sent.append(document)
        return [Record(document, ContractId("order", 1), data={})]

    handle = SimpleNamespace(
        deployment_name="model", options=lambda **_: SimpleNamespace(remote=remote)
    )
    [document] = read(pdf("First page"), "one.pdf")
    record = await ModelClient(handle, Admission(1, 1)).extract(
        SimpleNamespace(key=b""), document, Deadline(10)
    )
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


def test_the_extractor_takes_paths_and_open_files(server, tmp_path):
    files = {
        'März "1".pdf': RECEIPT_PDF,
        "scan.png": scanned_receipt(),
        "broken.pdf": b"%PDF-1.7 and no more",
        "rows.csv": b"text\none\ntwo\n",
        "bill.csv": b"item,price\nTea,186.50\n",
        "huge.txt": bytes(40 << 20),
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    paths = [tmp_path / name for name in (*files, "gone.pdf", ".")]
    options = {"url": server.url, "api_key": server.key, "on_absent": "force"}
    with Extractor(RECEIPT, **options) as extractor:
        text, printed, scanned, *failed = extractor.extract_many([str(paths[0]), *paths])
        assert (text.record["text"], "boxes" in text.fields["/total"]) == (str(paths[0]), False)
        for result, path in zip((printed, scanned), paths, strict=False):
            [found] = result.fields["/total"]["boxes"]
            assert_is_on_the_total(found["box"], render_page(path.read_bytes(), found["page"]))
        causes = "damaged", "several", "whole_files", "over 16 MiB", "No such file", "directory"
        for result, cause in zip(failed, causes, strict=True):
            assert (result.status, result.data, cause in result.error) == ("failed", None, True)

        with paths[1].open("rb") as file:
            opened = extractor.extract(file, id="7", metadata={"desk": "ü"})
            assert not file.closed
        assert (opened.record["id"], opened.data) == ("7", {"total": TOTAL})
        assert opened.record["metadata"] == {"file": "scan.png", "desk": "ü"}
        assert extractor.extract(io.BytesIO(RECEIPT_PDF)).fields == printed.fields
        with pytest.raises(UsageError, match="binary mode"):
            extractor.extract(io.StringIO("Tea"))
        with pytest.raises(UsageError, match="for one, use extract"):
            extractor.extract_many(paths[0])
    with Extractor(RECEIPT, ocr="never", whole_files=True, **options) as extractor:
        scanned, bill = extractor.extract_many([paths[1], paths[4]])
    assert ("needs OCR" in scanned.error, bill.data) == (True, {"total": TOTAL})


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
