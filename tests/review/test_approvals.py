"""Nothing counts as approved unless a person has decided that very value."""

import pytest

from goodform.review import gold_rows
from tests.support.review.desks import backlog, exported, field
from tests.support.review.runs import ADDS_UP, DATA, LINE, SCHEMA, flag, invoice

ROLLS, CAKE = DATA["items"]
TEA = {"name": "Tea", "amount": 3}
CELLS = {"/items/0/name": flag(0.9), "/items/1/amount": flag(0.8)}


@pytest.mark.parametrize("target", ["/items", ""])
@pytest.mark.parametrize(
    ("items", "todo"),
    [
        ([ROLLS, CAKE], ["/items/0/name", "/items/1/amount"]),
        ([CAKE, ROLLS], ["/items/1/name", "/items/0/amount"]),
        ([TEA, ROLLS, CAKE], ["/items/1/name", "/items/2/amount"]),
        ([CAKE], ["/items/0/amount"]),
        (
            [TEA, CAKE | {"name": "Tart"}, ROLLS | {"amount": 1}],
            ["/items/2/name", "/items/1/amount"],
        ),
        ([ROLLS | {"name": "Buns"}, CAKE], ["/items/1/amount"]),
        ([CAKE, {"name": "Tea", "amount": None}], ["/items/0/amount", "/items/1/amount"]),
    ],
)
def test_an_edit_of_the_whole_settles_only_what_it_changed(queue_of, target, items, todo):
    ada = queue_of([invoice("a", CELLS)]).reviewer()
    ada.save(record := ada.next(), ("edit", target, items if target else DATA | {"items": items}))
    assert (record["data"]["items"], record["todo"]) == (items, todo)


def test_of_two_equal_items_the_flagged_one_remains(queue_of):
    ada = queue_of([invoice("a", {"/items/1/name": flag()}, items=[TEA, TEA])]).reviewer()
    ada.save(record := ada.next(), ("edit", "/items", [TEA]))
    assert record["todo"] == ["/items/0/name"]


@pytest.mark.parametrize("items", [[ROLLS, CAKE], [ROLLS, ROLLS]])
@pytest.mark.parametrize(
    "change",
    [
        ("delete", "/items/0"),
        ("insert", "/items/0", TEA),
        ("edit", "/items/0/name", "Buns"),
        ("absent", "/items"),
    ],
)
def test_taking_back_the_extracted_list_brings_back_its_flags(queue_of, items, change):
    queue = queue_of([invoice("a", CELLS, items=items)])
    ada = queue.reviewer()
    ada.save(record := ada.next(), change)
    ada.save(record, ("edit", "/items", items))
    assert record["todo"] == list(CELLS)
    assert (backlog(queue.service), queue.service.reviewed("a").review.changed) == (2, ())
    assert list(gold_rows(queue.run, None)) == []


def test_a_blank_item_holds_its_record_back(queue_of, database, tmp_path):
    queue = queue_of([invoice("a")], database, rules=[ADDS_UP])
    ada = queue.reviewer()
    ada.save(record := ada.get("records/1")["record"], ("insert", "/items/2"))
    assert (record["todo"], backlog(queue.service)) == (["/items/2/name", "/items/2/amount"], 2)
    for action in ("keep", "absent"):
        assert "is empty" in ada.save(record, (action, "/items/2/name"), status=422)["message"]
    ada.save(record, ("edit", "/items/2/name", "Tea"))
    row = exported(queue.run, tmp_path, database=database, include_unreviewed=True)["a"]
    assert (row["goodform_status"], row["goodform_flagged"]) == ("review", ["/items/2/amount"])
    ada.save(record, ("edit", "/items/2/amount", 3), ("edit", "/total", 87))
    assert exported(queue.run, tmp_path, database=database)["a"]["items"][2] == TEA


def test_an_optional_value_that_a_rule_reads_is_not_left_blank_in_silence(queue_of, tmp_path):
    items = {"type": "array", "items": LINE | {"required": ["name"]}}
    schema = SCHEMA | {"properties": SCHEMA["properties"] | {"items": items}}
    queue = queue_of([invoice("a")], schema=schema, rules=[ADDS_UP])
    ada, said = queue.reviewer(), []
    ada.save(record := ada.get("records/1")["record"], ("insert", "/items/2", {"name": "Tea"}))
    assert record["todo"] == ["/items/2/amount"]
    ada.save(record, ("absent", "/items/2/amount"))
    assert list(exported(queue.run, tmp_path, said)) == ["a"]
    assert "the rule 'adds_up' can't be checked in 1 record" in said[0]


def test_deleting_an_item_labels_none_of_the_rest(queue_of):
    queue = queue_of([invoice("a")])
    ada = queue.reviewer()
    ada.save(record := ada.get("records/1")["record"], ("delete", "/items/0"))
    assert list(gold_rows(queue.run, None)) == []
    ada.save(record, ("keep", "/items"))
    assert [row["labelled"] for row in gold_rows(queue.run, None)] == [["/items"]]


def test_accepting_a_rule_does_not_accept_other_figures(queue_of):
    queue = queue_of([invoice("a")], rules=[ADDS_UP | {"fields": ["/total"]}])
    ada = queue.reviewer()
    ada.save(
        record := ada.get("records/1")["record"], ("edit", "/total", 85), accept_rules=["adds_up"]
    )
    ada.save(record, ("edit", "/items/0/name", "Buns"))
    assert queue.service.reviewed("a").status == "ok"
    ada.save(record, ("edit", "/items/0/amount", 6000))
    assert queue.service.reviewed("a").flagged == ["/total"]


def test_keeping_the_values_of_a_failing_rule_is_not_accepting_it(queue_of, database, tmp_path):
    flags = dict.fromkeys(("/total", "/items"), flag(0.9, "rule_failed"))
    queue = queue_of([invoice("a", flags, total=90.5)], database, rules=[ADDS_UP])
    ada, said = queue.reviewer(), []
    assert ada.clear() == ["a"]
    assert (exported(queue.run, tmp_path, database=database), backlog(queue.service)) == ({}, 1)
    assert ada.post("next")["waiting"]["rule"] == 1
    record = ada.next(state="rule")
    assert field(record, "/total")["state"] == "rule"
    assert record["rules"][0]["message"] == "The lines add up to 84.00, and the total is 90.50."
    ada.save(record, ("keep", "/total"), accept_rules=["adds_up"])
    assert list(exported(queue.run, tmp_path, said, database=database)) == ["a"]
    assert "the rule 'adds_up' fails in 1 record that a reviewer accepted" in said[0]


def test_only_values_that_the_schema_accepts_are_offered(queue_of):
    runner_up = {"value": 48, "probability": 0.3, "span": [0, 2]}
    flags = {
        "/tax": flag(unconstrained=-1, independent="$1,250.50", alternatives=[runner_up]),
        "/date": flag(unconstrained="the bakery"),
        "/payment": flag(unconstrained="cheque", withheld="By CASH"),
    }
    ada = queue_of([invoice("a", flags)]).reviewer()
    record = ada.next()
    offers = {at: [each["value_json"] for each in field(record, at)["offers"][:-1]] for at in flags}
    assert offers == {"/tax": ["48", "1250.5"], "/date": [], "/payment": ['"cash"']}
    assert field(record, "/date")["other_json"] is None
    ada.save(record, ("other", "/tax"), ("other", "/payment"))
    assert (record["data"]["tax"], record["data"]["payment"]) == (1250.5, "cash")
