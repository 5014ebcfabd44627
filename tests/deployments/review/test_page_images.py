"""Reviewing on the page's image."""

import io

import pytest

from goodform.documents.readers import ReadOptions, read_documents
from goodform.records.record import Alternative, ContractId, FieldAudit, Record
from goodform.storage import storage_path
from tests.documents.readers.files import pdf
from tests.support.receipts import RECEIPT_PDF, TOTAL, draw_receipt
from tests.support.review.browser import assert_total_is_boxed, drag, expect, is_on, press, settle
from tests.support.review.files import span_in
from tests.support.review.runs import DATA

PAGES = [f"Terms, sheet {number}" for number in range(1, 101)]
PAGES[59] = draw_receipt
PAGES[79] = "Tax: see the annex"
LONG_PDF = pdf(*PAGES)


@pytest.fixture(scope="module")
def long_record():
    [document] = read_documents(io.BytesIO(LONG_PDF), "long.pdf", ReadOptions())
    start, _ = span_in(document, "12 Quay")
    runner_up = Alternative(12, 0.3, (start, start + 2))
    fields = {
        "/supplier": FieldAudit(0.5, True, ("low_probability",), span_in(document, "Harbour")),
        "/tax": FieldAudit(0.8, True, ("maybe_missed",)),
        "/total": FieldAudit(0.9, True, (), span_in(document, TOTAL), alternatives=(runner_up,)),
    }
    data = DATA | {"supplier": "Harbour", "tax": None, "total": 186.5}
    return Record(document, ContractId("invoice", 1), True, data, fields)


@pytest.fixture
def queue(queue_of_file, long_record, tmp_path):
    return queue_of_file(
        storage_path(str(tmp_path / "long.pdf")), "long.pdf", LONG_PDF, long_record
    )


def middle_of(page, record, words):
    """Where the first of these words is on the screen."""
    start, _ = span_in(record.document, words)
    [found] = record.document.boxes((start, start + 1))
    paper = page.locator(f".paper[data-page='{found.page}']").bounding_box()
    x, y = (found.box.left + found.box.right) / 2, (found.box.top + found.box.bottom) / 2
    return paper["x"] + x * paper["width"], paper["y"] + y * paper["height"]


def test_a_long_file_opens_at_the_value_and_fetches_only_the_pages_in_view(queue, visit):
    page = visit(queue.app)
    is_on(page, "long.pdf", "/total")
    assert_total_is_boxed(page)
    expect(page.get_by_label("Page", exact=True)).to_have_value("60")
    expect(page.locator(".box.value")).to_have_count(2)
    expect(page.locator(".box.offer")).to_have_attribute("data-key", "1")
    fetched = page.evaluate("performance.getEntriesByType('resource').map((each) => each.name)")
    assert 1 <= sum("/pages/" in url for url in fetched) <= 3

    width = page.locator(".paper").first.bounding_box()["width"]
    press(page, "+", "+", "+")
    assert page.locator(".paper").first.bounding_box()["width"] == pytest.approx(2 * width, abs=1)
    expect(page.locator(".box.current")).to_be_in_viewport()
    press(page, "t")
    expect(page.locator("mark.current")).to_be_in_viewport()
    press(page, "t", "0")
    assert_total_is_boxed(page)
    # A headless browser has no PDF viewer, so the link is caught as it is followed.
    page.evaluate(
        "HTMLAnchorElement.prototype.click = function () { window.opened = this.href }; 0"
    )
    press(page, "f")
    assert page.evaluate("window.opened").endswith("/original#page=60")


def test_words_are_picked_by_a_click_or_a_drag(queue, long_record, visit):
    page = visit(queue.app)
    is_on(page, "long.pdf", "/total")
    page.mouse.click(*middle_of(page, long_record, "12 Quay"))
    expect(page.get_by_label("New value for total")).to_have_value("12")
    press(page, "Enter")

    is_on(page, "long.pdf", "/tax")
    expect(page.locator(".paper[data-page='80'] .box.lead")).to_be_in_viewport()
    expect(page.locator("p.lead")).to_contain_text("seems to name it")
    press(page, "k")

    is_on(page, "long.pdf", "/supplier")
    drag(page, *(middle_of(page, long_record, words) for words in ("Harbour", "Bristol")))
    name = "Harbour Print Limited 12 Quay Street, Bristol"
    expect(page.get_by_label("New value for supplier")).to_have_value(name)
    press(page, "Enter")
    reviewed = queue.service.reviewed("long.pdf")
    assert (reviewed.data["supplier"], reviewed.data["total"]) == (name, 12)
    assert reviewed.document.text[slice(*reviewed.fields["/total"].span)] == "12"


def test_words_are_found_on_any_page(queue, visit):
    page = visit(queue.app)
    is_on(page, "long.pdf", "/total")
    press(page, "Control+f")
    page.keyboard.type("SHEET  9")
    expect(page.locator(".find .hint")).to_have_text("1 of 11")
    press(page, "Shift+Enter")
    expect(page.locator(".paper[data-page='99'] .box.chosen").first).to_be_in_viewport()
    page.keyboard.type("(")
    expect(page.locator(".find .hint")).to_have_text("Not found")
    press(page, "Escape", "PageUp")
    expect(page.locator(".paper[data-page='98'] img")).to_be_in_viewport()
    assert queue.service.reviewed("long.pdf").review.decisions == ()


def test_an_original_in_s3_is_shown_and_its_text_once_it_is_gone(
    queue_of_file, visit, s3, postgres
):
    path = storage_path(f"s3://{s3.new_bucket()}/in/receipt.pdf")
    page = visit(queue_of_file(path, str(path), RECEIPT_PDF, database=postgres()).app)
    assert_total_is_boxed(page)
    path.delete()
    page.reload()
    settle(page)
    expect(page.locator("#alarm")).to_contain_text("is no longer at")
    expect(page.locator("mark.current")).to_have_text(TOTAL)
