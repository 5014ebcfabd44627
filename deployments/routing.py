"""Sends requests that share a grammar and a prefix to one replica, unless it is far busier."""

import hashlib
from dataclasses import dataclass
from typing import Any

from ray.serve.request_router import PendingRequest, RequestRouter, RunningReplica

from goodform.engine.requests import Request

_PREFIX_CHARACTERS = 1024


@dataclass(frozen=True)
class Route:
    """What the router, and then the replica, know of a call before they look at its request."""

    affinity: bytes
    """Calls with the same one can use each other's caches. An empty one prefers no replica."""
    weight: int


def affinity(request: Request) -> bytes:
    """The same for requests that can reuse each other's grammar and cached prefix."""
    shared: list[Any] = [request.constraint, request.tools]
    opening = request.messages[0] if request.messages else None
    # A user's question differs each time, so it counts only where there is no grammar to share.
    if opening and (opening.role == "system" or not any(shared)):
        shared.append(opening.content[:_PREFIX_CHARACTERS])
    elif not any(shared):
        shared += [prompt[:_PREFIX_CHARACTERS] for prompt in request.prompts[:1]]
    return hashlib.blake2b(repr(shared).encode(), digest_size=8).digest()


def favourite(key: bytes, loads: dict[str, int], slack: int) -> str:
    """The key's replica, among those whose load is within `slack` of the least.

    It is chosen by rendezvous hashing, so every gateway agrees without talking to the others.
    """
    least = min(loads.values())
    fitting = (name for name, load in loads.items() if load <= least + slack)
    return max(fitting, key=lambda name: hashlib.sha256(key + name.encode()).digest())


class AffinityRouter(RequestRouter):
    """Offers a request to its favourite replica first, and then to any."""

    async def choose_replicas(
        self,
        candidate_replicas: list[RunningReplica],
        pending_request: PendingRequest | None = None,
    ) -> list[list[RunningReplica]]:
        route = pending_request.kwargs.get("route") if pending_request else None
        if not (route and route.affinity) or len(candidate_replicas) < 2:
            return [candidate_replicas]
        slack = candidate_replicas[0].max_ongoing_requests // 8
        if route.weight > max(slack, 1):
            # It would make any replica far busier, so the least busy one takes it.
            return [candidate_replicas]
        replicas = {replica.replica_id.unique_id: replica for replica in candidate_replicas}
        queues = self.replica_queue_len_cache
        loads = {name: queues.get(replica.replica_id) or 0 for name, replica in replicas.items()}
        return [[replicas[favourite(route.affinity, loads, slack)]], candidate_replicas]
