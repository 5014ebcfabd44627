"""The gateway's routes."""

import asyncio
import contextlib
import itertools
import time
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from importlib.metadata import version
from typing import Any

from cachetools.func import ttl_cache
from fastapi import Depends, FastAPI, Request
from fastapi.responses import JSONResponse, PlainTextResponse, Response, StreamingResponse
from ray import serve
from starlette.exceptions import HTTPException

from goodform import telemetry
from goodform.contracts.catalogue import Catalogue
from goodform.deployments.access import ApiAccess
from goodform.deployments.gateway.extract_body import ExtractBody, from_form
from goodform.deployments.gateway.extract_route import ExtractRoute
from goodform.deployments.gateway.http_body import parse_form, parse_json, read_body
from goodform.deployments.gateway.model_client import ModelClient
from goodform.deployments.gateway.online_store import OnlineStore
from goodform.deployments.gateway.openapi import describe
from goodform.deployments.protocols.failures import anthropic_error, as_http, openai_error
from goodform.deployments.protocols.replies import Json, ProtocolReply, answers_in
from goodform.deployments.protocols.routes import ANTHROPIC_PATH, BODIES, EXTRACT_PATH
from goodform.deployments.protocols.wire import GenerationBody
from goodform.deployments.review.access import ReviewAccess
from goodform.engine.requests import Answer, Event
from goodform.errors import GoodformError, HttpError
from goodform.garbage import collect_garbage_rarely
from goodform.records import record_json
from goodform.settings import Settings
from goodform.telemetry import metrics_hub
from goodform.telemetry.exposition import CONTENT_TYPE

_MODEL_PATHS = (*BODIES, EXTRACT_PATH)
# A larger body is parsed in a thread, so that it does not hold up other requests.
_LARGE_BODY_BYTES = 1 << 17
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    429: {"Retry-After": "1"},
    503: {"Retry-After": "5"},
}


