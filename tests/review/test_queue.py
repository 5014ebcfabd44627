import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from goodform.review import ReviewService, decisions
from goodform.review.changes import Change
from goodform.review.filters import Filter
from goodform.review.store.repository import Reviewer
from tests.support.commands import eventually
from tests.support.review.desks import backlog, exported, field
from tests.support.review.runs import failed, flag, invoice, write_part

TAX = {"/tax": flag()}


def test_the_riskiest_comes_first(queue_of, database):
    risks = {"low": 0.5, "high": 0.99, "middle": 0.7}
    records = [invoice(name, {"/tax": flag(0.5), "/paid": flag(r)}) for name, r in risks.items()]
    ada = queue_of([*records, invoice("fine")], database).reviewer()
    assert ada.next()["todo"] == ["/paid", "/tax"]
    assert ada.clear() == ["high", "middle", "low"]


@pytest.mark.parametrize("wanted", [{}, {"field": "/tax", "contract": "invoice@1", "q": "cake"}])
def test_the_next_item_is_found_without_sorting_the_queue(queue_of, wanted):
    queue, plans = queue_of([invoice("a", TAX)]), []

    def explain(connection, cursor, statement, values, *_):
        if "LIMIT" in statement:
            plans.append(str(cursor.execute(f"EXPLAIN QUERY PLAN {statement}", values).fetchall()))

    sa.event.listen(queue.service.repository.database._engine, "before_cursor_execute", explain)
    assert queue.reviewer().next(**wanted)["id"] == "a"
    assert "review_items_queue (run_id=? AND lane=?)" in plans[0]
    assert "TEMP B-TREE" not in plans[0]


def test_eight_reviewers_never_share_or_lose_an_item(queue_of, database):
    records = [invoice(str(n), {"/tax": flag(1 - n / 200), "/paid": flag(0.5)}) for n in range(64)]
    queue = queue_of(records, database)
    together = threading.Barrier(8)

    def review(name):
        # A store each, so that nothing but the database keeps them apart.
        service, who, given = ReviewService.of_run(queue.run, database), Reviewer(name), []
        together.wait()
        while record := service.queue.next(who, Filter(), 600):
            given += [(record["id"], at) for at in record["todo"]]
            changes = [Change(action="keep", pointer=at) for at in record["todo"]]
            place = record["record"], record["version"]
            decisions.decide(
                service.repository, *place, changes, who, seconds=600, item_filter=Filter()
            )
        service.close()
        return given

    with ThreadPoolExecutor(8) as threads:
        given = Counter(item for items in threads.map(review, "abcdefgh") for item in items)
    assert given == {(str(n), at): 1 for n in range(64) for at in ("/tax", "/paid")}
    assert backlog(queue.service) == 0
    assert queue.reviewer().get("overview")["progress"]["decided"] == 128


def test_a_leased_out_queue_says_so(queue_of, database):
    queue = queue_of([invoice("a", TAX)], database)
    ada, bo = queue.reviewer(), queue.reviewer("bo")
    record = ada.next()
    reply = bo.post("next")
    assert (reply["record"], reply["waiting"]["leased"]) == (None, 1)
    assert bo.post(f"records/{record['record']}/lease")["record"]["held_by"] == "ada"
    assert bo.save(record, ("keep", "/tax"), status=409)["code"] == "leased"
    assert bo.post("release", records=[record["record"]])["records"] == []
    ada.post("release", records=[record["record"]])
    assert bo.next()["id"] == "a"


def test_an_abandoned_item_returns_and_the_late_save_is_refused(queue_of, database):
    queue = queue_of([invoice("a", TAX)], database, settings={"review_lease_seconds": 0.2})
    ada, bo = queue.reviewer(), queue.reviewer("bo")
    late = ada.next()
    bo.save(eventually(bo.next), ("edit", "/tax", 1))
    assert ada.post("renew", records=[late["record"]])["records"] == []
    refusal = ada.save(late, ("edit", "/total", 2), status=409)
    assert (refusal["code"], refusal["message"][:14]) == ("stale", "bo has changed")
    assert ada.get(f"records/{late['record']}")["record"]["data"]["total"] == 84


def test_a_skipped_field_is_left_to_others(queue_of, database):
    queue = queue_of([invoice("a", TAX)], database)
    ada = queue.reviewer()
    ada.save(record := ada.next(), ("skip", "/tax"))
    ada.post("release", records=[record["record"]])
    assert ada.post("next")["waiting"]["skipped"] == 1
    assert ada.next(state="skipped")["todo"] == ["/tax"]
    ada.post("release", records=[record["record"]])
    assert queue.reviewer("bo").clear() == ["a"]


