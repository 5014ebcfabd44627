"""Whether every model can answer. Finding out waits for no thread that a request may use."""

import asyncio
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from cachetools.func import ttl_cache
from ray import serve

from goodform.errors import HttpError


class HealthCheck:
    def __init__(self, application: str, deployments: Mapping[str, str]) -> None:
        """`deployments` gives each model's deployment, by the model's name."""
        self._application = application
        self._deployments = deployments
        self._thread = ThreadPoolExecutor(1, "health")

    async def check(self) -> None:
        """Raises HttpError."""
        loop = asyncio.get_running_loop()
        statuses = await loop.run_in_executor(self._thread, _statuses, self._application)
        for name, deployment in self._deployments.items():
            if not _is_available(statuses.get(deployment)):
                raise HttpError(503, "engine_unavailable", f"no replica of '{name}' is ready")


@ttl_cache(ttl=0.5)
def _statuses(application: str) -> dict[str, Any]:
    """From Serve's controller, since a call to a replica would queue, or wake one."""
    status = serve.status().applications.get(application)
    return status.deployments if status else {}


def _is_available(deployment: Any) -> bool:
    if not deployment:
        return False
    if deployment.replica_states.get("RUNNING"):
        return True
    # It has been scaled down to no replica, and a request would start one.
    return deployment.status in ("HEALTHY", "UPSCALING", "DOWNSCALING")