class Gateway:
    def __init__(
        self,
        handles: dict[str, Any],
        capacities: dict[str, int],
        access: ApiAccess,
        review_access: ReviewAccess,
        catalogue: Catalogue,
        settings: Settings,
        second_model: tuple[str, str] | None = None,
    ) -> None:
        """`second_model` is its served name, and its own."""
        collect_garbage_rarely()
        self._models = {name: ModelClient(handles[name], capacities[name]) for name in handles}
        self._access = access
        self._settings = settings
        self._started = int(time.time())
        self._application = serve.get_replica_context().app_name
        self._store = OnlineStore(settings, review_access)
        second = second_model and (second_model[1], self._models[second_model[0]])
        self._extract_route = ExtractRoute(
            catalogue, settings, self._store, self._client_for, second
        )
        self._reporter = metrics_hub.report(settings, "gateway")
        served = {(contract.name, contract.version) for contract in catalogue}
        telemetry.watch_reviews(lambda: self._store.measures(served))
        for name, path in itertools.product(self._models, _MODEL_PATHS):
            telemetry.expect(name, path)
        for contract in catalogue:
            model = self._served_name(contract.model)
            telemetry.expect(model, EXTRACT_PATH, (contract.name, contract.version))

    def __serve_build_asgi_app__(self) -> FastAPI:
        app = FastAPI(title="goodform", version=version("goodform"), redoc_url=None)
        guarded = [Depends(self._check_access)]
        for path, body in BODIES.items():
            app.post(path, dependencies=guarded, name=body.__name__)(
                self._generation_route(path, body)
            )
        app.post(EXTRACT_PATH, dependencies=guarded)(self.extract)
        app.get("/v1/records/{id:path}", dependencies=guarded)(self.get_record)
        app.get("/v1/models", dependencies=guarded)(self.list_models)
        app.get("/v1/models/{name:path}", dependencies=guarded)(self.get_model)
        app.get("/health")(self.health)
        app.get("/metrics", response_class=PlainTextResponse)(self.metrics)
        app.mount("/review", self._store)
        app.exception_handler(GoodformError)(_error_response)
        app.exception_handler(HTTPException)(_unknown_route)
        routes = (*_MODEL_PATHS, "/v1/records", "/v1/models", "/review")
        app.add_middleware(telemetry.Middleware, routes=routes)
        app.openapi_schema = describe(app)
        return app

    def __del__(self) -> None:
        telemetry.stop()

    async def extract(self, http: Request) -> Response:
        """One document in, and one audited record out."""
        raw = await read_body(http)
        upload = None
        if http.headers.get("content-type", "").lower().startswith("multipart/form-data"):
            values, upload = await from_form(await parse_form(http, raw))
        else:
            values = await asyncio.to_thread(parse_json, raw)
        record = await self._extract_route.extract(ExtractBody.checked(values), upload)
        return JSONResponse(record_json.to_public_json(record))

    async def get_record(self, id: str) -> Response:
        """The newest record with this id, with its review decisions."""
        return JSONResponse(record_json.to_public_json(await self._store.reviewed(id)))

    async def metrics(self) -> Response:
        """Of the whole cluster, as Prometheus text."""
        text = await asyncio.to_thread(self._reporter.scrape)
        return Response(text, media_type=CONTENT_TYPE)

    async def list_models(self) -> Json:
        return {"object": "list", "data": [await self.get_model(name) for name in self._models]}

    async def get_model(self, name: str) -> Json:
        return {
            "id": self._served_name(name),
            "object": "model",
            "owned_by": "goodform",
            "created": self._started,
        }

    async def health(self) -> Json:
        """200 while every model has a replica, or has been scaled down to none."""
        deployments = await asyncio.to_thread(_deployments, self._application)
        for name, client in self._models.items():
            if not _is_available(deployments.get(client.deployment)):
                raise HttpError(503, "engine_unavailable", f"no replica of '{name}' is ready")
        return {"status": "ok"}

    async def _check_access(self, http: Request) -> None:
        self._access.check(http.headers, http.client.host if http.client else None)

    def _served_name(self, name: str | None) -> str:
        """A request that names no model gets the first."""
        if name and name not in self._models:
            reason = f"the model '{name[:200]}' is not served here; these are: "
            raise HttpError(404, "model_not_found", reason + ", ".join(self._models), "model")
        return name or next(iter(self._models))

    def _client_for(self, name: str | None) -> tuple[str, ModelClient]:
        name = self._served_name(name)
        telemetry.label(model=name)
        return name, self._models[name]

    def _generation_route(
        self, path: str, kind: type[GenerationBody]
    ) -> Callable[[Request], Awaitable[Response]]:
        def translate(raw: bytes) -> Any:
            body = kind.parse(parse_json(raw))
            name, client = self._client_for(body.model)
            return body, name, client, body.request_at(path, self._settings)

        async def generate(http: Request) -> Response:
            raw = await read_body(http)
            if len(raw) > _LARGE_BODY_BYTES:
                body, name, client, request = await asyncio.to_thread(translate, raw)
            else:
                body, name, client, request = translate(raw)
            seconds = min(self._settings.request_seconds, body.timeout_seconds or float("inf"))
            batches = client.generate(request, seconds)
            reply = body.reply(name)
            if not request.stream:
                events = [event async for batch in batches for event in batch]
                return JSONResponse(reply.whole(answers_in(events)))
            # The response waits for the first batch, so that an early failure has an HTTP status.
            chunks = _stream(reply, await anext(batches), batches)
            headers = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
            return StreamingResponse(chunks, headers=headers, media_type="text/event-stream")

        return generate


async def _stream(
    reply: ProtocolReply, batch: list[Event], rest: AsyncGenerator[list[Event]]
) -> AsyncIterator[str]:
    answers: list[Answer] = []
    async with contextlib.aclosing(rest):
        try:
            while batch:
                answers += (event for event in batch if isinstance(event, Answer))
                yield "".join(chunk for event in batch for chunk in reply.on_event(event))
                batch = await anext(rest, [])
        except GoodformError as cause:
            error = as_http(cause)
            telemetry.request_failed(error.status, error.kind)
            yield reply.on_error(error)
        else:
            yield "".join(reply.on_end(answers))


@ttl_cache(ttl=0.5)
def _deployments(application: str) -> dict[str, Any]:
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


async def _error_response(http: Request, cause: GoodformError) -> Response:
    error = as_http(cause)
    telemetry.request_failed(error.status, error.kind)
    shape = anthropic_error if http.url.path.startswith(ANTHROPIC_PATH) else openai_error
    return JSONResponse(shape(error), error.status, _HEADERS.get(error.status))


async def _unknown_route(http: Request, cause: HTTPException) -> Response:
    message = f"{http.method} {http.url.path}: {cause.detail}"
    response = await _error_response(http, HttpError(cause.status_code, "unknown_route", message))
    response.headers.update(cause.headers or {})
    return response
