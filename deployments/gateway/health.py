"""Whether every model can answer. Finding out waits for no thread that a request may use."""

import asyncio
import contextlib
import math
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ray import serve

from goodform.errors import HttpError

_PATIENCE_SECONDS = 0.25
_FRESH_SECONDS = 0.5
_USABLE_SECONDS = 30


class HealthCheck:
    """Asks Serve's controller, since a call to a replica would queue, or wake one."""

    def __init__(self, application: str, deployments: Mapping[str, str]) -> None:
        """`deployments` gives each model's deployment, by the model's name."""
        self._application = application
        self._deployments = deployments
        self._thread = ThreadPoolExecutor(1, "health")
        self._asking: asyncio.Future[None] | None = None
        self._statuses: dict[str, Any] = {}
        self._answered_at = -math.inf

    async def check(self) -> None:
        """Raises HttpError. If the controller is slow, a recent answer of its stands."""
        age = time.monotonic() - self._answered_at
        if age > _FRESH_SECONDS:
            if not self._asking or self._asking.done():
                self._asking = asyncio.wrap_future(self._thread.submit(self._ask))
            patience = _PATIENCE_SECONDS if age < _USABLE_SECONDS else None
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(asyncio.shield(self._asking), patience)
        for name, deployment in self._deployments.items():
            if not _is_available(self._statuses.get(deployment)):
                raise HttpError(503, "engine_unavailable", f"no replica of '{name}' is ready")

    def _ask(self) -> None:
        status = serve.status().applications.get(self._application)
        self._statuses = status.deployments if status else {}
        self._answered_at = time.monotonic()


def _is_available(deployment: Any) -> bool:
    if not deployment:
        return False
    if deployment.replica_states.get("RUNNING"):
        return True
    # It has been scaled down to no replica, and a request would start one.
    return deployment.status in ("HEALTHY", "UPSCALING", "DOWNSCALING")
