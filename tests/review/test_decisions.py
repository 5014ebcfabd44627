import pytest
import sqlalchemy as sa

from goodform.errors import StorageError
from goodform.review import gold_rows
from goodform.review.store.tables import decisions
from tests.support.review.desks import exported, field
from tests.support.review.runs import ADDS_UP, DATA, flag, invoice

TAX = {"/tax": flag()}


def test_decisions_reach_the_export_and_the_gold_rows(queue_of, database, tmp_path):
    flags = {
        "/supplier": flag(),
        "/tax": flag(),
        "/total": flag(unconstrained=84, withheld=2**70),
        "/paid": flag(),
    }
    queue = queue_of([invoice("a", flags), invoice("b", TAX), invoice("c")], database)
    ada = queue.reviewer()
    record = ada.next()
    ada.save(record, ("keep", "/supplier"), ("absent", "/tax"), ("other", "/total"))
    assert list(exported(queue.run, tmp_path, database=database)) == ["c"]
    ada.save(record, ("edit", "/paid", False), ("edit", "/items/0/name", "Buns\0"))

    items = [{"name": "Buns\0", "amount": 60}, DATA["items"][1]]
    reviewed = DATA | {"tax": None, "total": 2**70, "paid": False, "items": items}
    row = exported(queue.run, tmp_path, database=database)["a"]
    assert reviewed.items() <= row.items()
    assert (row["goodform_status"], row["goodform_flagged"]) == ("ok", [])
    assert row["goodform_confirmed"] == ["/supplier"]
    assert row["goodform_changed"] == ["/items/0/name", "/tax", "/total", "/paid"]
    labelled = ["/supplier", *row["goodform_changed"]]
    assert list(gold_rows(queue.run, database)) == [
        {"id": "a", "source": "in.jsonl:a", "gold": reviewed, "labelled": labelled}
    ]


def test_the_history_only_grows(queue_of, database):
    queue = queue_of([invoice("a", TAX)], database)
    ada = queue.reviewer()
    first = ada.save(record := ada.next(), ("edit", "/tax", 1))["save"]
    second = ada.save(record, ("edit", "/tax", 2))["save"]
    assert ada.post("undo", 409, save=first)["code"] == "stale"
    assert "only ada" in queue.reviewer("bo").post("undo", 422, save=second)["message"]
    ada.post("undo", save=second)
    ada.post("undo", save=first)
    assert "already" in ada.post("undo", 409, save=first)["message"]
    record = ada.next()
    assert (record["data"], record["todo"]) == (DATA, ["/tax"])
    history = [(d["reviewer"], d["action"], d.get("previous")) for d in record["decisions"]]
    assert history == [("ada", "edit", 7), ("ada", "edit", 1), *[("ada", "undo", None)] * 2]
    assert list(gold_rows(queue.run, database)) == []
    for statement in (decisions.delete(), decisions.update().values(at=sa.literal(0))):
        writing = queue.service.repository.database.writing()
        with pytest.raises(StorageError, match="only ever added"), writing as connection:
            connection.execute(statement)


def test_flags_follow_their_items_as_a_list_changes(queue_of, tmp_path):
    flags = {"/items": flag(0.9), "/items/0/name": flag(0.8), "/items/1/amount": flag(0.7)}
    queue = queue_of([invoice("a", flags)])
    ada = queue.reviewer()
    ada.save(record := ada.next(), ("insert", "/items/0"))
    assert record["data"]["items"][0] == {"name": None, "amount": None}
    todo = ["/items", "/items/1/name", "/items/2/amount", "/items/0/name", "/items/0/amount"]
    assert record["todo"] == todo
    removal = ada.save(record, ("edit", "/items/0/name", "Tea"), ("delete", "/items/1"))
    assert record["todo"] == ["/items", "/items/1/amount", "/items/0/amount"]
    ada.post("undo", save=removal["save"])
    record = ada.next()
    assert record["todo"] == todo
    ada.save(record, ("delete", "/items/1"), ("keep", "/items/1/amount"), ("keep", "/items"))
    ada.save(record, ("edit", "/items/0/name", "Tea"), ("absent", "/items/0/amount"))
    row = exported(queue.run, tmp_path)["a"]
    assert [item["name"] for item in row["items"]] == ["Tea", "Cake"]
    assert row["goodform_changed"] == ["/items", "/items/0/name", "/items/0/amount"]
    assert row["goodform_confirmed"] == ["/items/1/amount"]


