"""Middleware that checks every request, and gives its reply the security headers."""

import json
from typing import Any

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from goodform.deployments.review.access import ReviewAccess
from goodform.errors import HttpError

MOST_BODY_BYTES = 4 << 20

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class AsciiJsonResponse(JSONResponse):
    def render(self, content: Any) -> bytes:
        # In ASCII, since a document may hold half of a surrogate pair.
        return json.dumps(content, separators=(",", ":")).encode()


def error_response(error: HttpError) -> AsciiJsonResponse:
    headers = {"WWW-Authenticate": "Bearer"} if error.status == 401 else None
    body = {"error": {"code": error.kind, "message": str(error), **error.details}}
    return AsciiJsonResponse(body, error.status, headers)


class RequestGuard:
    def __init__(self, app: ASGIApp, access: ReviewAccess) -> None:
        self._app = app
        self._access = access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_secured(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        headers = Headers(scope=scope)
        client_host = scope["client"][0] if scope.get("client") else None
        app = self._app
        try:
            self._access.check(scope["method"], headers, client_host)
            _check_length(headers)
        except HttpError as error:
            app = error_response(error)
        await app(scope, receive, send_secured)


def _check_length(headers: Headers) -> None:
    length = headers.get("content-length", "0")
    if "transfer-encoding" in headers or not length.isdecimal():
        raise HttpError(411, "length_required", "the request needs a Content-Length")
    if len(length) > 12 or int(length) > MOST_BODY_BYTES:
        raise HttpError(413, "too_large", f"a request may have {MOST_BODY_BYTES:,} bytes at most")
