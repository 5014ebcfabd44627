"""Has something done again whenever reviewers have decided more, or a record has been forgotten."""

import logging
import threading
import time
from collections.abc import Callable

from goodform.errors import GoodformError, one_line
from goodform.review.store.repository import RecordRepository

logger = logging.getLogger(__name__)

_PAUSE_SECONDS = 3
_PAUSE_PER_SECOND_OF_WORK = 20


class DecisionWatcher:
    """`update` returns False if it can't be done yet."""

    def __init__(self, repository: RecordRepository, update: Callable[[], bool]) -> None:
        self._repository = repository
        self._update = update
        self._done_for = 0, 0
        self._one_at_a_time = threading.Lock()

    def follow(self, stop: threading.Event) -> None:
        pause: float = _PAUSE_SECONDS
        while not stop.wait(pause):
            started = time.monotonic()
            self.catch_up()
            # Going through a large run must not take up the machine.
            pause = max(_PAUSE_SECONDS, _PAUSE_PER_SECOND_OF_WORK * (time.monotonic() - started))

    def catch_up(self) -> None:
        with self._one_at_a_time:
            latest = self._done_for
            try:
                latest = self._repository.latest_decision(), self._repository.last_forgotten()
                if latest != self._done_for and self._update():
                    self._done_for = latest
            except GoodformError as cause:
                # It is tried again after the next decision.
                if latest != self._done_for:
                    logger.warning("the report is not up to date: %s", one_line(cause))
                self._done_for = latest
