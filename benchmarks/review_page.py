"""Times the review page in Chromium, on a large document beside a small one.

    python -m benchmarks.review_page

It opens a PDF of 100 pages and one of 1 page, and saves a cell in lists of 2,000 and of 20 items.
"""

import contextlib
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from playwright.sync_api import Browser, Page, sync_playwright

from goodform.deployments.review.app import ReviewAccess, review_app
from goodform.records.record import Record
from goodform.records.record_json import from_json
from goodform.review import ReviewService
from goodform.settings import Settings
from tests.documents.readers.files import pdf
from tests.support.receipts import draw_receipt
from tests.support.review.desks import serving
from tests.support.review.files import paged_record
from tests.support.review.runs import ADDS_UP, contract_and_schema, flag, invoice

ROUNDS = 21
MOST_OPENING_RATIO = 1.3

# Timed inside the page, since Playwright itself takes tens of milliseconds to notice a change.
_UNTIL = """(selector) => new Promise((done) => {
    const isThere = () => document.querySelector(selector);
    const look = () => (isThere() ? done(performance.now()) : setTimeout(look, 2));
    look();
})"""


class Sample(NamedTuple):
    milliseconds: float
    reply_bytes: int = 0


def full_page(canvas: Any) -> None:
    for line in range(45):
        canvas.drawString(
            50, 780 - 16 * line, f"Clause {line}: the goods stay ours until paid for. " * 2
        )


@contextlib.contextmanager
def queue_of(record: Record, file: bytes | None = None) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        service = ReviewService.open(f"{folder}/review.sqlite3", sample=0.02)
        terms = contract_and_schema(rules=[ADDS_UP])
        service.add_online(record, *terms, ("in.pdf", file) if file else None)
        with (
            contextlib.closing(service),
            serving(review_app(service, ReviewAccess.of(Settings()))) as url,
        ):
            yield url


def file_of(pages: int) -> contextlib.AbstractContextManager[str]:
    content = pdf(*[full_page] * (pages - 1), draw_receipt)
    return queue_of(paged_record(content, "in.pdf"), content)


def list_of(length: int) -> contextlib.AbstractContextManager[str]:
    """Every tenth name is flagged."""
    items = [{"name": f"Item {n}", "amount": 1} for n in range(length)]
    text = "\n".join(f"Item {n} | 1" for n in range(length))
    flags = {f"/items/{n}/name": flag() for n in range(0, length, 10)} | {"/tax": flag(0.5)}
    return queue_of(from_json(invoice("a", flags, text, items=items, total=length)))


def open_page(page: Page, url: str) -> Sample:
    """Milliseconds until the value's page and its box are drawn."""
    page.goto("about:blank")
    page.goto(url)
    return Sample(page.evaluate(_UNTIL, ".paper:has(.box.current) img"))


def save_cell(page: Page, url: str) -> Sample:
    """Milliseconds from Enter until the page is ready for the next key."""
    page.goto("about:blank")
    page.goto(f"{url}#review?record=1&at=/items/1/name")
    page.wait_for_selector("main:not([aria-busy]) td.current")
    page.keyboard.press("e")
    page.locator("td textarea").fill(f"Name at {time.time()}")
    page.evaluate("addEventListener('keydown', () => (window.pressed = performance.now()), true)")
    with page.expect_response("**/decisions?*") as reply:
        page.keyboard.press("Enter")
        ended = page.evaluate(_UNTIL, "main:not([aria-busy]) td.current:not(.editing)")
    return Sample(ended - page.evaluate("window.pressed"), len(reply.value.body()))


def compare(
    browser: Browser, measure: Callable[[Page, str], Sample], urls: dict[str, str]
) -> float:
    """The two take turns. Returns the ratio of the second's median to the first's."""
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    rounds = [[measure(page, url) for url in urls.values()] for _ in range(ROUNDS + 1)][1:]
    medians = []
    for name, samples in zip(urls, zip(*rounds, strict=True), strict=True):
        times = [sample.milliseconds for sample in samples]
        medians.append(statistics.median(times))
        size = f", {samples[0].reply_bytes / 1000:.0f} kB" if samples[0].reply_bytes else ""
        print(f"{name}: median {medians[-1]:.0f} ms, {min(times):.0f} to {max(times):.0f}{size}")
    print(f"Ratio: {medians[1] / medians[0]:.2f}")
    return medians[1] / medians[0]


def main() -> None:
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        with file_of(1) as short, file_of(100) as long:
            ratio = compare(browser, open_page, {"Open 1 page": short, "Open 100 pages": long})
        with list_of(20) as short, list_of(2000) as long:
            compare(browser, save_cell, {"Save in 20 items": short, "Save in 2,000 items": long})
    if ratio > MOST_OPENING_RATIO:
        sys.exit(f"The target for opening is a ratio of at most {MOST_OPENING_RATIO}.")


if __name__ == "__main__":
    main()
