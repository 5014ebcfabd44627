"""The gateway's way to a model's replicas."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Callable
from dataclasses import replace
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
    """Calls one model's replicas, with a limit on calls in flight, a deadline and one retry."""

    def __init__(self, handle: Any, capacity: int) -> None:
        """`capacity` is what all the model's replicas and its queue can hold."""
        self._free_slots = capacity
        self.deployment: str = handle.deployment_name
        self._stream = handle.options(stream=True, method_name="stream")
        self._answer = handle.options(method_name="answer")
        self._extract = handle.options(method_name="extract")
        self._escalate = handle.options(method_name="escalate")

    def generate(self, request: Request, seconds: float) -> AsyncGenerator[list[Event]]:
        """Yields the events in batches, as they come. Closing it aborts the generation."""
        method = self._stream if request.stream else self._answer
        context = telemetry.outgoing()
        return self._admitted(
            lambda: method.remote(request, context, affinity=affinity(request)), seconds
        )

    async def extract(
        self, setup: ExtractionSetup, document: Document, seconds: float, spent: float = 0
    ) -> Record:
        """`spent` is how many of the request's `seconds` went into reading its file."""
        # Serve limits a message's size, and the replica needs only the text.
        record = await self._record(self._extract, setup, document.without_words(), seconds, spent)
        return replace(record, document=document)

    async def escalate(
        self, setup: ExtractionSetup, record: Record, seconds: float, spent: float
    ) -> Record:
        sent = replace(record, document=replace(record.document.without_words(), file=None))
        escalated = await self._record(self._escalate, setup, sent, seconds, spent)
        return replace(escalated, document=record.document)

    async def _record(
        self,
        method: Any,
        setup: ExtractionSetup,
        sent: Document | Record,
        seconds: float,
        spent: float,
    ) -> Record:
        context = telemetry.outgoing()
        replies = self._admitted(
            lambda: method.remote(setup, sent, context, affinity=setup.key), seconds, spent
        )
        [[record]] = [batch async for batch in replies]
        assert isinstance(record, Record)
        return record

    async def _admitted(
        self, call: Callable[[], Any], seconds: float, spent: float = 0
    ) -> AsyncGenerator[list[Any]]:
        # A burst passes Serve's own limit, which misses calls on their way to a full replica.
        if not self._free_slots:
            raise _overloaded()
        self._free_slots -= 1
        try:
            async with contextlib.aclosing(_batches_with_retry(call, seconds, spent)) as batches:
                async for batch in batches:
                    yield batch
        finally:
            self._free_slots += 1


def _overloaded() -> HttpError:
    return HttpError(429, "overloaded", "the model's queue is full; try again")


async def _batches_with_retry(
    call: Callable[[], Any], seconds: float, spent: float
) -> AsyncGenerator[list[Any]]:
    """A call whose replica fails is made again, unless some of its reply has been passed on."""
    deadline = asyncio.get_running_loop().time() + seconds - spent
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
    """The reply to one call. A replica returns its error as the last item, which this raises."""
    reply = None
    finished = False
    try:
        reply = call()
        is_stream = hasattr(reply, "__anext__")
        while not finished:
            async with asyncio.timeout_at(deadline):
                batch = await (anext(reply, []) if is_stream else reply)
            finished = not is_stream or not batch
            if batch and isinstance(batch[-1], GoodformError):
                *events, error = batch
                if events and is_stream:
                    yield events
                raise error
            if batch:
                yield batch
    except BackPressureError:
        raise _overloaded() from None
    except (RayError, RayServeException, RpcError) as cause:
        raise EngineError("the model's replica failed; try again") from cause
    finally:
        if reply is not None and not finished:
            # Cancelling a call that was never sent raises that call's error again.
            with contextlib.suppress(RayError, RayServeException):
                reply.cancel()
