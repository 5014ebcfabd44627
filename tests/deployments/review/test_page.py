import re

from fastapi import FastAPI

from goodform.pipelines.forgetting.forget import forget_in_run
from tests.support.review.browser import edit, expect, go_to, is_on, press, select_text
from tests.support.review.desks import exported
from tests.support.review.runs import ADDS_UP, DATA, flag, invoice

TAX = {"/tax": flag()}


def test_a_queue_is_cleared_by_keyboard_alone(queue_of, visit, tmp_path):
    records = [
        invoice("a", {"/total": flag(0.99, "disagrees", unconstrained=48), "/tax": flag(0.98)}),
        invoice("b", {"/supplier": flag(0.9), "/date": flag(0.89), "/tax": flag(0.88)}),
        invoice("c", {"/payment": flag(0.8), "/paid": flag(0.79), "/items": flag(0.78)}),
        invoice("d", {"/tax": flag(0.6)}),
    ]
    queue = queue_of(records)
    page = visit(queue.app)
    is_on(page, "a", "/total")
    expect(page.locator("mark.current")).to_have_text("84")
    expect(page.locator("#details")).to_contain_text("answers otherwise without the schema")
    press(page, "?")
    expect(page.get_by_role("dialog", name="Keys")).to_contain_text("Take the other value")
    press(page, "Escape")
    expect(page.locator("dialog")).to_have_count(0)
    press(page, "o", "k")
    is_on(page, "b", "/supplier")
    press(page, "u")
    is_on(page, "a", "/tax")
    press(page, "a", "k")
    edit(page, "1 July 2025")
    is_on(page, "b", "/tax")
    edit(page, "-1")
    expect(page.locator("#problem")).to_contain_text("less than the minimum")
    page.keyboard.type("12345678901234567890\n")
    is_on(page, "c", "/payment")
    press(page, "e", "b", "Enter")
    is_on(page, "c", "/paid")
    press(page, "e", "ArrowDown", "Enter", "i")
    is_on(page, "c", "/items/2/name")
    page.keyboard.type("Tea\n")
    is_on(page, "c", "/items/2/amount")
    press(page, "Escape", "a")
    is_on(page, "c", "/items")
    press(page, "ArrowDown", "d", "ArrowUp")
    is_on(page, "c", "/items")
    press(page, "k", "s")
    expect(page.locator(".empty")).to_contain_text("You skipped 1 field.")
    press(page, "Tab", "Enter")
    is_on(page, "d", "/tax")
    press(page, "k")
    expect(page.locator("#progress")).to_have_text("0 to review")
    expect(page.locator(".empty")).to_be_visible()

    rows = exported(queue.run, tmp_path)
    items = [DATA["items"][1], {"name": "Tea", "amount": None}]
    assert {name: {key: row[key] for key in DATA} for name, row in rows.items()} == {
        "a": DATA | {"total": 48, "tax": None},
        "b": DATA | {"date": "2025-07-01", "tax": 12345678901234567890},
        "c": DATA | {"payment": "bank transfer", "paid": False, "items": items},
        "d": DATA,
    }


def test_selected_text_fills_the_field_and_rules_are_checked(queue_of, visit, tmp_path):
    records = [invoice(name, {"/total": flag(risk)}) for name, risk in (("a", 0.9), ("b", 0.8))]
    queue = queue_of(records, rules=[ADDS_UP])
    page = visit(queue.app)
    is_on(page, "a", "/total")
    page.locator("mark", has_text="60").click()
    is_on(page, "a", "/items/0/amount")
    page.locator("[data-pointer='/total']").click()
    is_on(page, "a", "/total")
    select_text(page, "1,250.50")
    expect(page.get_by_label("New value for total")).to_have_value("1250.5")
    press(page, "Enter")
    expect(page.locator(".banner")).to_contain_text(
        "The lines add up to 84.00, and the total is 1,250.50."
    )
    is_on(page, "a", "/total")
    press(page, "ArrowUp", "ArrowUp")
    edit(page, "1190.5")
    is_on(page, "b", "/total")
    edit(page, "1")
    expect(page.locator("main:not([aria-busy]) .banner")).to_be_visible()
    press(page, "Shift+Enter")
    expect(page.locator(".empty h2")).to_have_text("The queue is clear")
    rows = exported(queue.run, tmp_path)
    assert (rows["a"]["total"], rows["a"]["items"][1]["amount"]) == (1250.5, 1190.5)
    assert rows["b"]["total"] == 1