def test_a_whole_list_can_be_replaced(queue_of):
    longer = [*DATA["items"], {"name": "Tea", "amount": 3}]
    flags = {"/items": flag(unconstrained=longer), "/items/0/name": flag(0.6)}
    ada = queue_of([invoice("a", flags)]).reviewer()
    ada.save(record := ada.next(), ("other", "/items"))
    assert (record["data"]["items"], record["todo"]) == (longer, ["/items/0/name"])
    ada.save(record, ("absent", "/items"))
    assert record["todo"] == []
    ada.save(record, ("insert", "/items/0", longer[2]))
    assert record["data"]["items"] == longer[2:]


def test_a_rule_is_passed_by_changing_two_fields_or_on_purpose(queue_of):
    ada = queue_of([invoice("a", TAX)], rules=[ADDS_UP]).reviewer()
    record = ada.next()
    refusal = ada.save(record, ("edit", "/total", 90), status=422)
    assert (refusal["code"], refusal["rules"][0]["name"]) == ("rule_failed", "adds_up")
    ada.save(record, ("edit", "/total", 90), ("edit", "/items/1/amount", 30))
    ada.save(record, ("edit", "/total", 91), accept_rules=["adds_up"])
    assert record["decisions"][-1]["accepted_rules"] == ["adds_up"]
    ada.save(record, ("edit", "/tax", 1))
    assert record["rules"][0]["state"] == "failed"


def test_what_can_not_be_saved(queue_of):
    ada = queue_of([invoice("a", TAX)], on_absent="force").reviewer()
    record = ada.next()
    for change, words in {
        ("edit", "/tax", -1): "less than the minimum",
        ("edit", "/date", "2025-02-30"): "enter a date such as 2026-01-12",
        ("absent", "/tax"): "it needs a value",
        ("other", "/tax"): "no other value",
        ("edit", "/tax"): "needs a value",
        ("keep", "/nowhere"): "no field /nowhere",
        ("edit", "/items/7/name", "x"): "no field",
        ("insert", "/tax/0"): "not a place in a list",
        ("delete", "/items/2"): "past the end",
        ("delete", "/items/-1"): "not a place in a list",
    }.items():
        assert words in ada.save(record, ("keep", "/paid"), change, status=422)["message"]
    for change in (("keep", "tax"), ("keep", "/tax", 1), ("approve", "/tax")):
        assert ada.save(record, change, status=400)["code"] == "bad_request"
    for text in ("NaN", "1e999", '"\\ud800"', "[" * 100_000):
        changes = [{"action": "edit", "pointer": "/tax", "value_json": text}]
        refusal = ada.post("records/1/decisions", 400, version=0, changes=changes)
        assert "not valid JSON" in refusal["message"]
    assert ada.post("records/99/lease", 404)["code"] == "not_found"
    assert ada.next()["decisions"] == []


def test_editors_fit_the_schema(queue_of):
    record = queue_of([invoice("a", TAX)]).reviewer().next()
    kinds = [each["editor"]["type"] for each in record["fields"]]
    assert kinds == [
        *("text", "date", "list", "text", "number", "text", "number"),
        *("number", "number", "enum", "boolean"),
    ]
    assert field(record, "/payment")["editor"]["choices_json"][0] == '"cash"'
    assert field(record, "/items/1/name")["item"] == "/items/1"
