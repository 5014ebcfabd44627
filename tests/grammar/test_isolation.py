import asyncio
import os
import pickle
import signal

import psutil
import pytest

from goodform.errors import CompileLimitError, ConstraintError
from goodform.grammar import Choice, Gbnf, JsonSchema
from goodform.grammar.backends.xgrammar import XgrammarBackend
from goodform.grammar.isolation import CompileLimits, IsolatedCompiler
from goodform.grammar.masks.packing import unpack
from tests.support.schemas import TICKET, record

# xgrammar scans the vocabulary again for each of these wide classes.
SLOW = Gbnf('root ::= "(" root ")" | ' + " ".join(f"[^\\u{n:04x}]*" for n in range(256, 3000)))


class Faulty:
    """Stands for a schema whose compile goes wrong, by doing so when it is first read."""

    def __init__(self, code):
        self.code = code

    def __reduce__(self):
        return eval, (f"type('', (dict,), {{'items': lambda _: {self.code}}})(a=1)",)


@pytest.fixture(scope="module")
async def isolated(vocabulary):
    compiler = IsolatedCompiler(vocabulary, CompileLimits(seconds=1, megabytes=200))
    await compiler.start()
    yield compiler
    process = compiler._server[0]
    compiler.stop()
    assert await process.wait() == 0


async def test_a_grammar_and_a_refusal_come_back(isolated, compiler):
    packed = await isolated.compile(JsonSchema(TICKET))
    assert unpack(packed.payload, compiler._masks).plan.backend == "llguidance"
    with pytest.raises(ConstraintError) as raised:
        await isolated.compile(JsonSchema(record(a={"type": "text"})))
    assert raised.value.pointer == "/properties/a/type"


async def test_compiled_bytes_are_kept_where_they_load_faster(isolated, compiler):
    classes = " ".join(f"[^{letter}]" for letter in "abcdef")
    packed = await isolated.compile(Gbnf(f'root ::= "(" root ")" | {classes}'))
    plan, dumped = pickle.loads(packed.payload)
    assert (plan.backend, bool(dumped)) == ("xgrammar", True)
    tokens = compiler._masks.vocabulary.spell(b"(zzzzzz)")
    assert unpack(packed.payload, compiler._masks).allowed_tokens(tokens) == len(tokens)


async def test_compiles_that_hang_crash_or_swell_are_stopped_and_harm_no_other(isolated):
    faults = ["__import__('time').sleep(999)", "__import__('os').abort()", "[b'x' * 2**29] and []"]
    finished = []

    async def attempt(constraint):
        try:
            return await isolated.compile(constraint)
        finally:
            finished.append(constraint)

    healthy = JsonSchema(TICKET)
    bad = [SLOW, *(JsonSchema(Faulty(code)) for code in faults)]
    *stopped, packed = await asyncio.gather(*map(attempt, [*bad, healthy]), return_exceptions=True)
    assert [type(error) for error in stopped] == [CompileLimitError] * 4
    assert "1 s or 200 MiB" in str(stopped[0])
    assert packed.deferred == ()
    assert finished.index(healthy) < finished.index(SLOW)


@pytest.fixture
async def processes(isolated):
    """Starts with none. Lists the compiling processes once their number is as expected."""

    async def once_there_are(count):
        for _ in range(2000):
            if len(found := psutil.Process(isolated._server[0].pid).children()) == count:
                return found
            await asyncio.sleep(0.01)
        pytest.fail(f"there are {len(found)} processes, and not {count}")

    while isolated._idle:
        isolated._idle.pop().close()
    await once_there_are(0)
    return once_there_are


async def test_a_process_takes_light_jobs_until_one_is_heavy_or_refused(isolated, processes):
    await isolated.compile(Choice(["a"]))
    first = await processes(1)
    await isolated.compile(Choice(["b"]))
    assert await processes(1) == first
    with pytest.raises(ConstraintError):
        await isolated.compile(JsonSchema({"type": "text"}))
    await processes(0)
    long = "[x for x in range(5 * 10**6) if x < 0]"
    for heavy in (long, "__import__('sys').path.append(bytes(2**27)) or []"):
        await isolated.compile(Choice(["c"]))
        await processes(1)
        await isolated.compile(JsonSchema(Faulty(heavy)))
        await processes(0)


async def test_few_processes_stay_after_a_burst(isolated, processes):
    await asyncio.gather(*(isolated.compile(Choice([str(n)])) for n in range(12)))
    assert len(await processes(4)) == 4


async def test_a_waiting_process_that_was_killed_fails_no_job(isolated, processes):
    await isolated.compile(Choice(["a"]))
    (await processes(1))[0].kill()
    assert (await isolated.compile(JsonSchema(TICKET))).deferred == ()


async def test_a_caller_that_left_does_not_pass_its_answer_on(isolated, compiler, processes):
    await isolated.compile(Choice(["a"]))
    left = asyncio.create_task(isolated.compile(Choice(["b"])))
    await asyncio.sleep(0)
    left.cancel()
    await asyncio.wait([left])
    packed = await isolated.compile(Choice(["c"]))
    tokens = compiler._masks.vocabulary.spell(b"c")
    assert unpack(packed.payload, compiler._masks).allowed_tokens(tokens) == len(tokens)


async def test_a_server_that_was_killed_is_replaced(isolated, processes):
    killed = isolated._server[0]
    os.kill(killed.pid, signal.SIGKILL)
    assert (await isolated.compile(JsonSchema(TICKET))).deferred == ()
    assert isolated._server[0] is not killed


def test_xgrammar_out_of_memory_is_a_limit_and_no_refusal(vocabulary, monkeypatch):
    def exhausted(*_):
        raise RuntimeError("std::bad_alloc")

    monkeypatch.setattr("xgrammar.GrammarCompiler.compile_grammar", exhausted)
    with pytest.raises(MemoryError):
        XgrammarBackend(vocabulary).compile('root ::= "a"')
