"""`extract --reuse`, apart from the engine: what is asked again, and what is carried over."""

import contextlib

import pytest

from goodform.contracts.contract import Contract
from goodform.documents.document import Document
from goodform.errors import InputError
from goodform.extraction.reuse import ReusingExtractor
from goodform.pipelines.jobs.earlier_run import EarlierRun
from goodform.records.record_json import to_json
from goodform.records.run_folder import RunFolder
from goodform.review import ReviewService
from goodform.settings import Settings
from goodform.storage import storage_path
from tests.support.copying_model import CopyingModel
from tests.support.review.fixtures import OpenQueue
from tests.support.review.runs import (
    ADDS_UP,
    DATA,
    SCHEMA,
    TEXT,
    flag,
    invoice,
    record_of,
    write_run,
)
from tests.support.schemas import record

BAKERY = TEXT.splitlines()[0]
MEMBERS = SCHEMA["properties"] | {"deposit": {"type": "number"}}
NEW = record(**MEMBERS | {"supplier": {"type": "string", "description": "The bakery."}})


async def reused(run, folder, documents, database=None, **terms):
    """Returns the new run, the model that it asked, and how the decisions fared."""
    terms = {"schema": NEW, **terms}
    contract, settings = (
        Contract(name="invoice", **terms),
        Settings(database=database, review_sample=0),
    )
    earlier = EarlierRun(run, contract, settings)
    model = CopyingModel({"deposit": ["1,250.50"], "supplier": [BAKERY]})
    extractor = ReusingExtractor(model, contract, settings, earlier.reuse)
    records = [
        await extractor.extract(each, earlier.records.record_for(each)) for each in documents
    ]
    new_run = write_run(folder / "new", list(map(to_json, records)), **terms)
    counts = earlier.carry_decisions_to(RunFolder(storage_path(new_run)))
    assert earlier.carry_decisions_to(RunFolder(storage_path(new_run))) == counts
    return new_run, model, counts


@contextlib.contextmanager
def reviewing(run, database=None):
    with contextlib.closing(ReviewService.of_run(run, database, 0)) as service:
        service.sync.once()
        yield service, OpenQueue(service, run, {}).reviewer("bo")


async def test_only_what_has_changed_is_asked_for_and_queued(queue_of, database, tmp_path):
    flags = {"/supplier": flag(), "/tax": flag(), "/paid": flag(0.5)}
    queue = queue_of([invoice("a", flags)], database)
    ada, tea = queue.reviewer(), {"name": "Tea", "amount": 3}
    ada.save(old := ada.next(), ("edit", "/supplier", "Mill"), ("absent", "/tax"))
    ada.save(old, ("insert", "/items/0", tea))
    ada.save(old, ("edit", "", old["data"] | {"total": 87, "supplier": "Brook"}))
    ada.post("undo", save=ada.save(old, ("edit", "/paid", False))["save"])

    moved = [Document("a", "elsewhere.txt", TEXT)]
    run, model, counts = await reused(queue.run, tmp_path, moved, database)
    asked = {
        request.messages[0].content.partition("to find is the ")[2] for request in model.requests
    }
    assert {question.split(".")[0] for question in asked} == {"deposit", "supplier"}
    assert counts == {"carried": 3, "left": 1}
    with reviewing(run, database) as (service, bo):
        record = service.reviewed("a")
        corrected = {"tax": None, "total": 87, "items": [tea, *DATA["items"]], "deposit": 1250.5}
        assert record.data == DATA | corrected | {"supplier": BAKERY}
        assert {decision.reviewer for decision in record.review.decisions} == {"ada"}
        assert set(bo.next()["todo"]) - {"/deposit", "/supplier"} == {"/paid"}
    assert queue.service.reviewed("a").data["supplier"] == "Brook"


async def test_a_changed_document_keeps_nothing(queue_of, tmp_path):
    schema = record(supplier={"type": "string"})
    old = invoice("a", {"/supplier": flag()}) | {"data": {"supplier": "Oak"}}
    old["fields"] = {"/supplier": old["fields"]["/supplier"]}
    queue = queue_of([old], schema=schema)
    queue.reviewer().clear()
    documents = [Document("a", old["source"], f"{TEXT}!"), Document("b", "b", TEXT)]
    run, _, counts = await reused(queue.run, tmp_path, documents, schema=schema)
    with reviewing(run) as (service, _):
        first, second = service.reviewed("a"), service.reviewed("b")
    assert (first.data["supplier"], first.review.decisions) == (BAKERY, ())
    assert (second.data["supplier"], second.status, counts["carried"]) == ("Oak", "ok", 1)


