import asyncio

from goodform.grammar.cache.store import Claim, GrammarStore
from goodform.grammar.masks.packing import PackedGrammar

GRAMMAR = PackedGrammar(b"x" * 4000, ())


async def test_a_lease_that_is_never_settled_passes_on():
    store = GrammarStore(lease_seconds=0.05)
    assert await store.claim("key") is Claim.GRANTED
    await asyncio.sleep(0.1)
    assert await store.claim("key") is Claim.GRANTED


async def test_the_hottest_entries_are_those_most_used_for_this_vocabulary():
    store = GrammarStore()
    for key, uses in {"v:a": 1, "v:b": 5, "v:c": 3, "w:d": 9}.items():
        await store.settle(key, GRAMMAR)
        for _ in range(uses):
            await store.touch([key])
    assert list(await store.hottest("v:", 2, 100_000)) == ["v:b", "v:c"]
    assert list(await store.hottest("v:", 9, 5000)) == ["v:b"]


async def test_warming_does_not_change_what_is_evicted():
    store = GrammarStore(max_bytes=16_000)
    for key in "abc":
        await store.settle(key, GRAMMAR)
    await store.touch(["a"])
    await store.hottest("", 3, 99_999)
    await store.settle("d", GRAMMAR)
    assert await store.touch(["a", "b"]) == ["b"]


async def test_the_store_is_bounded_in_bytes():
    store = GrammarStore(max_bytes=12_000)
    for key in "abc":
        await store.settle(key, GRAMMAR)
    await store.settle("huge", PackedGrammar(b"x" * 20_000, ()))
    assert [await store.claim(key) for key in ("a", "b", "c", "huge")] == [
        Claim.GRANTED,
        GRAMMAR,
        GRAMMAR,
        Claim.GRANTED,
    ]
