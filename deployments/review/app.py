"""The review app, which may stand alone or be mounted below any path."""

import logging
from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from goodform.deployments.protocols.failures import as_http
from goodform.deployments.review import api, internal_api
from goodform.deployments.review.access import ReviewAccess
from goodform.deployments.review.guard import AsciiJsonResponse, RequestGuard, error_response
from goodform.deployments.review.sessions import BrowserSessions
from goodform.errors import GoodformError, HttpError, StorageError, describe_fault, one_line
from goodform.review import ReviewService
from goodform.review.refusal import RefusalError

__all__ = ["ReviewAccess", "review_app"]

logger = logging.getLogger(__name__)

_STATIC = Path(__file__).with_name("static")
_STATUSES = {"not_found": 404, "stale": 409, "leased": 409}


def review_app(service: ReviewService, access: ReviewAccess) -> FastAPI:
    app = FastAPI(
        title="goodform review",
        version=version("goodform"),
        openapi_url="/api/openapi.json",
        # Those pages load scripts from other sites.
        docs_url=None,
        redoc_url=None,
        exception_handlers=dict.fromkeys(
            (GoodformError, RequestValidationError, HTTPException), _explain
        ),
    )
    app.state.service = service
    app.state.sessions = BrowserSessions(service.repository.database, access)
    app.add_middleware(RequestGuard, access=access)
    app.include_router(api.public, prefix="/api")
    app.include_router(api.private, prefix="/api")
    app.include_router(internal_api.router, prefix="/api/internal")
    app.mount("/static", StaticFiles(directory=_STATIC))
    app.add_api_route("/", lambda: FileResponse(_STATIC / "index.html"), include_in_schema=False)
    return app


async def _explain(_: Request, error: Exception) -> AsciiJsonResponse:
    match error:
        case HttpError():
            return error_response(error)
        case RefusalError():
            status = _STATUSES.get(error.cause, 422)
            return error_response(HttpError(status, error.cause, str(error), **error.details))
        case RequestValidationError():
            faults = (fault | {"loc": fault["loc"][1:]} for fault in error.errors()[:3])
            return error_response(
                HttpError(400, "bad_request", "; ".join(map(describe_fault, faults)))
            )
        case HTTPException():
            code = "not_found" if error.status_code == 404 else "bad_request"
            return error_response(HttpError(error.status_code, code, error.detail))
    logger.warning("%s", one_line(error))
    status = as_http(error).status if isinstance(error, StorageError) else 503
    return error_response(HttpError(status, "store_unavailable", one_line(error)))
