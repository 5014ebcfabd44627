"""What a reviewer does on the page."""

from playwright.sync_api import expect

from tests.support.receipts import assert_is_on_the_total

expect.set_options(timeout=30_000)

_RECTANGLE_OF_WORDS = """(words) => {
    const nodes = document.createTreeWalker(document.querySelector(".text"), NodeFilter.SHOW_TEXT);
    while (!nodes.nextNode().data.includes(words));
    const range = new Range(), start = nodes.currentNode.data.indexOf(words);
    range.setStart(nodes.currentNode, start);
    range.setEnd(nodes.currentNode, start + words.length);
    return range.getBoundingClientRect().toJSON();
}"""


def settle(page):
    page.wait_for_selector("main:not([aria-busy])")


def press(page, *keys):
    """Waits for the page after each key, as a person who is looking at it does."""
    for key in keys:
        page.keyboard.press(key)
        settle(page)


def edit(page, text):
    press(page, "e")
    page.keyboard.type(text)
    press(page, "Enter")


def is_on(page, document, pointer):
    expect(page.locator(".document h2")).to_have_text(document)
    expect(page.locator("main:not([aria-busy]) .current.field")).to_have_attribute(
        "data-pointer", pointer
    )


def drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=3)
    page.mouse.up()
    settle(page)


def select_text(page, words):
    box = page.evaluate(_RECTANGLE_OF_WORDS, words)
    drag(page, (box["left"] + 1, box["top"] + 5), (box["right"] - 1, box["top"] + 5))


def go_to(page, name):
    page.get_by_role("navigation").get_by_role("link", name=name).click()


def assert_total_is_boxed(page):
    """The current box is in view, and lies on the red ink of the image under it."""
    box = page.locator(".box.current")
    expect(box).to_be_in_viewport()
    image = page.locator(".paper:has(.box.current) img")
    png = page.request.get(image.evaluate("(image) => image.src")).body()
    inner, outer = box.bounding_box(), image.bounding_box()
    left, top = (
        (inner["x"] - outer["x"]) / outer["width"],
        (inner["y"] - outer["y"]) / outer["height"],
    )
    width, height = inner["width"] / outer["width"], inner["height"] / outer["height"]
    assert_is_on_the_total([left, top, left + width, top + height], png)
