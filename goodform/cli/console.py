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
    # When the first results came, and how many documents were done by then.
    first: tuple[float, int] | None = None

    def advance(statuses: Counter[str]) -> None:
        nonlocal last_logged, first
        done.update(statuses)
        count = earlier + done.total()
        now = time.monotonic()
        if first is None:
            first = now, count
        # Once there is enough to go by, the engines' start is left out of the rate.
        since, before = first if now - first[0] > _LOG_EVERY_SECONDS else (started, earlier)
        rate = (count - before) / (now - since)
        left = datetime.timedelta(seconds=round((total - count) / rate))
        line = (
            f"{count}/{total} documents, {rate:,.2f} a second, {left} left, "
            f"{done['review']} flagged, {done['failed']} failed"
        )
        bar.update(task, completed=count, description=line)
        due = count == total or now - last_logged > _LOG_EVERY_SECONDS
        if due and not console.is_terminal:
            last_logged = now
            say(line)

    with bar if console.is_terminal else contextlib.nullcontext():
        yield advance
