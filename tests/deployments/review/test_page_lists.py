"""Browse, bulk decisions and the Dashboard."""

import re

from tests.support.review.browser import expect, go_to, is_on, press
from tests.support.review.desks import backlog
from tests.support.review.runs import failed, flag, invoice

TAX = {"/tax": flag()}


def test_browse_keeps_its_page_and_filters_on_back(queue_of, visit):
    records = [invoice(f"r{n}", TAX | {"/paid": flag(0.5)}) for n in range(60)]
    page = visit(queue_of([*records, failed("broken")]).app, "#browse")
    page.get_by_label("Field", exact=True).select_option("/tax")
    expect(page.locator(".sheet h2")).to_have_text("60 fields")
    page.get_by_role("button", name="Next").click()
    page.get_by_role("link", name="r55").click()
    is_on(page, "r55", "/tax")
    page.go_back()
    expect(page.locator(".sheet .actions")).to_contain_text("51 to 60")
    expect(page.get_by_label("Field", exact=True)).to_have_value("/tax")
    go_to(page, "Dashboard")
    page.get_by_role("link", name="List the failed documents").click()
    expect(page.locator("td")).to_have_text(["broken", "in.jsonl:broken", "The file is damaged."])


def test_a_bulk_decision_does_what_it_said_and_can_be_undone_later(queue_of, visit):
    queue = queue_of([invoice(name, TAX) for name in "abc"])
    bo = queue.reviewer("bo")
    bo.next()
    page = visit(queue.app, "#browse?field=/tax")
    page.get_by_role("button", name="Decide all").click()
    page.get_by_label("Decision").select_option("edit")
    page.get_by_label("The value").fill("1.204,50")
    box = page.get_by_role("dialog")
    expect(box).to_contain_text("read as 1204.5.This decides 2 fields in 2 documents")
    expect(box).to_contain_text("It leaves 1 field in documents that someone has open")
    page.get_by_role("button", name="Decide 2 fields").click()
    expect(box).to_contain_text("Decided 2 fields.")
    press(page, "Escape")
    page.get_by_label("State").select_option("bulk")
    expect(page.locator("td .badge")).to_have_text(["Changed in bulk"] * 2)

    bo.post("records/2/lease")
    page.reload()
    page.locator(".bulks").get_by_role("button", name="Undo").click()
    page.get_by_role("button", name="Undo it").click()
    expect(box).to_contain_text("Undone in 2 documents.")
    assert backlog(queue.service) == 3


def test_the_dashboard_leads_with_a_bound_and_keeps_up(queue_of, visit):
    queue = queue_of([invoice(str(n)) for n in range(10)], sample=0.05)
    page = visit(queue.app, "#dashboard")
    errors = page.locator(".errors")
    expect(errors.locator(".figure")).to_have_text("Not known yet")
    queue.reviewer().clear()
    expect(errors.locator(".figure")).to_have_text(re.compile(r"at most \d\d%"))
    expect(errors).to_contain_text("Too few spot checks to rely on")
    errors.get_by_role("button", name="Draw").click()
    expect(errors.get_by_role("link", name="spot checks")).to_be_visible()
    queue.reviewer().clear()
    expect(errors.locator(".figure")).to_have_text("at most 5%")
    expect(errors).not_to_contain_text("Too few")