@pytest.mark.parametrize(("tolerance", "is_held"), [("", False), (", 1", True)])
async def test_a_failing_rule_stays_accepted_only_if_it_is_the_same(
    queue_of, tmp_path, tolerance, is_held
):
    flags = dict.fromkeys(("/total", "/items"), flag(0.9, "rule_failed"))
    queue = queue_of([invoice("a", flags, total=90)], rules=[ADDS_UP])
    ada = queue.reviewer()
    ada.save(ada.next(), ("keep", "/total"), ("keep", "/items"), accept_rules=["adds_up"])
    rule = ADDS_UP | {"check": ADDS_UP["check"].replace("total)", f"total{tolerance})")}
    documents = [Document("a", "a", TEXT)]
    run, model, _ = await reused(queue.run, tmp_path, documents, schema=SCHEMA, rules=[rule])
    with reviewing(run) as (service, _):
        assert (service.reviewed("a").status == "review", model.requests) == (is_held, [])


@pytest.mark.parametrize(
    "terms",
    [{"fields": {"/tax": {"require_evidence": True}}}, {"calibration": {"threshold": 1e-6}}],
)
async def test_a_kept_value_is_flagged_if_the_new_contract_asks_for_that(queue_of, tmp_path, terms):
    queue = queue_of([invoice("a", tax=5555)])
    run, *_ = await reused(queue.run, tmp_path, [Document("a", "a", TEXT)], schema=SCHEMA, **terms)
    with reviewing(run) as (service, _):
        assert "/tax" in service.reviewed("a").flagged


async def test_what_a_reviewer_filled_in_outlives_the_new_members_of_its_object(queue_of, tmp_path):
    text = {"type": "string"}
    old, new = (record(shop=record(supplier=text, **more)) for more in ({}, {"deposit": text}))
    queue = queue_of([record_of("a", {"shop": None}, {"/shop": flag()})], schema=old)
    ada = queue.reviewer()
    ada.save(ada.next(), ("edit", "/shop", {"supplier": "Mill"}))
    run, *_ = await reused(queue.run, tmp_path, [Document("a", "a", TEXT)], schema=new)
    with reviewing(run) as (service, _):
        reviewed = service.reviewed("a")
    assert (reviewed.data["shop"]["supplier"], reviewed.review.changed) == (
        "Mill",
        ("/shop/supplier",),
    )
    assert reviewed.fields["/shop/deposit"].share is not None


async def test_figures_that_were_saved_anyway_stay_accepted(queue_of, tmp_path):
    queue = queue_of([invoice("a")], rules=[ADDS_UP])
    ada, changes = queue.reviewer(), [("edit", "/total", 1), ("edit", "/items/0/amount", 2)]
    ada.save(ada.get("records/1")["record"], *changes, accept_rules=["adds_up"])
    schema = record(**SCHEMA["properties"]) | {"title": "Renamed"}
    run, *_ = await reused(
        queue.run, tmp_path, [Document("a", "a", TEXT)], schema=schema, rules=[ADDS_UP]
    )
    with reviewing(run) as (service, _):
        assert (service.reviewed("a").status, service.reviewed("a").data["total"]) == ("ok", 1)


def test_what_can_not_be_reused_is_refused_before_any_work(queue_of, tmp_path):
    def refusal(run, schema=NEW):
        with pytest.raises(InputError) as caught:
            EarlierRun(str(run), Contract(name="c", schema=schema), Settings())
        return str(caught.value)

    queue = queue_of([invoice("a")])
    assert "not a run folder" in refusal(tmp_path)
    assert "can't be reused yet" in refusal(write_run(tmp_path / "busy", [], "running"))
    assert "no field is defined as" in refusal(queue.run, record(other={"type": "string"}))
    (tmp_path / "run/review.sqlite3").unlink()
    assert "is gone" in refusal(queue.run)
