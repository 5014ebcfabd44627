from goodform.review import gold_rows
from tests.support.review.desks import backlog, exported
from tests.support.review.runs import ADDS_UP, flag, invoice

TAX = {"/tax": flag()}


def release(desk, record):
    desk.post("release", records=[record["record"]])


def test_one_decision_for_a_set_needs_a_confirmation(queue_of, database, tmp_path):
    others = {"leased": 1, "fits": 2, "negative": -3, "also": 4}
    records = [invoice(name, {"/tax": flag(unconstrained=v)}) for name, v in others.items()]
    queue = queue_of([*records, invoice("none", TAX)], database, sample=0.5)
    ada, order = queue.reviewer(), {"decision": {"action": "other"}}
    queue.reviewer("bo").next()
    counted = ada.post("bulk", **order)
    assert (counted["fields"], backlog(queue.service)) == (2, 5)
    assert ada.post("bulk", 409, **order, confirm="yes")["code"] == "stale"
    done = ada.post("bulk", **order, confirm=counted["confirm"])
    assert done["left"] == counted["left"] == {"leased": 1, "no_other_value": 2}
    again = ada.post("bulk", **order, confirm=counted["confirm"])
    assert (again["save"], again["decided"]) == (done["save"], 2)
    rows = exported(queue.run, tmp_path, database=database)
    assert {name: row["tax"] for name, row in rows.items()} == {"fits": 2, "also": 4}
    assert len(ada.post("undo", save=done["save"])["records"]) == 2
    assert backlog(queue.service) == 5


def test_a_value_that_does_not_fit_holds_back_only_itself(queue_of):
    flags = {
        "/tax": flag(unconstrained=-1),
        "/total": flag(unconstrained=90),
        "/date": flag(unconstrained="4 March 2026"),
        "/supplier": flag(unconstrained="Mill"),
    }
    queue = queue_of([invoice("a", flags)], rules=[ADDS_UP])
    done = queue.reviewer().bulk("other")
    assert (done["decided"], done["left"]) == (2, {"no_other_value": 1, "rule_failed": 1})
    data = queue.service.reviewed("a").data
    assert [data[at[1:]] for at in flags] == [7, 84, "2026-03-04", "Mill"]


def test_a_typed_value_is_read_as_a_selected_one(queue_of):
    queue = queue_of([invoice("a", TAX)])
    ada, wanted = queue.reviewer(), {"field": "/tax"}
    refused = ada.bulk("edit", wanted, text="12,50-")
    assert (refused["decided"], refused["left"]) == (0, {"schema_failed": 1})
    assert "less than the minimum, 0" in refused["objection"]
    assert ada.bulk("edit", wanted, text="1.204,50 €")["value"] == 1204.5
    assert queue.service.reviewed("a").data["tax"] == 1204.5


def test_a_colleagues_change_is_neither_approved_nor_overwritten(queue_of, database):
    records = [invoice(name, TAX) for name in "ab"]
    queue = queue_of(records, database, fields={"/tax": {"approvers": 2}})
    ada, bo = queue.reviewer(), queue.reviewer("bo")
    bo.save(record := bo.next(), ("edit", "/tax", 1))
    release(bo, record)
    assert ada.bulk("keep")["left"] == {"worked_on": 1}
    assert queue.reviewer("cy").bulk("absent")["left"] == {"worked_on": 2}
    reviewed = queue.service.reviewed("a")
    assert (reviewed.status, reviewed.data["tax"]) == ("review", 1)


def test_keeping_in_bulk_passes_no_failing_rule(queue_of):
    flags = TAX | {"/total": flag(0.9, "rule_failed")}
    queue = queue_of([invoice("a", flags, total=90)], rules=[ADDS_UP])
    done = queue.reviewer().bulk("keep")
    assert (done["decided"], done["left"]) == (1, {"rule_failed": 1})
    assert queue.reviewer().bulk("absent")["left"] == {"rule_failed": 1}


def test_a_bulk_decision_is_no_label_and_counts_in_no_rate(queue_of, database, tmp_path):
    flags = TAX | {"/items": flag(0.8), "/items/0/name": flag(0.7)}
    queue = queue_of([invoice("a", flags)], database)
    ada = queue.reviewer()
    ada.bulk("absent", {"field": "/tax"})
    ada.bulk("keep", {"field": "/items/*/name"})
    assert list(gold_rows(queue.run, database)) == []
    figures = ada.get("statistics")
    assert (figures["progress"]["decided"], figures["progress"]["bulk"]) == (2, 2)
    assert (figures["overall"]["decided"], figures["overall"]["correction_rate"]) == (0, None)
    assert [row.accuracy for row in queue.service.by_contract()] == [None]
    assert ada.get("items", state="bulk")["total"] == 2

    # A list's label would cover the cell that nobody looked at.
    ada.save(record := ada.next(), ("keep", "/items"), ("keep", "/tax"))
    assert [row["labelled"] for row in gold_rows(queue.run, database)] == [["/tax"]]
    ada.save(record, ("keep", "/items/0/name"))
    assert len(next(gold_rows(queue.run, database))["labelled"]) == 3
    assert ada.get("items", state="bulk")["total"] == 0
    assert exported(queue.run, tmp_path, database=database)["a"]["tax"] is None


def test_undo_passes_over_only_what_someone_has_built_on(queue_of, database):
    records = [invoice(name, TAX | {"/paid": flag(0.5)}) for name in ("open", "other", "same")]
    queue = queue_of(records, database)
    ada, bo = queue.reviewer(), queue.reviewer("bo")
    done = ada.bulk("absent", {"field": "/tax"})
    bo.next(q="open")
    bo.save(bo.next(q="other"), ("keep", "/paid"))
    bo.save(bo.next(q="same"), ("edit", "/tax", 3))
    (listed,) = ada.get("internal/saves", only_bulk=True)["saves"]
    assert (listed["save"], listed["fields"]) == (done["save"], 3)
    assert ada.post("undo", save=listed["save"]) == {"records": [1, 2], "left": 1}
    reviewed = [queue.service.reviewed(record["id"]) for record in records]
    assert [each.data["tax"] for each in reviewed] == [7, 7, 3]
    assert reviewed[1].review.confirmed == ("/paid",)
