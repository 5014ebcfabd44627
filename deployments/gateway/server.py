"""The gateway's routes."""

import asyncio
import itertools
import time
from importlib.metadata import version
from typing import Any

from fastapi import Depends, FastAPI, Request
from fastapi.responses import JSONResponse, PlainTextResponse, Response
from ray import serve
from starlette.exceptions import HTTPException

from goodform import telemetry
from goodform.contracts.catalogue import Catalogue
from goodform.deployments.access import ApiAccess
from goodform.deployments.gateway.admission import Admission
from goodform.deployments.gateway.deadline import Deadline
from goodform.deployments.gateway.error_responses import GuardedRoute, error_response, unknown_route
from goodform.deployments.gateway.extract_body import ExtractBody, from_form
from goodform.deployments.gateway.extract_route import ExtractRoute
from goodform.deployments.gateway.forgetting import Forgetter
from goodform.deployments.gateway.generation_routes import GenerationRoutes
from goodform.deployments.gateway.health import HealthCheck
from goodform.deployments.gateway.http_body import parse_form, read_body
from goodform.deployments.gateway.large_messages import LargeMessages
from goodform.deployments.gateway.model_client import ModelClient
from goodform.deployments.gateway.online_store import OnlineStore
from goodform.deployments.gateway.openapi import describe
from goodform.deployments.gateway.uploads import Upload
from goodform.deployments.protocols.replies import Json
from goodform.deployments.protocols.routes import BODIES, COUNT_TOKENS_PATH, EXTRACT_PATH
from goodform.deployments.review.access import ReviewAccess
from goodform.errors import GoodformError, HttpError
from goodform.garbage import collect_garbage_rarely
from goodform.records import record_json
from goodform.records.record import Record
from goodform.settings import Settings
from goodform.telemetry import metrics_hub
from goodform.telemetry.exposition import CONTENT_TYPE

_MODEL_PATHS = (*BODIES, EXTRACT_PATH)


class Gateway:
    def __init__(
        self,
        handles: dict[str, Any],
        admissions: dict[str, Admission],
        access: ApiAccess,
        review_access: ReviewAccess,
        catalogue: Catalogue,
        settings: Settings,
        second_model: tuple[str, str] | None = None,
    ) -> None:
        """`second_model` is its served name, and its own."""
        collect_garbage_rarely()
        self._models = {name: ModelClient(handles[name], admissions[name]) for name in handles}
        self._access = access
        self._settings = settings
        self._started = int(time.time())
        deployments = {name: client.deployment for name, client in self._models.items()}
        self._health = HealthCheck(serve.get_replica_context().app_name, deployments)
        self._large_messages = LargeMessages()
        self._generation = GenerationRoutes(settings, self._client_for, self._large_messages)
        self._store = OnlineStore(settings, review_access)
        self._forgetter = Forgetter(self._store, self._models.values(), settings.retention_days)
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
        app = FastAPI(
            title="goodform",
            version=version("goodform"),
            redoc_url=None,
            lifespan=lambda _: self._forgetter.watching(),
        )
        app.router.route_class = GuardedRoute
        guarded = [Depends(self._check_access)]
        for path, body in BODIES.items():
            app.post(path, dependencies=guarded, name=body.__name__)(
                self._generation.handler(path, body)
            )
        app.post(COUNT_TOKENS_PATH, dependencies=guarded)(self._generation.count_tokens)
        app.post(EXTRACT_PATH, dependencies=guarded)(self.extract)
        app.get("/v1/records/{id:path}", dependencies=guarded)(self.get_record)
        app.delete("/v1/records/{id:path}", dependencies=guarded)(self.delete_record)
        app.get("/v1/models", dependencies=guarded)(self.list_models)
        app.get("/v1/models/{name:path}", dependencies=guarded)(self.get_model)
        app.get("/health")(self.health)
        app.get("/metrics", response_class=PlainTextResponse)(self.metrics)
        app.mount("/review", self._store)
        app.exception_handler(GoodformError)(error_response)
        app.exception_handler(HTTPException)(unknown_route)
        routes = (COUNT_TOKENS_PATH, *_MODEL_PATHS, "/v1/records", "/v1/models", "/review")
        app.add_middleware(telemetry.Middleware, routes=routes)
        app.openapi_schema = describe(app)
        return app

    def __del__(self) -> None:
        telemetry.stop()

    async def extract(self, http: Request) -> Response:
        """One document in, and one audited record out."""
        deadline = Deadline(self._settings.request_seconds)
        async with deadline.enforced("the body was not read"):
            body, upload = await self._extract_body(http, deadline)
        deadline = deadline.at_most(body.timeout_seconds)
        return await self._record_response(
            await self._extract_route.extract(body, upload, deadline)
        )

    async def get_record(self, id: str) -> Response:
        """The newest record with this id, with its review decisions."""
        return await self._record_response(await self._store.reviewed(id))

    async def delete_record(self, id: str) -> Json:
        """Forgets every record with this id, and names the copies that it can't reach."""
        forgotten = await self._forgetter.forget(id)
        counts = {"id": id, "deleted": True, "records": forgotten.records}
        return counts | {"out_of_reach": list(forgotten.out_of_reach)}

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
        await self._health.check()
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

    async def _extract_body(
        self, http: Request, deadline: Deadline
    ) -> tuple[ExtractBody, Upload | None]:
        raw = await read_body(http)
        if not http.headers.get("content-type", "").lower().startswith("multipart/form-data"):
            return await self._large_messages.read_json(raw, ExtractBody.checked, deadline), None
        form = await parse_form(http, raw)
        # Only the file of a form is not parsed here.
        size = len(raw) - (getattr(form.get("file"), "size", 0) or 0)
        return await self._large_messages.run(size, from_form, form)

    async def _record_response(self, record: Record) -> Response:
        return await self._large_messages.run(
            len(record.document.text), lambda: JSONResponse(record_json.to_public_json(record))
        )
