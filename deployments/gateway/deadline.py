"""The time that one request may take, counted from its arrival."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass, field, replace

from goodform.errors import HttpError


def _now() -> float:
    return asyncio.get_running_loop().time()


@dataclass(frozen=True)
class Deadline:
    seconds: float
    began: float = field(default_factory=_now)

    def at_most(self, seconds: float | None) -> "Deadline":
        """A caller can only shorten it."""
        return replace(self, seconds=min(self.seconds, seconds or self.seconds))

    def with_at_least(self, seconds_left: float) -> "Deadline":
        return replace(self, began=max(self.began, _now() + seconds_left - self.seconds))

    @contextlib.asynccontextmanager
    async def enforced(
        self, missed: str = "the request was not done", param: str | None = None
    ) -> AsyncIterator[None]:
        """Raises HttpError. Don't yield inside, or the timeout would cancel the consumer."""
        try:
            async with asyncio.timeout_at(self.began + self.seconds):
                yield
        except TimeoutError:
            reason = f"{missed} within {self.seconds:g} s"
            raise HttpError(504, "deadline_exceeded", reason, param) from None
