"""The HTTP gateway. It translates protocols and loads no model."""

from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse, Response
from starlette.exceptions import HTTPException

from goodform.deployments.model_client import ModelClient
from goodform.deployments.openai.errors import refusal
from goodform.deployments.openai.routes import openai_routes
from goodform.settings import Settings


class Gateway:
    def __init__(self, name: str, replicas: Any, settings: Settings) -> None:
        self._model = ModelClient(name, replicas)
        self._settings = settings

    def __serve_build_asgi_app__(self) -> FastAPI:
        app = FastAPI(title="goodform", version=version("goodform"), openapi_url=None)
        app.include_router(openai_routes(self._model, self._settings))

        @app.get("/health")
        async def health() -> Response:
            if await self._model.is_healthy():
                return JSONResponse({"status": "ok"})
            return refusal(503, "no replica of the model is ready", "engine_unavailable")

        @app.exception_handler(HTTPException)
        async def unknown_route(request: Request, error: HTTPException) -> Response:
            message = f"{request.method} {request.url.path}: {error.detail}"
            return refusal(error.status_code, message, "unknown_route")

        return app
