"""What the review database says, read so that its troubles never hold up a scrape."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

_FRESH_SECONDS = 2
_PATIENCE_SECONDS = 2

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ReviewFigures:
    """The review queue's figures for one version of a contract."""

    contract: tuple[str, int]
    backlog: int
    accuracy: float | None = None
    model: str = ""


class ReviewMetricsReader:
    """Runs the query on a thread, at most once every few seconds."""

    def __init__(self, query: Callable[[], Iterable[ReviewFigures]]) -> None:
        self._query = query
        self._found: tuple[ReviewFigures, ...] = ()
        self._ended = -math.inf
        self._thread: threading.Thread | None = None
        self._lock = threading.Lock()

    def read(self) -> tuple[ReviewFigures, ...]:
        """Gives nothing if the query fails, and the previous answer while it is slow."""
        with self._lock:
            is_running = self._thread and self._thread.is_alive()
            if not is_running and time.monotonic() - self._ended > _FRESH_SECONDS:
                self._thread = threading.Thread(target=self._ask, daemon=True)
                self._thread.start()
                self._thread.join(_PATIENCE_SECONDS)
            return self._found

    def _ask(self) -> None:
        try:
            self._found = tuple(self._query())
        except Exception as cause:
            self._found = ()
            logger.warning("Could not read the review metrics: %s", type(cause).__name__)
        self._ended = time.monotonic()
