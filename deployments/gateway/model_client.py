"""The gateway's way to a model's replicas."""

import contextlib
from collections.abc import AsyncGenerator, Callable
from dataclasses import replace
from typing import Any

from grpc import RpcError, StatusCode
from ray.exceptions import RayError, RayTaskError
from ray.serve.exceptions import BackPressureError, DeploymentUnavailableError, RayServeException

from goodform import telemetry
from goodform.deployments.faults import as_goodform_error
from goodform.deployments.gateway.admission import Admission, overloaded
from goodform.deployments.gateway.deadline import Deadline
from goodform.deployments.replica import ExtractionSetup
from goodform.deployments.routing import Route, affinity
from goodform.deployments.workload import weight_of_document, weight_of_request
from goodform.documents.document import Document
from goodform.engine.requests import Event, Request
from goodform.errors import EngineError, GoodformError, HttpError
from goodform.records.record import Record

_TRIES = 2
_FORGETTING_SECONDS = 30


class ModelClient:
    """Calls one model's replicas, with a limit on work in flight, a deadline and one retry."""

    def __init__(self, handle: Any, admission: Admission) -> None:
        self.admission = admission
        self.deployment: str = handle.deployment_name
        self._handle = handle
        self._stream = handle.options(stream=True, method_name="stream")
        self._answer = handle.options(method_name="answer")
        self._count_tokens = handle.options(method_name="count_tokens")
        self._extract = handle.options(method_name="extract")
        self._escalate = handle.options(method_name="escalate")

    def generate(self, request: Request, deadline: Deadline) -> AsyncGenerator[list[Event]]:
        """Yields the events in batches, as they come. Closing it aborts the generation."""
        method = self._stream if request.stream else self._answer
        route = Route(affinity(request), weight_of_request(request))
        return self._call(method, (request,), route, deadline)

    async def count_tokens(self, request: Request, deadline: Deadline) -> int:
        route = Route(b"", weight_of_request(request))
        replies = self._call(self._count_tokens, (request,), route, deadline)
        [[count]] = [batch async for batch in replies]
        return int(count)

    async def extract(
        self, setup: ExtractionSetup, document: Document, deadline: Deadline
    ) -> Record:
        # The replica needs only the text, and the words' boxes are many times its size.
        sent = document.without_words()
        route = Route(setup.key, weight_of_document(sent))
        replies = self._call(self._extract, (setup, sent), route, deadline)
        return await _only_record(replies, document)

    async def escalate(self, setup: ExtractionSetup, record: Record, deadline: Deadline) -> Record:
        sent = replace(record, document=replace(record.document.without_words(), file=None))
        route = Route(setup.key, weight_of_document(sent.document))
        replies = self._call(self._escalate, (setup, sent), route, deadline)
        return await _only_record(replies, record.document)

    async def forget_documents(self) -> None:
        """Has every replica empty its caches. Raises EngineError if one of them may not have."""
        try:
            replies = self._handle.broadcast("forget_documents")
            await replies.results_async(timeout_s=_FORGETTING_SECONDS)
        except DeploymentUnavailableError:
            # No replica is running, so none has a cache.
            pass
        except (RayError, RayServeException, RpcError, EngineError, TimeoutError) as cause:
            raise EngineError("a replica has not emptied its caches; try again") from cause

    async def _call(
        self, method: Any, arguments: tuple[Any, ...], route: Route, deadline: Deadline
    ) -> AsyncGenerator[list[Any]]:
        context = telemetry.outgoing()
        batches = _batches_with_retry(
            lambda: method.remote(*arguments, context, route=route), deadline
        )
        with self.admission.holding(route.weight):
            async with contextlib.aclosing(batches):
                async for batch in batches:
                    yield batch


async def _only_record(replies: AsyncGenerator[list[Any]], document: Document) -> Record:
    [[record]] = [batch async for batch in replies]
    assert isinstance(record, Record)
    return replace(record, document=document)


async def _batches_with_retry(
    call: Callable[[], Any], deadline: Deadline
) -> AsyncGenerator[list[Any]]:
    """A call whose replica fails is made again, unless some of its reply has been passed on."""
    begun = False
    with telemetry.forwarded():
        for tries_left in reversed(range(_TRIES)):
            try:
                async with contextlib.aclosing(_batches(call, deadline)) as batches:
                    async for batch in batches:
                        begun = True
                        yield batch
                return
            except EngineError:
                if begun or not tries_left:
                    raise


async def _batches(call: Callable[[], Any], deadline: Deadline) -> AsyncGenerator[list[Any]]:
    """The reply to one call. A replica returns its error as the last item, which this raises."""
    reply = None
    finished = False
    try:
        reply = call()
        is_stream = hasattr(reply, "__anext__")
        while not finished:
            async with deadline.enforced():
                batch = await (anext(reply, []) if is_stream else reply)
            finished = not is_stream or not batch
            if batch and isinstance(batch[-1], GoodformError):
                *events, error = batch
                if events and is_stream:
                    yield events
                raise error
            if batch:
                yield batch
    except (RayError, RayServeException, RpcError) as cause:
        raise _meaning_of(cause) from cause
    finally:
        if reply is not None and not finished:
            # Cancelling a call that was never sent raises that call's error again.
            with contextlib.suppress(RayError, RayServeException):
                reply.cancel()


def _meaning_of(cause: Exception) -> GoodformError:
    """Only what another try may cure is an EngineError."""
    if isinstance(cause, BackPressureError):
        return overloaded()
    if isinstance(cause, DeploymentUnavailableError):
        reason = "the model's replicas could not start; the server's log has the cause"
        return HttpError(500, "model_unavailable", reason)
    if isinstance(cause, RpcError) and cause.code() == StatusCode.RESOURCE_EXHAUSTED:
        reason = "the request or its reply is too large to pass between the server's processes"
        return HttpError(500, "message_too_large", f"{reason}; ask for less at once")
    if isinstance(cause, RayTaskError):
        return as_goodform_error(cause)
    return EngineError("the model's replica failed; try again")
