"""Saves that are sent twice, drafts, and undoing a step at a time."""

from goodform.review.page_view import ROWS
from tests.support.review.desks import exported, field
from tests.support.review.runs import ADDS_UP, flag, invoice, write_part

TAX = {"/tax": flag()}


def save_from_page(desk, record, *changes, status=200, **more):
    """As the page does, which sends its draft again before the new changes."""
    listed = [dict(zip(("action", "pointer", "value"), c, strict=False)) for c in changes]
    drafted = record["draft"]["changes"] if record["draft"] else []
    path = f"records/{record['record']}/decisions?around={changes[-1][1] if changes else ''}"
    reply = desk.post(path, status, version=record["version"], changes=drafted + listed, **more)
    record.update(reply.get("record", {}))
    return reply


def opened(desk, around=""):
    return desk.post(f"records/1/lease?around={around}")["record"]


def test_a_save_that_is_sent_twice_is_made_once(queue_of, database):
    ada = queue_of([invoice("a", TAX)], database).reviewer()
    record = ada.next()
    first, second = (ada.save(dict(record), ("delete", "/items/0")) for _ in range(2))
    assert first == second
    assert len(second["record"]["decisions"]) == 1
    ada.post("undo", save=second["save"])
    assert ada.save(record, ("delete", "/items/0"), status=409)["code"] == "stale"


def test_a_draft_is_kept_for_its_reviewer_and_undone_by_steps(queue_of, database, tmp_path):
    queue = queue_of([invoice("a", TAX)], database, rules=[ADDS_UP])
    ada, said = queue.reviewer(), []
    record = opened(ada)
    assert save_from_page(ada, record, ("edit", "/total", 90))["save"] is None
    save_from_page(ada, record, ("keep", "/tax"))
    assert (opened(ada), record["todo"]) == (record, [])
    assert [draft["id"] for draft in ada.get("overview")["drafts"]] == ["a"]
    assert opened(queue.reviewer("bo"))["draft"] is None
    rows = exported(queue.run, tmp_path, said, database=database, include_unreviewed=True)
    assert (rows["a"]["total"], "unsaved drafts on 1 " in said[0]) == (84, True)

    assert "pointer" in save_from_page(ada, record, ("edit", "/tax", -1), status=422)
    saved = save_from_page(ada, record, ("edit", "/items/1/amount", 30))
    assert (record["draft"], queue.service.reviewed("a").status) == (None, "ok")
    assert [each["save"] for each in ada.get("internal/saves")["saves"]] == [saved["save"]]
    ada.post("undo?one_step=true", save=saved["save"])
    assert [change["pointer"] for change in opened(ada)["draft"]["changes"]] == ["/total", "/tax"]
    ada.post("internal/records/1/draft", steps_left=1)
    record = opened(ada)
    assert (field(record, "/total")["value_json"], record["todo"]) == ("90", ["/tax"])
    assert ada.get("internal/saves")["saves"] == []


def test_undoing_save_anyway_leaves_the_draft(queue_of):
    ada = queue_of([invoice("a", TAX)], rules=[ADDS_UP]).reviewer()
    save_from_page(ada, record := opened(ada), ("edit", "/total", 90))
    saved = save_from_page(ada, record, accept_rules=record["draft"]["rules"])
    ada.post("undo?one_step=true", save=saved["save"])
    assert field(opened(ada), "/total")["value_json"] == "90"


def test_a_draft_is_not_lost_to_another_tab_a_colleague_or_the_job(queue_of, database):
    queue = queue_of([invoice("a", TAX)], database, rules=[ADDS_UP])
    ada, bo = queue.reviewer(), queue.reviewer("bo")
    other_tab = opened(ada)
    save_from_page(ada, dict(other_tab), ("edit", "/items/1/amount", 30))
    assert save_from_page(ada, other_tab, ("keep", "/tax"), status=409)["code"] == "stale"
    write_part(queue.run, 0, [])
    queue.service.sync.once()

    def colleague_saves(*change):
        ada.post("release", records=[1])
        bo.save(bo.get("records/1")["record"], change, accept_rules=["adds_up"])
        bo.post("release", records=[1])
        return opened(ada)

    assert field(colleague_saves("edit", "/tax", 1), "/items/1/amount")["value_json"] == "30"
    record = colleague_saves("insert", "/items/0", {"name": "Tea", "amount": 0})
    assert record["draft"]["is_outdated"]
    assert field(record, "/items/1/amount")["value_json"] == "60"


def test_the_page_gets_only_the_rows_that_it_shows(queue_of):
    items = [{"name": f"Item {n}", "amount": 1} for n in range(400)]
    record = invoice("a", {"/items/333/name": flag()}, items=items, total=400)
    ada = queue_of([record], rules=[ADDS_UP]).reviewer()

    def rows(view):
        return sorted({int(each["item"][7:]) for each in view["fields"] if each["item"]})

    view = opened(ada)
    assert rows(view) == list(range(300, 300 + ROWS))
    save_from_page(ada, view, ("edit", "/items/7/name", "Tea"))
    assert (rows(view), view["todo"]) == (list(range(ROWS)), ["/items/333/name"])
    assert view["lists"]["/items"]["sum"] == {
        "column": "/items/*/amount",
        "words": "The lines add up to 400, and the total is 400.",
        "matches": True,
    }
