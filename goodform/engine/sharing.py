"""Shares one model among the requests of many callers.

vLLM serves sequences in their order of arrival, and one request may bring hundreds. So a request's
first sequence starts at once, and the others wait here until they leave room for other callers.
"""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field

import numpy as np

from goodform.context_variables import set_to

# This part of the batch is kept for requests' first sequences.
_RESERVED_SHARE = 0.25
# A request may run this many sequences for each of the other places that stays free.
_SEQUENCES_A_FREE_PLACE = 5
# A request that is alone may have the prompts of this many steps waiting to be read.
_STEPS_AHEAD_WHEN_ALONE = 16
# In vLLM's queue a further sequence stands as if it had come this much later, so it can't starve.
_DEFERENCE_SECONDS = 60
_PREPARED_AT_ONCE = 8


@dataclass(eq=False)
class _Share:
    """What one request has of the batch, and what it still wants."""

    batch: "SharedBatch"
    running: set["Turn"] = field(default_factory=set)
    waiting: list["Turn"] = field(default_factory=list)
    last_prompt: Sequence[int] = ()
    preparing: asyncio.Semaphore = field(
        default_factory=lambda: asyncio.Semaphore(_PREPARED_AT_ONCE)
    )


@dataclass(eq=False)
class Turn:
    """One sequence's place in the batch."""

    share: _Share | None
    prompt: Sequence[int]
    priority: int = 0
    """For vLLM, which takes the lowest first."""
    unread_tokens: int = 0
    started: asyncio.Event = field(default_factory=asyncio.Event)

    def note_output(self) -> None:
        """Output shows that the engine has read the whole prompt."""
        if self.share and self.unread_tokens:
            self.unread_tokens = 0
            self.share.batch.start_waiting()


_current: ContextVar[_Share | None] = ContextVar("share", default=None)


class SharedBatch:
    """Decides when each sequence of each request goes to the model. Use it in one event loop."""

    def __init__(
        self, size: int, step_tokens: int, use_long_steps: Callable[[bool], None] = lambda _: None
    ) -> None:
        """`step_tokens` is how much of one prompt the engine reads in a step.

        `use_long_steps` lifts that limit, or puts it back.
        """
        self._size = size
        self._unreserved = size - int(_RESERVED_SHARE * size)
        self._step_tokens = step_tokens
        self._use_long_steps = use_long_steps
        self._has_long_steps = False
        self._shares: list[_Share] = []

    @contextlib.contextmanager
    def request(self) -> Iterator[None]:
        """All that is generated inside, in any task, is one request's."""
        share = _Share(self)
        self._shares.append(share)
        self._choose_steps()
        try:
            with set_to(_current, share):
                yield
        finally:
            self._shares.remove(share)
            self.start_waiting()

    def extra_sequences(self) -> int:
        """Beyond one a request. None counts for more than a batch, since it has one replica."""
        wanted = (len(share.running) + len(share.waiting) for share in self._shares)
        return sum(min(count, self._size) - 1 for count in wanted if count)

    def start_waiting(self) -> None:
        """Starts every sequence that may start, from the request that runs the fewest."""
        while waiting := [share for share in self._shares if share.waiting]:
            free = self._unreserved - sum(len(share.running) for share in self._shares)
            ready = [share for share in waiting if self._may_start(share, free)]
            if not ready:
                break
            _start_newest(min(ready, key=lambda share: len(share.running)))
        self._choose_steps()

    def _choose_steps(self) -> None:
        """vLLM lifts the limit by itself for a lone sequence, but not for a lone request."""
        wants_long = self._has_long_steps
        if len(self._shares) > 1:
            wants_long = False
        elif any(len(share.running) > 1 for share in self._shares):
            wants_long = True
        if wants_long != self._has_long_steps:
            self._has_long_steps = wants_long
            self._use_long_steps(wants_long)

    def _may_start(self, share: _Share, free: int) -> bool:
        if not share.running:
            return True
        # Each prompt that is being read makes every step longer, for all callers.
        steps = _STEPS_AHEAD_WHEN_ALONE if len(self._shares) == 1 else 1
        unread = sum(each.unread_tokens for each in share.running)
        has_room = len(share.running) < _SEQUENCES_A_FREE_PLACE * free
        return has_room and unread < steps * self._step_tokens


@contextlib.asynccontextmanager
async def turn(prompt: Sequence[int] = ()) -> AsyncIterator[Turn]:
    """Waits until this sequence may start. Outside a request, as in a job, it never waits."""
    share = _current.get()
    taken = Turn(share, prompt)
    if share is None:
        yield taken
        return
    share.waiting.append(taken)
    try:
        share.batch.start_waiting()
        await taken.started.wait()
        yield taken
    finally:
        if taken in share.running:
            share.running.remove(taken)
            share.batch.start_waiting()
        else:
            share.waiting.remove(taken)


def preparing() -> contextlib.AbstractAsyncContextManager[object]:
    """Held while waiting for a grammar or for images, so that no request fills those queues."""
    share = _current.get()
    return share.preparing if share else contextlib.nullcontext()


def _start_newest(share: _Share) -> None:
    """The newest often goes on from one that has just run, whose prompt is still in the cache."""
    taken = share.waiting.pop()
    taken.priority = int(time.monotonic()) + (_DEFERENCE_SECONDS if share.running else 0)
    taken.unread_tokens = len(taken.prompt) - _common_length(taken.prompt, share.last_prompt)
    share.last_prompt = taken.prompt
    share.running.add(taken)
    taken.started.set()


def _common_length(one: Sequence[int], other: Sequence[int]) -> int:
    length = min(len(one), len(other))
    differences = np.flatnonzero(np.not_equal(one[:length], other[:length]))
    return int(differences[0]) if differences.size else length
