"""The gateway's way to a model's replicas."""

import asyncio
from collections.abc import AsyncGenerator
from typing import Any

from ray.exceptions import RayError
from ray.serve.exceptions import RayServeException

from goodform.engine.requests import Event, Request
from goodform.errors import EngineError, GoodformError

_HEALTH_SECONDS = 5


class ModelClient:
    def __init__(self, name: str, handle: Any) -> None:
        self.name = name
        self._handle = handle
        self._streaming = handle.options(stream=True)

    async def generate(self, request: Request) -> AsyncGenerator[Event]:
        replies = self._streaming.generate.remote(request)
        finished = False
        try:
            async for reply in replies:
                if isinstance(reply, GoodformError):
                    raise reply
                yield reply
            finished = True
        except (RayError, RayServeException) as cause:
            raise EngineError("the model's replica failed; try again") from cause
        finally:
            if not finished:
                replies.cancel()

    async def is_healthy(self) -> bool:
        reply = self._handle.check_health.remote()
        try:
            await asyncio.wait_for(asyncio.ensure_future(reply), _HEALTH_SECONDS)
        except (TimeoutError, RayError, RayServeException, GoodformError):
            reply.cancel()
            return False
        return True
