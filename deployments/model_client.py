"""The gateway's way to a model's replicas."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator
from typing import Any

from ray.exceptions import RayError
from ray.serve.exceptions import BackPressureError, RayServeException

from goodform.deployments.routing import affinity
from goodform.engine.requests import Event, Request
from goodform.errors import EngineError, GoodformError, HttpError

_TRIES = 2


class ModelClient:
    def __init__(self, handle: Any) -> None:
        self.deployment: str = handle.deployment_name
        self._handle = handle.options(stream=True)

    async def generate(self, request: Request, seconds: float) -> AsyncGenerator[Event]:
        """Closing this aborts the generation."""
        deadline = asyncio.get_running_loop().time() + seconds
        begun = False
        for tries_left in reversed(range(_TRIES)):
            try:
                async with contextlib.aclosing(self._events(request, deadline)) as events:
                    async for event in events:
                        begun = True
                        yield event
                return
            except TimeoutError:
                reason = f"the request was not done within {seconds:g} s"
                raise HttpError(504, "deadline_exceeded", reason) from None
            except EngineError:
                if begun or not tries_left:
                    raise

    async def _events(self, request: Request, deadline: float) -> AsyncGenerator[Event]:
        replies, finished = None, False
        try:
            replies = self._handle.generate.remote(request, affinity=affinity(request))
            while not finished:
                async with asyncio.timeout_at(deadline):
                    reply = await anext(replies, None)
                finished = reply is None or isinstance(reply, GoodformError)
                if isinstance(reply, GoodformError):
                    raise reply
                if reply:
                    yield reply
        except BackPressureError:
            raise HttpError(429, "overloaded", "the model's queue is full; try again") from None
        except (RayError, RayServeException) as cause:
            raise EngineError("the model's replica failed; try again") from cause
        finally:
            if replies is not None and not finished:
                # A call that was never sent raises its own error again.
                with contextlib.suppress(RayError, RayServeException):
                    replies.cancel()