def test_a_mounted_app_signs_in_and_shows_markup_as_text(queue_of, visit):
    markup = '<img src=x onerror="document.title=1"><script>document.title=1</script>'
    flags = {"/supplier": flag(0.9, markup, unconstrained=f"{markup}!")}
    record = invoice(markup, flags, markup, supplier=markup) | {"metadata": {markup: markup}}
    queue = queue_of([record, invoice("b", TAX)], settings={"reviewers": {"ada": "token-of-ada"}})
    outer = FastAPI()
    outer.mount("/review", queue.app)
    page = visit(outer, "review")
    page.get_by_label("Token").fill("wrong")
    press(page, "Enter")
    expect(page.locator(".problem")).to_contain_text("not a reviewer's")
    page.keyboard.type("token-of-ada\n")
    is_on(page, markup, "/supplier")
    expect(page.locator(".text")).to_have_text(markup)
    expect(page.locator("main img, main script")).to_have_count(0)
    with page.expect_download() as download:
        press(page, "f")
    assert download.value.suggested_filename == "document.txt"

    page.get_by_role("link", name="Browse").click()
    page.get_by_label("Field", exact=True).select_option("/supplier")
    expect(page.locator("tbody tr")).to_have_count(1)
    expect(page.locator("main img, main script")).to_have_count(0)
    page.get_by_role("button", name="Decide all").click()
    page.get_by_role("button", name="Decide 1 field").click()
    page.get_by_role("button", name="Done").click()
    page.get_by_role("link", name="Dashboard").click()
    expect(page.locator(".tiles .figure").first).to_have_text("1 of 2")
    assert page.title() == "goodform review"
    page.get_by_role("button", name="ada").click()
    page.route("**/sign-out", lambda route: route.abort(), times=1)
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("dialog")).to_contain_text("You are still signed in")
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()


def test_an_unflagged_disagreement_is_listed_and_any_reading_can_be_taken(queue_of, visit):
    readings = {"unconstrained": 48, "independent": 60, "flagged": False}
    queue = queue_of([invoice("a", {"/total": flag(0.1, "disagrees", **readings)})])
    page = visit(queue.app, "#browse?reason=disagrees")
    cells = ["a", "total", "84", "48", "10%", re.compile("the schema"), "Disagrees, not flagged"]
    expect(page.locator("td")).to_have_text(cells)
    page.locator("td a").click()
    is_on(page, "a", "/total")
    expect(page.locator(".notes")).to_contain_text("answers otherwise without the schema")
    page.get_by_role("button", name="Use: Asked on its own").click()
    expect(page.locator(".empty h2")).to_have_text("Nothing to review matches these filters")
    assert queue.service.reviewed("a").data["total"] == 60


def test_an_alternative_is_taken_by_key_or_by_click(queue_of, visit):
    alternatives = [
        {"value": 48, "probability": 0.3, "span": [0, 2]},
        {"value": 60, "probability": 0.1, "span": [3, 5]},
    ]
    flags = {"/total": flag(0.5, "close_alternative", alternatives=alternatives)}
    queue = queue_of([invoice(name, flags) for name in "abc"])
    page = visit(queue.app)
    is_on(page, "a", "/total")
    press(page, "o")
    is_on(page, "b", "/total")
    page.get_by_role("button", name="Use: Also in the document (10%)").click()
    is_on(page, "c", "/total")
    press(page, "3")
    expect(page.locator("#toast")).to_have_text("This field has no value number 3.")
    press(page, "2")
    expect(page.locator(".empty h2")).to_have_text("The queue is clear")
    assert [queue.service.reviewed(name).data["total"] for name in "abc"] == [48, 60, 60]


