"""Gives each HTTP request its context, its span, its count and its log line."""

import logging
import time
from collections.abc import Awaitable, Callable, Iterable, MutableMapping
from http import HTTPMethod
from typing import Any, TypeAlias

from goodform.telemetry import catalog
from goodform.telemetry.context import Context, within
from goodform.telemetry.events import record
from goodform.telemetry.labels import OTHER
from goodform.telemetry.spans import mark_failed, note, span

_Message: TypeAlias = MutableMapping[str, Any]
_Receive: TypeAlias = Callable[[], Awaitable[_Message]]
_Send: TypeAlias = Callable[[_Message], Awaitable[None]]
_App: TypeAlias = Callable[[_Message, _Receive, _Send], Awaitable[None]]

_PROBES = ("/health", "/metrics")
_CALLER_LEFT = 499

logger = logging.getLogger("goodform.requests")


class Middleware:
    def __init__(self, app: _App, routes: Iterable[str]) -> None:
        """A path counts as the route that it is or lies under, or else as `other`."""
        self._app = app
        self._routes = tuple(routes)

    async def __call__(self, scope: _Message, receive: _Receive, send: _Send) -> None:
        path = scope.get("path", "").removeprefix(scope.get("root_path", "").rstrip("/"))
        if scope["type"] != "http" or path in _PROBES:
            await self._app(scope, receive, send)
            return
        route = self._route_of(path)
        method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "_OTHER"
        headers = {k.decode("latin-1"): v.decode("latin-1") for k, v in scope["headers"]}
        # Serve's proxy makes a request id where there is none, and returns it to the caller.
        context = Context.from_headers(headers, route)
        status = _CALLER_LEFT
        begun = time.monotonic()

        async def noting_status(message: _Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
            await send(message)

        with within(context), span(f"{method} {route}", is_server=True):
            try:
                await self._app(scope, receive, noting_status)
            except Exception:
                context.failure = 500, "internal_error"
                raise
            finally:
                _report(context, method, status, time.monotonic() - begun)

    def _route_of(self, path: str) -> str:
        for route in self._routes:
            if f"{path}/".startswith(f"{route}/"):
                return route
        return OTHER


def _report(context: Context, method: str, sent_status: int, seconds: float) -> None:
    status, code = context.failure or (sent_status, None)
    record(catalog.REQUESTS, 1, context, status=str(status))
    record(catalog.REQUEST_TIME, seconds, context)
    note(
        {
            "http.request.method": method,
            "http.route": context.route,
            "http.response.status_code": status,
            "gen_ai.request.model": context.model or None,
            "goodform.error.code": code,
        }
    )
    if status >= 500:
        mark_failed(code or str(status))
    fields = {"method": method, "status": status, "code": code, "seconds": round(seconds, 4)}
    logger.info("request", extra={"fields": fields})
