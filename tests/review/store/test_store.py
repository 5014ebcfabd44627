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
from tests.support.commands import free_port
from tests.support.review.desks import Desk, backlog
from tests.support.review.fixtures import OpenQueue
from tests.support.review.runs import contract_and_schema, flag, invoice


@pytest.fixture
def service(database):
    with contextlib.closing(ReviewService.open(database, sample=0)) as service:
        yield service


def test_the_migrations_give_the_tables_and_a_newer_store_is_refused(service, database):
    with service.repository.database.writing() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, metadata) == []
        assert context.get_current_revision() == REVISION
        connection.execute(sa.text(f"UPDATE {VERSION_TABLE} SET version_num = '9999'"))
    with pytest.raises(InputError, match=r"revision 9999.*upgrade goodform"):
        ReviewService.open(database)


def test_online_records_are_reviewed_and_given_back(service):
    name = "a/\0\ud800" + "x" * 9000
    failed = {"status": "failed", "data": None, "fields": {}}
    service.add_online(from_json(invoice("failed") | failed), *contract_and_schema())
    service.add_online(from_json(invoice(name) | {"source": "older"}), *contract_and_schema())
    newer = invoice("newer", {"/tax": flag()}) | {"id": name}
    for _ in range(2):
        service.add_online(
            from_json(newer),
            *contract_and_schema(version=2),
            original=("../scan.pdf", b"%PDF-1.7\0"),
        )
    assert (backlog(service), service.reviewed("nobody")) == (1, None)
    assert service.reviewed("failed").review.decisions == ()
    assert service.reviewed(name).status == "review"

    opened = OpenQueue(service, None, {})
    ada = opened.reviewer()
    ada.save(record := ada.next(contract="invoice@2"), ("edit", "/tax", 3))
    result = service.reviewed(name)
    assert (result.status, result.data["tax"], result.review.changed) == ("ok", 3, ("/tax",))
    assert (result.review.decisions[0].reviewer, backlog(service)) == ("ada", 0)
    assert json.loads(opened.client.get("api/gold").text)["labelled"] == ["/tax"]
    upload = opened.client.get(f"api/records/{record['record']}/original")
    assert upload.content == b"%PDF-1.7\0"
    assert upload.headers["content-disposition"] == "inline; filename*=UTF-8''scan.pdf"


def test_metrics_by_contract_have_a_bounded_number_of_rows(service, monkeypatch):
    monkeypatch.setattr(statistics, "MOST_NAMED", 2)
    for n, name in enumerate(["a@b", "a@b", "second", "third", "fourth"]):
        service.add_online(
            from_json(invoice(str(n), {"/tax": flag()})), *contract_and_schema(name=name)
        )
    served = ("a@b", 1)
    assert service.by_contract() == [
        (served, 2, None),
        (("second", 1), 1, None),
        (("", 0), 2, None),
    ]
    ada = OpenQueue(service, None, {}).reviewer()
    ada.save(ada.next(contract="a@b@1"), ("absent", "/tax"))
    # All of the flagged fields that were seen are wrong, and they are 1 field in 11.
    assert service.by_contract({served}) == [
        (served, 1, pytest.approx(10 / 11)),
        (("", 0), 3, None),
    ]


async def test_the_gateway_serves_the_queue_of_its_records(tmp_path):
    settings = Settings(database=str(tmp_path / "online.db"), review_sample=0)
    online = OnlineStore(settings, ReviewAccess.of(settings))
    contract = Contract.model_validate(contract_and_schema()[0])
    await online.add(from_json(invoice("a", {"/tax": flag()})), contract, "allow", None)
    (gateway := FastAPI()).mount("/review", online)
    client = TestClient(gateway, "http://localhost/review/", client=("127.0.0.1", 1))
    assert client.get("http://localhost/review").url.path == "/review/"
    assert client.get("static/main.js").is_success
    assert [each.backlog for each in online.measures({("invoice", 1)})] == [1]
    assert Desk(client, "ada").clear() == ["a"]
    assert (await online.reviewed("a")).review.confirmed == ("/tax",)
    assert [(each.backlog, each.accuracy) for each in online.measures({("invoice", 1)})] == [(0, 1)]


def test_a_run_and_an_endpoint_share_a_database_and_nothing_else(service, database, queue_of):
    queue_of([invoice("a", {"/tax": flag()})], database)
    online = OpenQueue(service, None, {}).reviewer()
    assert (backlog(service), service.reviewed("a"), online.next()) == (0, None, None)
    assert online.post("records/1/lease", 404)["code"] == "not_found"


# Forked once the imports are done, so that all meet the empty database together.
_TOGETHER = """
import multiprocessing, sys
import alembic.command
from goodform.records.record_json import from_json
from goodform.review import ReviewService
from tests.support.review.runs import contract_and_schema, flag, invoice

def add(n):
    service = ReviewService.open(sys.argv[1])
    for m in range(5):
        service.add_online(from_json(invoice(f"{n}-{m}", {"/tax": flag()})), *contract_and_schema())

with multiprocessing.get_context("fork").Pool(4) as pool:
    pool.map(add, range(4), 1)
"""


def test_several_processes_open_a_new_store_at_once(database, request):
    command = [sys.executable, "-c", _TOGETHER, database]
    subprocess.run(command, check=True, cwd=request.config.rootpath)
    with contextlib.closing(ReviewService.open(database)) as service:
        assert backlog(service) == 20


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
