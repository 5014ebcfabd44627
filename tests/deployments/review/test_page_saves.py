"""No edit is lost, and no decision is made on what was never shown."""

from tests.support.review.browser import edit, expect, go_to, is_on, press, settle
from tests.support.review.runs import ADDS_UP, DATA, flag, invoice

TAX = {"/tax": flag()}
SAVES = "**/decisions?*"


def decisions_on(queue, name):
    return [(each.action, each.pointer) for each in queue.service.reviewed(name).review.decisions]


def lose_the_reply(route):
    route.fetch()
    route.abort()


def test_a_draft_outlives_the_tab_and_is_undone_a_step_at_a_time(queue_of, visit, database):
    records = [invoice("a", {"/total": flag(0.99)}), invoice("b", TAX)]
    queue = queue_of(records, database, rules=[ADDS_UP])
    page = visit(queue.app)
    is_on(page, "a", "/total")
    edit(page, "100")
    press(page, "ArrowUp", "ArrowUp")
    edit(page, "30")

    def has_draft(words):
        expect(page.locator("main:not([aria-busy]) .record .names p")).to_have_text(words)
        expect(page.locator("[data-pointer='/total']")).to_contain_text("100")

    press(page, "Escape")
    has_draft("2 unsaved changes")
    page.reload()
    has_draft("2 unsaved changes")
    for come_back in (page.go_back, lambda: go_to(page, "Review")):
        go_to(page, "Dashboard")
        expect(page.locator(".tiles")).to_be_visible()
        come_back()
        has_draft("2 unsaved changes")
    page.get_by_label("Search").fill("in.jsonl:b")
    press(page, "Enter")
    is_on(page, "b", "/tax")
    page.get_by_role("link", name="1 unsaved draft").click()
    has_draft("2 unsaved changes")

    # Another browser, while the first still holds its leases.
    page = visit(queue.app)
    has_draft("2 unsaved changes")
    press(page, "n")
    is_on(page, "b", "/tax")
    press(page, "u")
    has_draft("1 unsaved change")
    edit(page, "40")
    is_on(page, "b", "/tax")
    assert queue.service.reviewed("a").data["items"][1]["amount"] == 40
    page.reload()
    is_on(page, "b", "/tax")
    press(page, "u")
    has_draft("1 unsaved change")
    page.get_by_role("button", name="Discard 1 change").click()
    expect(page.locator("#drafts")).to_be_hidden()
    assert queue.service.reviewed("a").data == DATA


def test_what_is_being_typed_is_not_dropped(queue_of, visit):
    queue = queue_of([invoice("a", TAX)])
    page = visit(queue.app)
    is_on(page, "a", "/tax")
    press(page, "e", "4", "2")
    typed = page.get_by_label("New value for tax")
    page.locator("[data-pointer='/total']").click()
    expect(page.locator("#problem")).to_contain_text("Press Enter to save this")
    page.reload()
    expect(typed).to_have_value("42")
    go_to(page, "Browse")
    expect(page.locator("tbody tr")).to_have_count(1)
    go_to(page, "Review")
    expect(typed).to_have_value("42")

    same_person = queue.reviewer(page.locator("#who").inner_text())
    same_person.save(same_person.get("records/1")["record"], ("keep", "/paid"))
    press(page, "Enter")
    expect(page.locator("#alarm")).to_contain_text("has changed this record")
    expect(typed).to_have_value("42")
    press(page, "Enter")
    assert queue.service.reviewed("a").data["tax"] == 42


def test_a_lost_reply_is_asked_for_again(queue_of, visit):
    queue = queue_of([invoice("a", TAX | {"/items/0/name": flag(0.99)})])
    page = visit(queue.app)
    is_on(page, "a", "/items/0/name")
    page.route(SAVES, lose_the_reply, times=1)
    press(page, "d")
    expect(page.locator("#toast")).to_contain_text("Deleted")
    assert decisions_on(queue, "a") == [("delete", "/items/0")]
    page.route("**/undo?*", lose_the_reply, times=1)
    press(page, "u")
    expect(page.locator("#toast")).to_contain_text("Undone")
    assert queue.service.reviewed("a").data == DATA

    page.route(SAVES, lose_the_reply)
    press(page, "k")
    expect(page.locator("#alarm")).to_contain_text("may or may not have been saved")
    page.unroute(SAVES)
    press(page, "k")
    is_on(page, "a", "/tax")
    assert [action for action, _ in decisions_on(queue, "a")] == ["delete", "undo", "keep"]


def test_keys_pressed_while_a_save_hangs_decide_nothing(queue_of, visit):
    flags = TAX | {"/total": flag(0.5)}
    queue = queue_of([invoice("a", flags), invoice("b", flags)])
    page = visit(queue.app)
    hanging = []
    page.route(SAVES, lambda route: hanging.append(route))
    for pointer, then in (("/tax", ("a", "/total")), ("/total", ("b", "/tax"))):
        is_on(page, "a", pointer)
        page.keyboard.type("kkkk")
        expect(page.locator("#busy")).to_have_text("Saving…")
        page.wait_for_timeout(600)
        hanging.pop().continue_()
        settle(page)
        is_on(page, *then)
        expect(page.locator("#toast")).to_contain_text("were ignored")
    assert (decisions_on(queue, "a"), decisions_on(queue, "b")) == (
        [("keep", "/tax"), ("keep", "/total")],
        [],
    )


def test_a_double_click_decides_one_field(queue_of, visit):
    queue = queue_of([invoice(name, TAX) for name in "ab"])
    page = visit(queue.app)
    is_on(page, "a", "/tax")
    page.get_by_role("button", name="Keep").click()
    is_on(page, "b", "/tax")
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    settle(page)
    assert (decisions_on(queue, "a"), decisions_on(queue, "b")) == ([("keep", "/tax")], [])
