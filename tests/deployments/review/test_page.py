import contextlib
import re

import pytest
from fastapi import FastAPI
from playwright.sync_api import expect

from tests.support.review.desks import exported, serving
from tests.support.review.runs import ADDS_UP, DATA, flag, invoice

TAX = {"/tax": flag()}

expect.set_options(timeout=30_000)


@pytest.fixture
def visit(chromium):
    """Opens an app in a real browser. No script may fail, or break the page's policy."""
    faults = []
    with contextlib.ExitStack() as stack:

        def open_page(app, path=""):
            url = stack.enter_context(serving(app))
            page = stack.enter_context(chromium.new_context()).new_page()
            page.on("pageerror", lambda error: faults.append(error.message))
            page.on("console", lambda m: "Content Security" in m.text and faults.append(m.text))
            page.goto(url + path)
            return page

        yield open_page
    assert faults == []


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def is_on(page, document, pointer):
    expect(page.locator(".document h2")).to_have_text(document)
    expect(page.locator("main:not([aria-busy]) .current.field")).to_have_attribute(
        "data-pointer", pointer
    )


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
    # Typed without a pause, and so ahead of the server's replies.
    page.keyboard.type("ake2025-07-01\n")
    is_on(page, "b", "/tax")
    page.keyboard.type("e-1\n")
    expect(page.locator("#problem")).to_contain_text("less than the minimum")
    page.keyboard.type("12345678901234567890\n")
    is_on(page, "c", "/payment")
    press(page, "e", "b", "Enter")
    is_on(page, "c", "/paid")
    press(page, "e", "ArrowDown", "Enter", "i")
    is_on(page, "c", "/items/2/name")
    page.keyboard.type("eTea\n")
    press(page, "ArrowUp", "ArrowUp", "ArrowUp", "d")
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
    box = page.evaluate("""() => {
        const nodes = [...document.querySelector(".text").childNodes];
        const node = nodes.find((n) => n.data?.includes("1,250"));
        const range = new Range(), start = node.data.indexOf("1,250");
        range.setStart(node, start), range.setEnd(node, start + 8);
        return range.getBoundingClientRect().toJSON();
    }""")
    page.mouse.move(box["left"] + 1, box["top"] + 5)
    page.mouse.down()
    page.mouse.move(box["right"] - 1, box["top"] + 5)
    page.mouse.up()
    expect(page.get_by_label("New value for total")).to_have_value("1250.5")
    press(page, "Enter")
    expect(page.locator(".banner")).to_contain_text("The rule adds_up would fail")
    is_on(page, "a", "/total")
    press(page, "ArrowUp", "ArrowUp")
    page.keyboard.type("e1190.5\n")
    is_on(page, "b", "/total")
    page.keyboard.type("e1\n")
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
    expect(page.locator(".figure").first).to_have_text("1 of 2")
    assert page.title() == "goodform review"
    page.get_by_role("button", name="ada").click()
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
    queue = queue_of([invoice("a", flags), invoice("b", flags)])
    page = visit(queue.app)
    is_on(page, "a", "/total")
    press(page, "o")
    is_on(page, "b", "/total")
    page.get_by_role("button", name="Use: Also in the document (10%)").click()
    expect(page.locator(".empty h2")).to_have_text("The queue is clear")
    assert [queue.service.reviewed(name).data["total"] for name in "ab"] == [48, 60]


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