def test_a_leased_out_queue_waits_and_a_lost_connection_is_told(queue_of, visit):
    queue = queue_of([invoice("a", TAX)])
    bo = queue.reviewer("bo")
    record = bo.next()
    page = visit(queue.app)
    expect(page.locator(".empty")).to_contain_text("1 field is leased out")
    bo.post("release", records=[record["record"]])
    is_on(page, "a", "/tax")
    page.context.set_offline(True)
    press(page, "k")
    expect(page.locator("#alarm")).to_contain_text("Not saved: the server can't be reached")
    page.context.set_offline(False)
    press(page, "k")
    expect(page.locator(".empty h2")).to_have_text("The queue is clear")


def test_a_refused_selection_says_why_and_leaves_the_buttons_working(queue_of, visit):
    queue = queue_of([invoice("a", TAX | {"/total": flag(0.5)}, text="Bakery\nRefund 12,50-")])
    page = visit(queue.app)
    is_on(page, "a", "/tax")
    select_text(page, "Bakery")
    expect(page.locator("#alarm")).to_contain_text("Enter a number such as 1234.50.")
    page.get_by_role("button", name="Keep").click()
    is_on(page, "a", "/total")
    select_text(page, "12,50-")
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".empty h2")).to_have_text("The queue is clear")
    assert queue.service.reviewed("a").data["total"] == -12.5


def test_a_typed_value_is_read_in_a_clerks_terms(queue_of, visit):
    queue = queue_of([invoice("a", {"/date": flag()}, tax=1.234)])
    page = visit(queue.app)
    is_on(page, "a", "/date")
    edit(page, "soon")
    expect(page.locator("#problem")).to_contain_text("Enter a date such as 2026-01-12.")
    page.keyboard.type("4. März 2026")
    expect(page.locator(".editor .hint")).to_have_text("Reads as 2026-03-04")
    press(page, "Escape", "w", "End", "Backspace", "Enter")
    expect(page.locator("#problem")).to_contain_text("check the quotes, commas and brackets")
    press(page, "Escape")
    page.locator("[data-pointer='/tax']").click()
    is_on(page, "a", "/tax")
    press(page, "e", "End", "ArrowLeft", "Backspace", "5", "Enter")
    assert queue.service.reviewed("a").data["tax"] == 1.235


def test_a_failing_rule_holds_the_document_until_it_is_accepted(queue_of, visit, tmp_path):
    rule = ADDS_UP | {"message": "The lines must match the total."}
    queue = queue_of([invoice("a", {"/total": flag(0.9, "rule_failed")}, total=90)], rules=[rule])
    page = visit(queue.app)
    is_on(page, "a", "/total")
    press(page, "k")
    expect(page.locator(".banner")).to_contain_text("held back. The lines must match the total.")
    press(page, "n")
    assert exported(queue.run, tmp_path) == {}
    page.get_by_role("link", name="Review the checks that fail").click()
    page.get_by_role("button", name="Accept it as it is").click()
    expect(page.locator("#progress")).to_have_text("0 to review")
    assert list(exported(queue.run, tmp_path)) == ["a"]


def test_a_reviewer_gets_past_documents_that_are_forgotten_meanwhile(queue_of, visit):
    risks = {"a": 0.9, "b": 0.8, "c": 0.7, "d": 0.6}
    queue = queue_of([invoice(name, {"/tax": flag(risk)}) for name, risk in risks.items()])
    page = visit(queue.app)
    for name in "ab":
        is_on(page, name, "/tax")
        press(page, "k")
    is_on(page, "c", "/tax")
    address = page.url
    press(page, "e")
    page.keyboard.type("98765")
    forget_in_run(queue.run, ["b", "c"], None)

    press(page, "Enter")
    is_on(page, "d", "/tax")
    expect(page.get_by_role("alert")).to_contain_text("Not saved: that document has been deleted")
    assert "98765" not in page.evaluate("JSON.stringify(localStorage)")
    press(page, "b")
    is_on(page, "a", "/supplier")

    page = visit(address)
    expect(page.get_by_role("alert")).to_contain_text("There is no record 3 in this queue")
    go_to(page, "Dashboard")
    expect(page.locator("main")).to_contain_text("That leaves out 2 forgotten documents.")