def test_two_approvers_must_differ_and_agree(queue_of, database, tmp_path):
    queue = queue_of([invoice("a", TAX)], database, fields={"/tax": {"approvers": 2}})

    def turn(name, *change):
        desk = queue.reviewer(name)
        desk.save(record := desk.next(), change)
        desk.post("release", records=[record["record"]])
        return desk, record

    ada, record = turn("ada", "keep", "/tax")
    assert ada.post("next")["waiting"]["second"] == 1
    assert "different" in ada.save(record, ("keep", "/tax"), status=422)["message"]
    ada.save(record, ("edit", "/tax", 7))
    ada.post("release", records=[record["record"]])
    assert field(record, "/tax")["state"] == "second"
    turn("bo", "edit", "/tax", 8)
    assert exported(queue.run, tmp_path, database=database) == {}
    turn("ada", "keep", "/tax")
    assert exported(queue.run, tmp_path, database=database)["a"]["tax"] == 8


def test_deleting_an_item_needs_the_approvers_of_its_fields(queue_of):
    options = {"/items/*/amount": {"approvers": 2}}
    queue = queue_of([invoice("a", TAX)], fields=options)
    ada = queue.reviewer()
    ada.save(record := ada.next(), ("keep", "/tax"), ("delete", "/items/0"))
    assert (field(record, "/items")["state"], backlog(queue.service)) == ("second", 1)


def test_filters_and_search(queue_of, database):
    records = [
        invoice("both", {"/tax": flag(0.9, "disagrees", "not_in_text")}),
        invoice("alone", {"/items/1/name": flag(0.8, "disagrees")}, text="100% Straße\0"),
        invoice("new", {"/tax": flag(0.7, "newer_reason")}),
        invoice("quiet"),
    ]
    ada = queue_of(records, database).reviewer()

    def ids(**wanted):
        return [item["id"] for item in ada.get("items", **wanted)["items"]]

    assert ids(reason="disagreement") == ["both", "alone"]
    assert ids(reason="disagreement_alone") == ids(field="/items/*/name") == ["alone"]
    assert ids(q="%") == ids(q="STRASSE") == ["alone"]
    assert ids(contract="invoice@1", offset=2) == ids(reason="newer_reason") == ["new"]
    assert ids(contract="invoice@2") == ids(q="' OR 1=1 --") == ids(field="\0") == []
    assert [each["id"] for each in ada.get("records", q="quiet")["records"]] == ["quiet"]
    assert field(ada.next(q="new"), "/tax")["reasons"][0]["words"] == "newer_reason"
    ada.save(ada.next(), ("absent", "/tax"))
    assert (ids(state="changed"), ids(state="kept"), len(ids(state="all"))) == (["both"], [], 3)


def test_disagreements_are_listed_though_they_were_not_flagged(queue_of, database, tmp_path):
    def quiet(reason, **readings):
        return flag(0.1, reason, **readings) | {"flagged": False}

    records = [
        invoice("quiet", {"/tax": quiet("disagrees", unconstrained=8), "/paid": quiet("withheld")}),
        invoice("asked", {"/tax": quiet("independent_disagrees", independent=9)}),
        invoice("flagged", {"/total": flag(0.9, "disagrees", unconstrained=48)}),
        invoice("other", TAX),
    ]
    queue = queue_of(records, database)
    ada = queue.reviewer()

    def ids(**wanted):
        return [item["id"] for item in ada.get("items", **wanted)["items"]]

    assert ids(reason="disagrees") == ["flagged", "quiet"]
    listed = ada.get("items", reason="disagreement")["items"]
    both = [(item["model_json"], item["other_json"]) for item in listed]
    assert both == [("84", "48"), ("7", "8"), ("7", "9")]
    assert ids() == ids(state="all") == ada.clear() == ["flagged", "other"]
    assert (backlog(queue.service), ada.post("next")["waiting"]["free"]) == (0, 0)
    record = ada.next(reason="disagrees")
    assert (record["todo"], field(record, "/tax")["other_json"]) == (["/tax"], "8")
    ada.save(record, ("other", "/tax"))
    order = {"filter": {"reason": "disagreement"}, "decision": {"action": "other"}}
    assert ada.post("bulk", **order, confirm=ada.post("bulk", **order)["confirm"])["decided"] == 1
    assert ids(reason="disagreement") == []
    assert ids(reason="disagrees", state="all") == ["flagged", "quiet"]
    rows = exported(queue.run, tmp_path, database=database)
    assert (rows["quiet"]["tax"], rows["asked"]["tax"]) == (8, 9)


