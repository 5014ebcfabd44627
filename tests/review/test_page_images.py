"""A record's pages, drawn again from wherever its file is, with the boxes that must fit them."""

import contextlib
import gzip
from dataclasses import asdict

import pytest
from fastapi.testclient import TestClient

from goodform.deployments.review.app import ReviewAccess, review_app
from goodform.pipelines.runs.plan import PlannedFile
from goodform.records.record_json import to_json, to_public_json
from goodform.records.run_folder import RunFolder
from goodform.review import ReviewService
from goodform.settings import Settings
from goodform.storage import storage_path
from tests.documents.readers.files import pdf
from tests.documents.readers.workbooks import zipped
from tests.support.receipts import (
    RECEIPT_PDF,
    assert_is_on_the_total,
    mailed,
    scanned_receipt,
)
from tests.support.review.desks import Desk, exported, field
from tests.support.review.files import paged_record
from tests.support.review.runs import contract_and_schema, flag, invoice

OTHER = pdf("Another file")
FILES = {
    "receipt.pdf": lambda: RECEIPT_PDF,
    "receipt.pdf.gz": lambda: gzip.compress(RECEIPT_PDF),
    "askew.jpg": lambda: scanned_receipt("JPEG", 3),
    "sideways.png": lambda: scanned_receipt("PNG", 90),
    "mail.eml": lambda: mailed({"a.pdf": OTHER, "März #2: scan.png": scanned_receipt()}),
    "nested.zip": lambda: zipped({"a.pdf": OTHER, "in/a.eml": mailed({"a.pdf": RECEIPT_PDF})}),
}


def assert_total_is_boxed(client):
    record = Desk(client, "ada").get("records/1")["record"]
    [found] = field(record, "/total")["boxes"]
    assert found["page"] == record["page_count"]
    reply = client.get(f"api/records/1/pages/{found['page']}")
    assert (reply.status_code, reply.headers["content-type"]) == (200, "image/png")
    assert_is_on_the_total(found["box"], reply.content)


def refusal(client, page=1, record=1):
    reply = client.get(f"api/records/{record}/pages/{page}")
    return reply.status_code, *reply.json()["error"].values()


@pytest.mark.parametrize("name", FILES)
def test_a_local_files_page_fits_its_boxes(queue_of_file, tmp_path, name):
    path = storage_path(str(tmp_path / name))
    assert_total_is_boxed(queue_of_file(path, f"in/{name}", FILES[name]()).client)


@pytest.mark.parametrize("name", ["receipt.pdf", "nested.zip"])
def test_a_page_comes_from_s3_until_its_file_changes_or_goes(queue_of_file, s3, name):
    path = storage_path(f"s3://{s3.new_bucket()}/in/{name}")
    client = queue_of_file(path, str(path), FILES[name]()).client
    assert_total_is_boxed(client)
    path.write(OTHER)
    assert refusal(client) == (409, "stale", f"{path} has changed since it was read")
    path.delete()
    assert refusal(client) == (404, "not_found", f"{path} is no longer at {path}")


@pytest.mark.parametrize("name", ["receipt.pdf", "one.zip", "no name"])
def test_an_uploads_page_comes_from_the_store(database, name):
    content = zipped({"a.pdf": RECEIPT_PDF}) if name == "one.zip" else RECEIPT_PDF
    with contextlib.closing(ReviewService.open(database)) as service:
        service.add_online(paged_record(content, name), *contract_and_schema(), (name, content))
        app = review_app(service, ReviewAccess.of(Settings()))
        assert_total_is_boxed(TestClient(app, "http://localhost", client=("127.0.0.1", 1)))


def test_a_page_that_cannot_be_had_says_why(queue_of, tmp_path):
    paged = to_json(paged_record(RECEIPT_PDF, "a.pdf"))
    queue = queue_of([paged, invoice("text", {"/tax": flag()})])
    client = queue.client
    for page in (0, 3, -1, 10**30):
        words = f"there is no page {page}: a.pdf has 2 pages"
        assert refusal(client, page) == (404, "not_found", words)
    assert refusal(client, "last")[:2] == (400, "bad_request")
    assert refusal(client, record=2) == (404, "not_found", "in.jsonl:text has no pages")
    assert refusal(client, record=3)[:2] == (404, "not_found")
    assert refusal(client) == (404, "not_found", "the file of a.pdf is not known")
    view = queue.reviewer().get("records/2")["record"]
    assert (view["page_count"], "boxes" in field(view, "/total")) == (0, False)

    (path := storage_path(str(tmp_path / "a.pdf"))).write(b"%PDF-1.7 and no more")
    planned = asdict(PlannedFile("a.pdf", str(path), path.entry().stamp, "", 1))
    RunFolder(storage_path(queue.run)).write_json("plan/0000000.json", {"files": [planned]})
    assert refusal(client)[:2] == (422, "unreadable_file")


def test_a_page_is_guarded_as_the_original_is(queue_of_file, tmp_path):
    path = storage_path(str(tmp_path / "a.pdf"))
    team = {"reviewers": {"ada": "token-of-ada"}}
    client = queue_of_file(path, "a.pdf", RECEIPT_PDF, settings=team).client
    assert refusal(client)[:2] == (401, "sign_in_required")
    reply = client.get("api/records/1/pages/1", headers={"Authorization": "Bearer token-of-ada"})
    assert reply.headers["cache-control"] == "no-store"
    assert reply.headers["x-content-type-options"] == "nosniff"
    assert reply.headers["cross-origin-resource-policy"] == "same-origin"


def test_a_kept_value_keeps_its_boxes_and_a_changed_one_loses_them(database):
    record = paged_record(RECEIPT_PDF, "a.pdf")
    with contextlib.closing(ReviewService.open(database)) as service:
        service.add_online(record, *contract_and_schema())
        app = review_app(service, ReviewAccess.of(Settings()))
        ada = Desk(TestClient(app, "http://localhost", client=("127.0.0.1", 1)), "ada")

        def boxes():
            return to_public_json(service.reviewed("a.pdf"))["fields"]["/total"]["boxes"]

        ada.save(view := ada.next(), ("keep", "/total"))
        assert boxes() == to_json(record)["fields"]["/total"]["boxes"] != []
        changed = ada.save(view, ("edit", "/total", 5))
        assert boxes() == []
        ada.post("undo", save=changed["save"])
        assert boxes() == field(view, "/total")["boxes"] != []


def test_an_export_holds_none_of_the_stored_words(queue_of, tmp_path):
    stored = to_json(paged_record(RECEIPT_PDF, "a.pdf"))
    queue = queue_of([stored])
    ada = queue.reviewer()
    ada.save(ada.next(), ("keep", "/total"))
    row = exported(queue.run, tmp_path)["a.pdf"]
    assert row["total"] == 186.5
    assert stored["_word_boxes"][1]["words"] not in str(row)
