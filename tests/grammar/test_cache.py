import asyncio
import json

from goodform.grammar.cache import GrammarStore
from goodform.grammar.compiler import PackedGrammar

GRAMMAR = PackedGrammar(b"x" * 4000, ())


async def test_a_lease_that_is_never_settled_passes_on():
    store = GrammarStore(lease_seconds=0.05)
    assert await store.claim("key") is None
    assert await asyncio.wait_for(store.claim("key"), 10) is None


async def test_the_store_is_bounded_in_bytes():
    store = GrammarStore(max_bytes=12_000)
    for key in "abc":
        await store.settle(key, GRAMMAR)
    await store.settle("huge", PackedGrammar(b"x" * 20_000, ()))
    assert [await store.claim(key) for key in ("a", "b", "c", "huge")] == [
        None,
        GRAMMAR,
        GRAMMAR,
        None,
    ]


def test_the_actor_on_a_real_cluster(machine):
    command = machine.run(module="tests.support.cache_scenario")
    assert command.code == 0, command.stderr
    assert json.loads(command.stdout) == {
        "compiles for eight askers": 1,
        "refusals": ["/a", "/a"],
        "compiles of a refused grammar": 1,
        "answered while the actor was dead": True,
        "entries after its return": 1,
    }