def test_alternatives_are_offered_and_stay_on_the_record(queue_of, database):
    runner_up = {"value": 48, "probability": 0.3, "span": [0, 2]}
    staged = flag(0.5, "close_alternative", share=0.6, alternatives=[runner_up], self_check=0.4)
    queue = queue_of([invoice("a", {"/total": staged})], database)
    ada = queue.reviewer()
    record = ada.next()
    (total,) = (field for field in record["fields"] if field["pointer"] == "/total")
    assert total["alternatives"] == [{"value_json": "48", "probability": 0.3}]
    ada.save(record, ("other", "/total"))
    reviewed = queue.service.reviewed("a")
    audit = reviewed.fields["/total"]
    assert reviewed.data["total"] == audit.alternatives[0].value == 48
    assert (audit.share, audit.self_check) == (0.6, 0.4)


def test_the_disagreement_filter_compares_the_two_answers_and_not_the_repair(queue_of, database):
    def repaired(name, tax, *reasons, **readings):
        return invoice(name, {"/tax": flag(0.9, *reasons, **readings)}, tax=tax)

    records = [
        repaired("both wrote 5", None, "disagrees", "withheld", withheld=5, unconstrained=5),
        repaired("only one wrote 5", None, "withheld", withheld=5, unconstrained=None),
        repaired("only one wrote null", 7, "second_look", unconstrained=7),
        repaired("both wrote null", 7, "disagrees", "second_look", unconstrained=None),
    ]
    listed = queue_of(records, database).reviewer().get("items", reason="disagreement")["items"]
    assert {item["id"]: item["answers_json"] for item in listed} == {
        "only one wrote 5": ["5", "null"],
        "only one wrote null": ["null", "7"],
    }


def test_a_corrected_value_is_found_until_it_is_undone(queue_of, database):
    ada = queue_of([invoice("a", TAX), invoice("b", TAX)], database).reviewer()
    saved = ada.save(ada.next(), ("edit", "/items/1/name", "Éclair 100%"))

    def found():
        fields, records = ada.get("items", q="ÉCLAIR 100%"), ada.get("records", q="éclair")
        return [each["id"] for each in (*fields["items"], *records["records"])]

    assert found() == ["a", "a"]
    ada.post("undo", save=saved["save"])
    assert found() == []


def test_failed_documents_are_listed_and_never_handed_out(queue_of, database):
    ada = queue_of([invoice("a", TAX), failed("broken"), failed("too")], database).reviewer()
    (listed,) = ada.get("items", state="failed", q="broken")["items"]
    assert (listed["id"], listed["error"]) == ("broken", "the file is damaged")
    assert [ada.get("items", state=state)["total"] for state in ("failed", "all")] == [2, 1]
    assert (ada.next(state="failed"), ada.clear()) == (None, ["a"])


def test_nobody_is_locked_out_by_their_own_lease(queue_of, database):
    queue = queue_of([invoice("a", {"/tax": flag(0.99)}), invoice("b", TAX)], database)
    closed, reopened = queue.reviewer(), queue.reviewer()
    closed.headers["X-Desk"] = "a tab that crashed"
    assert closed.next()["id"] == "a"
    assert queue.reviewer("bo").post("records/1/lease")["record"]["held_by"] == "ada"
    assert reopened.get("records/1")["record"]["held_by"] is None
    assert reopened.clear() == ["b", "a"]


def test_a_rescoring_does_not_stand_in_for_the_second_approver(queue_of, database, tmp_path):
    queue = queue_of([invoice("a", TAX)], database, fields={"/tax": {"approvers": 2}})
    ada = queue.reviewer()
    ada.save(record := ada.next(), ("keep", "/tax"))
    ada.post("release", records=[record["record"]])
    write_part(queue.run, 0, [invoice("a")])
    assert exported(queue.run, tmp_path, database=database) == {}
    queue.service.sync.once()
    assert queue.reviewer("bo").clear() == ["a"]
    assert list(exported(queue.run, tmp_path, database=database)) == ["a"]
