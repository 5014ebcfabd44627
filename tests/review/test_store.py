import contextlib
import json
import subprocess
import sys

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from fastapi import FastAPI
from fastapi.testclient import TestClient

from goodform.contracts.contract import Contract
from goodform.deployments.gateway.online_store import OnlineStore
from goodform.deployments.review.access import ReviewAccess
from goodform.errors import GoodformError, InputError
from goodform.records.record_json import from_json
from goodform.review import ReviewService, statistics
from goodform.review.store.database import REVISION, VERSION_TABLE
from goodform.review.store.tables import metadata
from goodform.settings import Settings
from tests.review.conftest import Opened
from tests.review.desks import Desk, backlog
from tests.review.runs import flag, invoice, terms
from tests.support.commands import free_port


@pytest.fixture
def store(database):
    with contextlib.closing(ReviewService.open(database, sample=0)) as store:
        yield store


def test_the_migrations_give_the_tables_and_a_newer_store_is_refused(store, database):
    with store.repository.database.writing() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, metadata) == []
        assert context.get_current_revision() == REVISION
        connection.execute(sa.text(f"UPDATE {VERSION_TABLE} SET version_num = '9999'"))
    with pytest.raises(InputError, match=r"revision 9999.*upgrade goodform"):
        ReviewService.open(database)


def test_online_records_are_reviewed_and_given_back(store):
    name = "a/\0\ud800" + "x" * 9000
    failed = {"status": "failed", "data": None, "fields": {}}
    store.add_online(from_json(invoice("failed") | failed), *terms())
    store.add_online(from_json(invoice(name) | {"source": "older"}), *terms())
    newer = invoice("newer", {"/tax": flag()}) | {"id": name}
    for _ in range(2):
        store.add_online(
            from_json(newer), *terms(version=2), original=("../scan.pdf", b"%PDF-1.7\0")
        )
    assert (backlog(store), store.reviewed("nobody")) == (1, None)
    assert store.reviewed("failed").review.decisions == ()
    assert store.reviewed(name).status == "review"

    opened = Opened(store, None, {})
    ada = opened.desk()
    ada.save(record := ada.next(contract="invoice@2"), ("edit", "/tax", 3))
    result = store.reviewed(name)
    assert (result.status, result.data["tax"], result.review.changed) == ("ok", 3, ("/tax",))
    assert (result.review.decisions[0].reviewer, backlog(store)) == ("ada", 0)
    assert json.loads(opened.client.get("api/gold").text)["labelled"] == ["/tax"]
    upload = opened.client.get(f"api/records/{record['record']}/original")
    assert upload.content == b"%PDF-1.7\0"
    assert upload.headers["content-disposition"] == "inline; filename*=UTF-8''scan.pdf"


def test_metrics_by_contract_have_a_bounded_number_of_rows(store, monkeypatch):
    monkeypatch.setattr(statistics, "MOST_NAMED", 2)
    for n, name in enumerate(["a@b", "a@b", "second", "third", "fourth"]):
        store.add_online(from_json(invoice(str(n), {"/tax": flag()})), *terms(name=name))
    served = ("a@b", 1)
    assert store.by_contract() == [(served, 2, None), (("second", 1), 1, None), (("", 0), 2, None)]
    ada = Opened(store, None, {}).desk()
    ada.save(ada.next(contract="a@b@1"), ("absent", "/tax"))
    # All of the flagged fields that were seen are wrong, and they are 1 field in 11.
    assert store.by_contract({served}) == [(served, 1, pytest.approx(10 / 11)), (("", 0), 3, None)]


async def test_the_gateway_serves_the_queue_of_its_records(tmp_path):
    settings = Settings(database=str(tmp_path / "online.db"), review_sample=0)
    online = OnlineStore(settings, ReviewAccess.of(settings))
    contract = Contract.model_validate(terms()[0])
    await online.add(from_json(invoice("a", {"/tax": flag()})), contract, "allow", None)
    (gateway := FastAPI()).mount("/review", online)
    client = TestClient(gateway, "http://localhost/review/", client=("127.0.0.1", 1))
    assert client.get("http://localhost/review").url.path == "/review/"
    assert client.get("static/main.js").is_success
    assert [each.backlog for each in online.measures({("invoice", 1)})] == [1]
    assert Desk(client, "ada").clear() == ["a"]
    assert (await online.reviewed("a")).review.confirmed == ("/tax",)
    assert [(each.backlog, each.accuracy) for each in online.measures({("invoice", 1)})] == [(0, 1)]


def test_a_run_and_an_endpoint_share_a_database_and_nothing_else(store, database, queue_of):
    queue_of([invoice("a", {"/tax": flag()})], database)
    online = Opened(store, None, {}).desk()
    assert (backlog(store), store.reviewed("a"), online.next()) == (0, None, None)
    assert online.post("records/1/lease", 404)["code"] == "not_found"


# Forked once the imports are done, so that all meet the empty database together.
_TOGETHER = """
import multiprocessing, sys
import alembic.command
from goodform.records.record_json import from_json
from goodform.review import ReviewService
from tests.review.runs import flag, invoice, terms

def add(n):
    store = ReviewService.open(sys.argv[1])
    for m in range(5):
        store.add_online(from_json(invoice(f"{n}-{m}", {"/tax": flag()})), *terms())

with multiprocessing.get_context("fork").Pool(4) as pool:
    pool.map(add, range(4), 1)
"""


def test_several_processes_open_a_new_store_at_once(database, request):
    command = [sys.executable, "-c", _TOGETHER, database]
    subprocess.run(command, check=True, cwd=request.config.rootpath)
    with contextlib.closing(ReviewService.open(database)) as store:
        assert backlog(store) == 20


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("mysql://me:hush@127.0.0.1/db", "not mysql://"),
        ("s3://bucket/store.db", "not s3://"),
        ("postgresql://me:hush@127.0.0.1:port/db", "can't be read"),
        ("postgresql://me:a@hush@127.0.0.1/db", "as %40"),
        ("host=127.0.0.1 password=hush", "as a URL"),
        ("postgresql://me:hush@127.0.0.1:{port}/db?sslpassword=hush", "refused"),
        ("sqlite://", "needs the path"),
        ("{folder}/notes.txt", "not a database"),
        ("{folder}/notes.txt/store.db", "can't make"),
    ],
)
def test_a_bad_database_is_named_without_its_password(url, words, tmp_path):
    (tmp_path / "notes.txt").write_text("some notes\n" * 100)
    with pytest.raises(GoodformError, match=words) as refusal:
        ReviewService.open(url.format(port=free_port(), folder=tmp_path))
    assert "hush" not in str(refusal.value)
