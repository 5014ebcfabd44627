"""Calls to an endpoint, with its errors as goodform's own."""

import os
import threading
import time
from collections.abc import Mapping
from typing import Any, Self

from pydantic_core import to_jsonable_python

from goodform import errors, jsontext
from goodform.client.local import LocalEndpoint
from goodform.errors import EngineError, HttpError, UsageError, one_line

_WAITS = (1, 2, 4, 8, 15, 30)
_SECONDS = 3600
_KINDS = (errors.ConstraintError, errors.ContractError, errors.UnknownContractError)


class Connection:
    """A context manager. Without a `url`, the first call starts a model on this machine."""

    def __init__(
        self, url: str | None, api_key: str | None, model: str | None, settings: Mapping[str, Any]
    ) -> None:
        if url and settings:
            raise UsageError("`settings` are for a local model; an endpoint has its own")
        self._url = url and url.rstrip("/").removesuffix("/v1")
        self._key = api_key or os.environ.get("GOODFORM_API_KEY")
        self._model = {"model": model} if model else {}
        self._settings = {**settings, **self._model}
        self._local: LocalEndpoint | None = None
        self._http: Any = None
        self._opening = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Stops the local model, unless another object still uses it."""
        with self._opening:
            if self._http:
                self._http.close()
            if self._local:
                self._local.release()
            self._http = self._local = None

    def _post(self, path: str, body: Mapping[str, Any]) -> dict[str, Any]:
        """A busy endpoint is asked again, for about a minute."""
        import httpx

        try:
            plain = to_jsonable_python({**(self._model if self._url else {}), **body})
            content = jsontext.dumps(plain).encode()
        except ValueError as cause:
            raise UsageError(f"the request can't be written as JSON: {one_line(cause)}") from None
        http = self._client()
        for wait in (*_WAITS, None):
            try:
                reply = http.post(
                    path, content=content, headers={"Content-Type": "application/json"}
                )
            except httpx.HTTPError as cause:
                raise EngineError(f"can't reach {http.base_url}: {one_line(cause)}") from None
            if reply.status_code not in (429, 503) or wait is None:
                break
            time.sleep(wait)
        try:
            answer = dict(reply.json())
            if reply.is_success:
                return answer
            error = dict(answer["error"])
            code, message = error.pop("code"), error.pop("message")
        except (ValueError, KeyError, TypeError):
            raise EngineError(
                f"{reply.url} gave {reply.status_code}, not goodform's reply"
            ) from None
        for kind in _KINDS:
            if kind.code == code:
                raise kind(message)
        raise HttpError(reply.status_code, code, message, **error)

    def _client(self) -> Any:
        import httpx

        with self._opening:
            if not self._http:
                url, key = self._url, self._key
                if not url:
                    self._local = LocalEndpoint.acquire(self._settings)
                    url, key = self._local.url, self._local.key
                self._http = httpx.Client(
                    base_url=url,
                    headers={"Authorization": f"Bearer {key}"} if key else {},
                    timeout=httpx.Timeout(_SECONDS, connect=10),
                    trust_env=not self._local,
                )
            return self._http
