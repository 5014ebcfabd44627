"""Forgetting in an endpoint's review store."""

import contextlib
import time

import pytest
import sqlalchemy as sa

from goodform.errors import StorageError
from goodform.records.record_json import from_json
from goodform.review import ReviewService
from goodform.review.store import repository, tables
from tests.support.review.fixtures import OpenQueue
from tests.support.review.runs import contract_and_schema, flag, invoice
from tests.support.stored_bytes import found_in_store

TEXT = "Zyxtext Quorn\n17 June 2025\nTotal 84\n"
SECRETS = ["zyxtext", "zyxvalue", "zyxmeta", "zyxfile", "zyxupload", "zyxedit", "zyxkey", "zyxid"]


def add(service, name, source, **changes):
    stored = invoice(name, {"/supplier": flag(), "/total": flag()}) | {"source": source} | changes
    service.add_online(from_json(stored), *contract_and_schema())


def add_personal(service, source, text=TEXT):
    stored = invoice("zyxid", {"/supplier": flag()}, text, supplier="Zyxvalue")
    stored |= {"source": f"{source}/zyxfile.txt", "metadata": {"who": "zyxmeta"}}
    stored["fields"]["/zyxkey"] = {"risk": 0.01, "flagged": False}
    upload = "zyxfile.txt", b"zyxupload"
    service.add_online(from_json(stored), *contract_and_schema(), upload)


@pytest.fixture
def service(database):
    with contextlib.closing(ReviewService.open(database, sample=0)) as service:
        yield service


def test_no_byte_of_any_record_with_the_id_is_left(service, database):
    add(service, "other", "1")
    add_personal(service, "2")
    add_personal(service, "3", TEXT * 300)
    ada = OpenQueue(service, None, {}).reviewer()
    ada.save(ada.get("records/1")["record"], ("edit", "/supplier", "Another Shop"))
    record = ada.get("records/2")["record"]
    ada.save(record, ("edit", "/supplier", "Zyxedit"))
    with service.repository.database.writing() as connection:
        draft = {"record_id": 3, "reviewer_key": "k", "at": 0, "steps": ["zyxedit"]}
        connection.execute(tables.drafts.insert(), draft)
        connection.exec_driver_sql("ANALYZE")
    assert found_in_store(database, SECRETS) == SECRETS
    latest = service.repository.latest_decision()

    with contextlib.closing(ReviewService.open(database)) as another_process:
        before = service.last_forgotten()
        forgotten = another_process.forget(["zyxid", "nobody"])
    assert (forgotten.records, forgotten.unknown) == (2, ("nobody",))
    assert not any("--" in sentence for sentence in forgotten.out_of_reach)
    assert found_in_store(database, SECRETS) == []
    service.reviewed("other")
    assert service.last_forgotten() != before
    assert repository._record_of.cache_info().currsize == 0

    marker = service.reviewed("zyxid")
    assert (marker.id, marker.status, marker.data) == ("zyxid", "forgotten", None)
    assert service.reviewed("other").data["supplier"] == "Another Shop"
    counts = {"ok": 0, "review": 1, "failed": 0, "forgotten": 2}
    assert ada.get("statistics")["records"] == counts
    assert [found["id"] for found in ada.get("records")["records"]] == ["other"]
    for path in ("", "/original", "/pages/1"):
        assert ada.client.get(f"/api/records/2{path}", headers=ada.headers).status_code == 404
    again = service.forget(["zyxid"])
    assert (again.records, again.unknown) == (0, ())

    # Certificates go by the numbers of decisions, so none is given out twice.
    assert service.repository.latest_decision() == latest
    ada.save(ada.get("records/1")["record"], ("keep", "/total"))
    assert service.repository.latest_decision() > latest
    writing = service.repository.database.writing()
    with pytest.raises(StorageError, match="only ever added"), writing as connection:
        connection.execute(tables.decisions.delete())
    add(service, "zyxid", "4")
    assert service.reviewed("zyxid").status == "review"


def test_old_records_are_forgotten_in_batches(service, database, monkeypatch):
    monkeypatch.setattr("goodform.review.forgetting.RECORDS_AT_ONCE", 2)

    def age_all():
        with service.repository.database.writing() as connection:
            connection.execute(sa.update(tables.records).values(added=time.time() - 7200))

    for source in "123":
        add_personal(service, source)
    age_all()
    add(service, "new", "4")
    assert [service.forget_older_than(3600) for _ in range(2)] == [3, 0]
    assert found_in_store(database, SECRETS) == []
    assert [service.reviewed(id).status for id in ("zyxid", "new")] == ["forgotten", "review"]
    # The store was compacted just now, so this goes without.
    age_all()
    assert (service.forget_older_than(3600), service.reviewed("new").status) == (1, "forgotten")
