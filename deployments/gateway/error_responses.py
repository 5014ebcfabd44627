"""Answers with an error in the shape of the protocol that was called, and reports it."""

from collections.abc import Awaitable, Callable

from fastapi import Request
from fastapi.responses import JSONResponse, Response
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from goodform import telemetry
from goodform.deployments import faults
from goodform.deployments.protocols.failures import anthropic_error, as_http, openai_error
from goodform.deployments.protocols.routes import ANTHROPIC_PATH
from goodform.errors import GoodformError, HttpError

_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    429: {"Retry-After": "1"},
    503: {"Retry-After": "5"},
    # OpenAI's and Anthropic's clients retry every 5xx, unless they are told not to.
    500: {"X-Should-Retry": "false"},
    507: {"X-Should-Retry": "false"},
}
# Nothing but the operator's work cures these.
_LOGGED_STATUSES = (500, 502, 507)


class GuardedRoute(APIRoute):
    """Makes an unforeseen error ours. Serve would log its message, which may quote a user."""

    def get_route_handler(self) -> Callable[[Request], Awaitable[Response]]:  # type: ignore[override]
        handler = super().get_route_handler()

        async def guarded(http: Request) -> Response:
            try:
                return await handler(http)
            except ClientDisconnect:
                raise HttpError(499, "caller_left", "the body was not sent to its end") from None
            except Exception as cause:
                raise faults.as_goodform_error(cause) from None

        return guarded


def report(error: HttpError) -> None:
    telemetry.request_failed(error.status, error.kind)
    if error.status in _LOGGED_STATUSES:
        faults.logger.error("A request failed with %s %s: %s", error.status, error.kind, error)


async def error_response(http: Request, cause: GoodformError) -> Response:
    error = as_http(cause)
    report(error)
    shape = anthropic_error if http.url.path.startswith(ANTHROPIC_PATH) else openai_error
    return JSONResponse(shape(error), error.status, _HEADERS.get(error.status))


async def unknown_route(http: Request, cause: HTTPException) -> Response:
    message = f"{http.method} {http.url.path}: {cause.detail}"
    response = await error_response(http, HttpError(cause.status_code, "unknown_route", message))
    response.headers.update(cause.headers or {})
    return response
