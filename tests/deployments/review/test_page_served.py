import json

from tests.deployments.test_extract import send_file
from tests.support.receipts import scanned_receipt
from tests.support.review.browser import assert_total_is_boxed, edit, expect
from tests.support.schemas import record as object_of

# Even a model with random weights must give the one of these that the receipt has.
SCHEMA = json.dumps(object_of(total={"type": "string", "pattern": "^186[.]50$|^9{30}$"}))


def test_an_upload_is_reviewed_on_its_page_at_the_endpoint(server, visit):
    fields = {"id": "seen-in-a-browser", "schema": SCHEMA, "on_absent": "allow"}
    send_file(server, "photo.png", scanned_receipt(), **fields)
    page = visit(f"{server.url}/review/", "#browse?q=seen-in-a-browser&state=all")
    page.get_by_role("link", name="seen-in-a-browser").first.click()
    page.locator("[data-pointer='/total']").click()
    assert_total_is_boxed(page)
    edit(page, "9" * 30)
    expect(page.locator("#toast")).to_contain_text("Changed: total")
    assert server.http.get("/v1/records/seen-in-a-browser").json()["data"]["total"] == "9" * 30
