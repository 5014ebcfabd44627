import asyncio
import contextlib

import pytest

from goodform.engine import sharing
from goodform.engine.requests import Request, Sampling
from goodform.engine.sharing import SharedBatch


class Caller:
    """One request, whose sequences run until they are told to end."""

    def __init__(self, batch, prompts):
        self.running = {}
        self.task = asyncio.create_task(self._request(batch, prompts))

    async def _request(self, batch, prompts):
        with batch.request():
            await asyncio.gather(*map(self._sequence, prompts))

    async def _sequence(self, prompt):
        async with sharing.turn(prompt) as turn:
            self.running[turn] = asyncio.Event()
            try:
                await self.running[turn].wait()
            finally:
                del self.running[turn]

    def end(self, count):
        for ending in list(self.running.values())[:count]:
            ending.set()


async def settled():
    for _ in range(10):
        await asyncio.sleep(0)


@pytest.fixture
async def call():
    callers = []

    async def start(batch, prompts):
        callers.append(Caller(batch, prompts))
        await settled()
        return callers[-1]

    yield start
    for caller in callers:
        caller.task.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await caller.task


async def test_a_huge_request_leaves_room_and_gives_way_to_a_later_one(call):
    batch = SharedBatch(32, 64)
    first = await call(batch, [()] * 300)
    second = await call(batch, [()] * 300)
    small = await call(batch, [()])
    assert [len(each.running) for each in (first, second, small)] == [20, 4, 1]
    assert batch.extra_sequences() == 2 * 31
    for _ in range(20):
        first.end(1)
        await settled()
    assert abs(len(first.running) - len(second.running)) <= 1


async def test_a_first_sequence_never_waits_here_and_goes_before_further_ones(call):
    batch = SharedBatch(4, 64)
    huge = await call(batch, [()] * 9)
    others = [await call(batch, [()] * 2) for _ in range(4)]
    assert [len(each.running) for each in (huge, *others)] == [3, 1, 1, 1, 1]
    _, further, _ = huge.running
    assert all(turn.priority < further.priority for each in others for turn in each.running)


async def test_long_prompts_are_read_one_after_another(call):
    chunks = await call(SharedBatch(32, 64), [[number] * 2000 for number in range(9)])
    [first] = chunks.running
    first.note_output()
    await settled()
    assert len(chunks.running) == 2


async def test_the_part_of_a_prompt_that_is_cached_holds_nothing_back(call):
    questions = await call(SharedBatch(32, 64), [[7] * 2000 + [number] for number in range(9)])
    [first] = questions.running
    first.note_output()
    await settled()
    assert len(questions.running) == 9


async def test_a_request_reads_ahead_only_while_it_is_alone(call):
    batch = SharedBatch(32, 64)
    prompts = [[number] * 100 for number in range(20)]
    assert len((await call(batch, prompts)).running) == 11
    assert len((await call(batch, prompts)).running) == 1


async def test_every_sequence_runs_in_the_end_and_an_abandoned_request_frees_its_places(call):
    batch = SharedBatch(4, 64)
    abandoned, other = await call(batch, [()] * 9), await call(batch, [()] * 9)
    abandoned.task.cancel()
    await settled()
    assert len(other.running) == 3
    for _ in range(3):
        other.end(3)
        await settled()
    assert other.task.done()
    assert batch.extra_sequences() == 0


async def test_steps_are_long_only_while_one_request_has_the_engine(call):
    told = []
    batch = SharedBatch(32, 64, told.append)
    await call(batch, [()] * 9)
    assert told == [True]
    small = await call(batch, [()])
    assert told == [True, False]
    small.end(1)
    await settled()
    assert told == [True, False, True]


async def test_the_engines_scheduler_follows_the_limit_on_a_prompts_steps(engine):
    async def steps_beside_a_long_prompt(token):
        """Another sequence gets one token for each step in which the prompt is read."""
        endless = Sampling(1000, ignore_eos=True, top_logprobs=0)
        tokens = []
        other = asyncio.create_task(
            engine.answer(Request((), None, endless, prompts=((5,),)), tokens.extend)
        )
        while not tokens:  # noqa: ASYNC110
            await asyncio.sleep(0.001)
        before = len(tokens)
        await engine.answer(Request((), None, Sampling(1), prompts=((token,) * 800,)))
        other.cancel()
        return len(tokens) - before

    try:
        await engine.host.call_workers("limit_prompt_steps", 8)
        short = await steps_beside_a_long_prompt(6)
    finally:
        await engine.host.call_workers("limit_prompt_steps", 0)
    assert short >= 90 > await steps_beside_a_long_prompt(7)
