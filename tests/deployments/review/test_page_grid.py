from tests.support.review.browser import edit, expect, is_on, press
from tests.support.review.desks import exported
from tests.support.review.runs import ADDS_UP, DATA, flag, invoice, record_of


def test_line_items_are_edited_in_place_beside_their_sum(queue_of, visit, tmp_path):
    queue = queue_of([invoice("a", {"/items/0/name": flag()}, total=87.5)], rules=[ADDS_UP])
    page = visit(queue.app)
    is_on(page, "a", "/items/0/name")
    lines = page.locator(".sum")
    expect(lines).to_have_text("≠ The lines add up to 84.00, and the total is 87.50.")
    for key, pointer in [
        ("ArrowRight", "/items/0/amount"),
        ("ArrowDown", "/items/1/amount"),
        ("ArrowDown", "/tax"),
        ("ArrowUp", "/items/1/amount"),
        ("ArrowLeft", "/items/1/name"),
        ("i", "/items/2/name"),
    ]:
        press(page, key)
        is_on(page, "a", pointer)
    expect(page.locator("td.waits")).to_have_count(3)
    press(page, "Escape", "k")
    expect(page.locator("#alarm")).to_contain_text("this item is empty")
    press(page, "Enter")
    page.locator("td textarea").fill("Tea")
    press(page, "Tab")
    is_on(page, "a", "/items/2/amount")
    page.keyboard.type("3,50\n")
    expect(lines).to_have_text("✓ The lines add up to 87.50, and the total is 87.50.")
    is_on(page, "a", "/items/0/name")
    press(page, "k")
    tea = {"name": "Tea", "amount": 3.5}
    assert exported(queue.run, tmp_path)["a"]["items"] == [*DATA["items"], tea]


def test_taking_back_the_extracted_list_shows_its_flags_again(queue_of, visit):
    page = visit(queue_of([invoice("a", {"/items/0/name": flag()})]).app)
    is_on(page, "a", "/items/0/name")
    press(page, "d", "ArrowUp")
    expect(page.locator("td.waits")).to_have_count(0)
    page.get_by_role("button", name="Use: Extracted").click()
    expect(page.locator("td.waits")).to_have_text(["Rolls"])


def test_a_long_list_is_fetched_and_saved_by_the_screenful(queue_of, visit):
    items = [{"name": f"Item {n}", "amount": 1} for n in range(2000)]
    flags = {"/items/1249/name": flag(), "/items/3/name": flag(0.5), "/tax": flag(0.4)}
    queue = queue_of([invoice("a", flags, items=items)])
    page = visit(queue.app)
    is_on(page, "a", "/items/1249/name")
    press(page, "ArrowDown")
    is_on(page, "a", "/items/1250/name")
    expect(page.locator(".grid-foot")).to_contain_text("Rows 1,251 to 1,300 of 2,000")
    press(page, "ArrowLeft")
    is_on(page, "a", "/items/1249/amount")
    press(page, "ArrowLeft")
    with page.expect_response("**/decisions?*") as reply:
        edit(page, "Tea")
    assert len(reply.value.body()) < 100_000
    is_on(page, "a", "/items/3/name")
    assert queue.service.reviewed("a").data["items"][1249]["name"] == "Tea"


def test_a_list_inside_an_item_has_a_grid_of_its_own(queue_of, visit):
    names = {"type": "array", "items": {"type": "string"}}
    box = {"type": "object", "properties": {"label": {"type": "string"}, "holds": names}}
    data = [{"label": "A", "holds": ["nuts", "bolts"]}, {"label": "B", "holds": []}]
    record = record_of("a", data, {"/0/holds/1": flag()})
    queue = queue_of([record], schema={"type": "array", "items": box})
    page = visit(queue.app)
    is_on(page, "a", "/0/holds/1")
    expect(page.locator(".inner td.field")).to_have_text(["nuts", "bolts"])
    press(page, "Shift+I")
    page.keyboard.type("pins\n")
    is_on(page, "a", "/0/holds/2")
    assert queue.service.reviewed("a").data[0]["holds"] == ["nuts", "pins", "bolts"]


def test_tab_opens_the_next_cell_so_that_letters_are_never_commands(queue_of, visit):
    line = {"name": {"type": "string"}, "unit": {"enum": ["kg", "m"]}, "2024": {"type": "string"}}
    schema = {"type": "array", "items": {"type": "object", "properties": line}}
    data = [{"name": "Rice", "unit": None, "2024": "x"}]
    queue = queue_of([record_of(n, data, {"/0/name": flag()}) for n in "ab"], schema=schema)
    page = visit(queue.app)
    is_on(page, "a", "/0/name")
    expect(page.locator("thead th")).to_have_text(["name", "unit", "2024"])
    press(page, "e", "R", "Tab", "Tab")
    page.keyboard.type("Salad\n")
    is_on(page, "b", "/0/name")
    assert queue.service.reviewed("a").data == [{"name": "R", "unit": None, "2024": "Salad"}]
    assert queue.service.reviewed("b").review.decisions == ()


def test_typing_follows_its_row_when_a_colleague_deletes_another(queue_of, visit):
    items = [{"name": name, "amount": 1} for name in "xyz"]
    queue = queue_of([invoice("a", {"/items/1/amount": flag()}, items=items)])
    page = visit(queue.app)
    is_on(page, "a", "/items/1/amount")
    press(page, "e", "7")
    colleague = queue.reviewer(page.locator("#who").inner_text())
    colleague.save(colleague.get("records/1")["record"], ("delete", "/items/0"))
    page.reload()
    is_on(page, "a", "/items/0/amount")
    expect(page.locator("#problem")).to_contain_text("has changed since you typed this")
    press(page, "Enter")
    assert [item["amount"] for item in queue.service.reviewed("a").data["items"]] == [7, 1]
