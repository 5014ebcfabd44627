"""Progress and messages, which go to standard error."""

import contextlib
import re
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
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
def progress(total: int) -> Iterator[Callable[[Counter[str]], None]]:
    """A bar on a terminal, and a line now and then in a log."""
    console = Console(stderr=True)
    bar = Progress(
        SpinnerColumn(),
        BarColumn(),
        MofNCompleteColumn(),
        TextColumn("{task.description}"),
        TimeElapsedColumn(),
        console=console,
        disable=not console.is_terminal,
        refresh_per_second=2,
    )
    task = bar.add_task("starting the engine and the first documents", total=total)
    done: Counter[str] = Counter()
    logged = 0.0

    def advance(statuses: Counter[str]) -> None:
        nonlocal logged
        done.update(statuses)
        counts = f"{done['review']} to review, {done['failed']} failed"
        bar.update(task, completed=done.total(), description=counts)
        due = done.total() == total or time.monotonic() - logged > _LOG_EVERY_SECONDS
        if due and not console.is_terminal:
            logged = time.monotonic()
            say(f"{done.total()}/{total} documents, {counts}")

    with bar if console.is_terminal else contextlib.nullcontext():
        yield advance
