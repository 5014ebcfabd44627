"""The HTTP gateway. It translates protocols and loads no model."""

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
from starlette.datastructures import FormData
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartException, MultiPartParser

from goodform import telemetry
from goodform.contracts.catalogue import Catalogue
from goodform.deployments.access import ApiAccess
from goodform.deployments.gateway.extract_body import ExtractBody, from_form
from goodform.deployments.gateway.extract_route import ExtractRoute
from goodform.deployments.gateway.model_client import ModelClient
from goodform.deployments.gateway.online_store import OnlineStore
from goodform.deployments.gateway.openapi import describe
from goodform.deployments.protocols.failures import anthropic_error, as_http, openai_error
from goodform.deployments.protocols.replies import Json, ProtocolReply
from goodform.deployments.protocols.routes import ANTHROPIC_PATH, BODIES, EXTRACT_PATH
from goodform.deployments.protocols.wire import GenerationBody, read_json
from goodform.deployments.review.access import ReviewAccess
from goodform.engine.requests import Answer, Event
from goodform.errors import GoodformError, HttpError
from goodform.garbage import collect_garbage_rarely
from goodform.records import record_json
from goodform.settings import Settings
from goodform.telemetry import metrics_hub
from goodform.telemetry.exposition import CONTENT_TYPE

MAX_BODY_BYTES = 16 << 20

_MODEL_PATHS = (*BODIES, EXTRACT_PATH)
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
    ) -> None:
        collect_garbage_rarely()
        self._models = {name: ModelClient(handles[name], capacities[name]) for name in handles}
        self._access = access
        self._settings = settings
        self._started = int(time.time())
        self._application = serve.get_replica_context().app_name
        self._store = OnlineStore(settings, review_access)
        self._extract_route = ExtractRoute(catalogue, settings, self._store, self._client_for)
        self._reporter = metrics_hub.report(settings, "gateway")
        served = {(own.name, own.version) for own in catalogue}
        telemetry.watch_reviews(lambda: self._store.measures(served))
        for name, path in itertools.product(self._models, _MODEL_PATHS):
            telemetry.expect(name, path)
        for own in catalogue:
            telemetry.expect(self._served_name(own.model), EXTRACT_PATH, (own.name, own.version))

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
        raw, upload = await _read_body(http), None
        if http.headers.get("content-type", "").lower().startswith("multipart/form-data"):
            values, upload = await from_form(await _read_form(http, raw))
        else:
            values = await asyncio.to_thread(read_json, raw)
        record = await self._extract_route.extract(ExtractBody.checked(values), upload)
        return JSONResponse(record_json.to_json(record))

    async def get_record(self, id: str) -> Response:
        """The newest record with this id, with its review decisions."""
        return JSONResponse(record_json.to_json(await self._store.reviewed(id)))

    async def metrics(self) -> Response:
        """Of the whole cluster, as Prometheus text."""
        text = await asyncio.to_thread(self._reporter.scrape)
        return Response(text, media_type=CONTENT_TYPE)

    async def list_models(self) -> Json:
        return {"object": "list", "data": [await self.get_model(name) for name in self._models]}

    async def get_model(self, name: str) -> Json:
        head = {"id": self._served_name(name), "object": "model", "owned_by": "goodform"}
        return head | {"created": self._started}

    async def health(self) -> Json:
        """200 while every model has a replica, or has been scaled down to none."""
        deployments = await asyncio.to_thread(_deployments, self._application)
        for name, client in self._models.items():
            own = deployments.get(client.deployment)
            is_idle = own and own.status in ("HEALTHY", "UPSCALING", "DOWNSCALING")
            if not (own and (own.replica_states.get("RUNNING") or is_idle)):
                raise HttpError(503, "engine_unavailable", f"no replica of '{name}' is ready")
        return {"status": "ok"}

    async def _check_access(self, http: Request) -> None:
        self._access.check(http.headers, http.client and http.client.host)

    def _served_name(self, name: str | None) -> str:
        if name and name not in self._models:
            reason = f"the model '{name[:200]}' is not served here; these are: "
            raise HttpError(404, "model_not_found", reason + ", ".join(self._models), "model")
        return name or next(iter(self._models))

    def _client_for(self, name: str | None) -> tuple[str, ModelClient]:
        telemetry.label(model=(name := self._served_name(name)))
        return name, self._models[name]

    def _generation_route(
        self, path: str, kind: type[GenerationBody]
    ) -> Callable[[Request], Awaitable[Response]]:
        def translate(raw: bytes) -> Any:
            body = kind.parse(read_json(raw))
            name, client = self._client_for(body.model)
            return body, name, client, body.request_at(path, self._settings)

        async def generate(http: Request) -> Response:
            raw = await _read_body(http)
            is_large = len(raw) > _LARGE_BODY_BYTES
            body, name, client, request = (
                await asyncio.to_thread(translate, raw) if is_large else translate(raw)
            )
            seconds = min(self._settings.request_seconds, body.timeout_seconds or float("inf"))
            batches, reply = client.generate(request, seconds), body.reply(name)
            if not request.stream:
                answers = [e async for batch in batches for e in batch if isinstance(e, Answer)]
                return JSONResponse(reply.whole(sorted(answers, key=lambda a: a.index)))
            # Until the first event, a failure can still have its own status.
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


async def _read_form(http: Request, raw: bytes) -> FormData:
    async def chunks() -> AsyncGenerator[bytes]:
        yield raw

    parser = MultiPartParser(http.headers, chunks(), max_files=8, max_part_size=MAX_BODY_BYTES)
    try:
        return await parser.parse()
    except (MultiPartException, ValueError) as cause:
        raise HttpError(400, "invalid_request", f"the form can't be read: {cause}") from None


async def _read_body(http: Request) -> bytes:
    body, stated = bytearray(), http.headers.get("content-length", "")
    if not (stated.isdecimal() and int(stated) > MAX_BODY_BYTES):
        async for chunk in http.stream():
            body += chunk
            if len(body) > MAX_BODY_BYTES:
                break
        else:
            return bytes(body)
    raise HttpError(413, "body_too_large", f"the body is over {MAX_BODY_BYTES >> 20} MiB")


@ttl_cache(ttl=0.5)
def _deployments(application: str) -> dict[str, Any]:
    """From Serve's controller, since a call to a replica would queue, or wake one."""
    own = serve.status().applications.get(application)
    return own.deployments if own else {}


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
