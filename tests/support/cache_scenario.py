"""Puts the cache actor through its paces on a private cluster, and prints what happened."""

import asyncio
import json
from collections import Counter

from goodform import ConstraintError, cluster
from goodform.grammar.masks.packing import PackedGrammar

GRAMMAR = PackedGrammar(b"grammar", ("not",))


async def scenario():
    import ray

    from goodform.grammar.cache.cluster import ClusterCache, cache_actor

    compiles = Counter()

    async def slowly():
        compiles["slow"] += 1
        # Longer than a lease, which the holder must therefore renew.
        await asyncio.sleep(8 if compiles["slow"] == 1 else 0)
        return GRAMMAR

    async def refuse():
        compiles["refused"] += 1
        raise ConstraintError("no", keyword="a", pointer="/a")

    clients = [ClusterCache() for _ in range(8)]
    assert (
        await asyncio.gather(*(client.get("slow", slowly) for client in clients)) == [GRAMMAR] * 8
    )
    seen = {"compiles for eight askers": compiles["slow"]}
    refusals = await asyncio.gather(
        *(c.get("bad", refuse) for c in clients[:2]), return_exceptions=True
    )
    seen["refusals"] = [refusal.pointer for refusal in refusals]
    seen["compiles of a refused grammar"] = compiles["refused"]
    ray.kill(cache_actor())
    await asyncio.sleep(1)
    seen["answered while the actor was dead"] = await clients[0].get("new", slowly) == GRAMMAR
    await clients[1].report_use({"slow": GRAMMAR})
    await clients[1].report_use({"slow": GRAMMAR})
    seen["hottest"] = list(await clients[2].hottest("s", 5, 1000))
    seen["entries after its return"] = (await cache_actor().stats.remote())["entries"]
    # Only the head node has this resource, and the actor holds a share of it.
    seen["on the head node"] = ray.available_resources()["node:__internal_head__"] < 1
    return seen


if __name__ == "__main__":
    with cluster.connect(cpus=1):
        print(json.dumps(asyncio.run(scenario())))
