"""Text for the terminal. Progress and messages go to standard error."""

import contextlib
import datetime
import math
import re
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator

from rich.console import Console
from rich.progress import (
    BarColumn,
    Progress,
    SpinnerColumn,
    TextColumn,
    TimeElapsedColumn,
)

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_LOG_EVERY_SECONDS = 10
_SECONDS_TO_ESTIMATE = 10


def printable(text: str) -> str:
    """A document's text must not be able to steer the terminal."""
    return _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


@contextlib.contextmanager
def progress(total: int, earlier: int) -> Iterator[Callable[[Counter[str]], None]]:
    """A bar on a terminal, and a line now and then in a log. `earlier` rows are already done."""
    console = Console(stderr=True)
    columns = SpinnerColumn(), BarColumn(), TextColumn("{task.description}"), TimeElapsedColumn()
    bar = Progress(*columns, console=console, disable=not console.is_terminal, refresh_per_second=2)
    task = bar.add_task("starting", total=total, completed=earlier)
    done: Counter[str] = Counter()
    started = time.monotonic()
    last_logged = -math.inf
    # When a model's first results came, and how many documents were done by then.
    first: tuple[float, int] | None = None

    def advance(statuses: Counter[str]) -> None:
        nonlocal last_logged, first
        done.update(statuses)
        count = earlier + done.total()
        now = time.monotonic()
        # A row that can't be read fails without waiting for the model to start.
        if first is None and done.total() > done["failed"]:
            first = now, count
        pace = ""
        if first and now - first[0] > _SECONDS_TO_ESTIMATE and count > first[1]:
            pace = _pace((count - first[1]) / (now - first[0]), total - count)
        elif count == total and done.total():
            pace = _pace(done.total() / (now - started), 0)
        line = f"{count}/{total} documents, {pace}{done['review']} flagged, {done['failed']} failed"
        bar.update(task, completed=count, description=line)
        due = count == total or now - last_logged > _LOG_EVERY_SECONDS
        if due and not console.is_terminal:
            last_logged = now
            say(line)

    with bar if console.is_terminal else contextlib.nullcontext():
        yield advance


def _pace(rate: float, documents_left: int) -> str:
    return (
        f"{rate:,.2f} a second, {datetime.timedelta(seconds=round(documents_left / rate))} left, "
    )
