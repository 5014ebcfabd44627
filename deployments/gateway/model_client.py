"""The gateway's way to a model's replicas."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Callable
from typing import Any

from grpc import RpcError
from ray.exceptions import RayError
from ray.serve.exceptions import BackPressureError, RayServeException

from goodform import telemetry
from goodform.deployments.replica import ExtractionSetup
from goodform.deployments.routing import affinity
from goodform.documents.document import Document
from goodform.engine.requests import Event, Request
from goodform.errors import EngineError, GoodformError, HttpError
from goodform.records.record import Record

_TRIES = 2


class ModelClient:
    def __init__(self, handle: Any, capacity: int) -> None:
        """`capacity` is what all the model's replicas and its queue can hold."""
        self._free_slots = capacity
        self.deployment: str = handle.deployment_name
        self._stream = handle.options(stream=True, method_name="stream")
        self._answer = handle.options(method_name="answer")
        self._extract = handle.options(method_name="extract")

    def generate(self, request: Request, seconds: float) -> AsyncGenerator[list[Event]]:
        """The events that have come since the last time. Closing this aborts the generation."""
        method, context = self._stream if request.stream else self._answer, telemetry.outgoing()
        return self._admitted(
            lambda: method.remote(request, context, affinity=affinity(request)), seconds
        )

    async def extract(self, setup: ExtractionSetup, document: Document, seconds: float) -> Record:
        sent = setup, document, telemetry.outgoing()
        replies = self._admitted(lambda: self._extract.remote(*sent, affinity=setup.key), seconds)
        [[record]] = [batch async for batch in replies]
        assert isinstance(record, Record)
        return record

    async def _admitted(self, call: Callable[[], Any], seconds: float) -> AsyncGenerator[list[Any]]:
        # A burst passes Serve's own limit, which misses calls on their way to a full replica.
        if not self._free_slots:
            raise _overloaded()
        self._free_slots -= 1
        try:
            async with contextlib.aclosing(_replies(call, seconds)) as batches:
                async for batch in batches:
                    yield batch
        finally:
            self._free_slots += 1


def _overloaded() -> HttpError:
    return HttpError(429, "overloaded", "the model's queue is full; try again")


async def _replies(call: Callable[[], Any], seconds: float) -> AsyncGenerator[list[Any]]:
    deadline = asyncio.get_running_loop().time() + seconds
    begun = False
    with telemetry.forwarded():
        for tries_left in reversed(range(_TRIES)):
            try:
                async with contextlib.aclosing(_batches(call, deadline)) as batches:
                    async for batch in batches:
                        begun = True
                        yield batch
                return
            except TimeoutError:
                reason = f"the request was not done within {seconds:g} s"
                raise HttpError(504, "deadline_exceeded", reason) from None
            except EngineError:
                if begun or not tries_left:
                    raise


async def _batches(call: Callable[[], Any], deadline: float) -> AsyncGenerator[list[Any]]:
    reply, finished = None, False
    try:
        reply = call()
        is_stream = hasattr(reply, "__anext__")
        while not finished:
            async with asyncio.timeout_at(deadline):
                batch = await (anext(reply, []) if is_stream else reply)
            error = batch.pop() if batch and isinstance(batch[-1], GoodformError) else None
            finished = not (is_stream and (batch or error))
            if batch and (is_stream or not error):
                yield batch
            if error:
                raise error
    except BackPressureError:
        raise _overloaded() from None
    except (RayError, RayServeException, RpcError) as cause:
        raise EngineError("the model's replica failed; try again") from cause
    finally:
        if reply is not None and not finished:
            # A call that was never sent raises its own error again.
            with contextlib.suppress(RayError, RayServeException):
                reply.cancel()
