"""Browsers that have signed in. They are kept in the store, so that any replica knows them."""

import secrets
import time
from dataclasses import dataclass
from urllib.parse import unquote

import sqlalchemy as sa
from fastapi import Request, Response

from goodform.deployments.review.access import ReviewAccess, digest, local_name
from goodform.errors import HttpError
from goodform.review.keys import key_of
from goodform.review.store.database import Database
from goodform.review.store.tables import sessions

_SECONDS = 12 * 3600
_LONGEST_NAME = 80


@dataclass(frozen=True)
class BrowserSessions:
    database: Database
    access: ReviewAccess

    @property
    def _cookie(self) -> str:
        # Cookies ignore ports, and one machine may serve several queues.
        return f"goodform_review_{self.database.id[:8]}"

    def name_of(self, request: Request) -> str | None:
        if not self.access.digests:
            given = unquote(request.headers.get("x-reviewer", "")).strip()
            return given[:_LONGEST_NAME] or local_name()
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return self.access.name_for(digest(token.strip()))
        if not (secret := request.cookies.get(self._cookie)):
            return None
        live = sessions.c.key == key_of(secret), sessions.c.until > time.time()
        with self.database.reading() as connection:
            credential = connection.scalar(sa.select(sessions.c.credential).where(*live))
        # A session ends when its token is changed or withdrawn.
        names = (name for name, known in self.access.digests if key_of(secret, known) == credential)
        return next(names, None)

    def begin(self, token: str, request: Request, response: Response) -> None:
        if not self.access.name_for(digest(token)):
            raise HttpError(401, "invalid_token", "that token is not a reviewer's")
        secret = secrets.token_urlsafe(32)
        now = time.time()
        row = {"key": key_of(secret), "credential": key_of(secret, digest(token))}
        with self.database.writing() as connection:
            connection.execute(sessions.delete().where(sessions.c.until < now))
            connection.execute(sessions.insert(), {**row, "until": now + _SECONDS})
        self._set_cookie(request, response, secret, _SECONDS)

    def end(self, request: Request, response: Response) -> None:
        key = key_of(request.cookies.get(self._cookie))
        with self.database.writing() as connection:
            connection.execute(sessions.delete().where(sessions.c.key == key))
        self._set_cookie(request, response, "", 0)

    def _set_cookie(self, request: Request, response: Response, secret: str, seconds: int) -> None:
        response.set_cookie(
            self._cookie,
            secret,
            max_age=seconds,
            path=request.scope.get("root_path") or "/",
            secure=request.headers.get("origin", str(request.url)).startswith("https:"),
            httponly=True,
            samesite="strict",
        )
