"""Calls to an endpoint, with its errors as goodform's own."""

import itertools
import os
import threading
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

from pydantic_core import to_jsonable_python

from goodform import errors, jsontext
from goodform.client.local import LocalEndpoint
from goodform.client.upload import Upload
from goodform.errors import EngineError, HttpError, UsageError, one_line

if TYPE_CHECKING:
    import httpx

_RETRY_WAIT_SECONDS = (1, 2, 4, 8, 15, 30)
_TIMEOUT_SECONDS = 3600
# As long as an admitted request may take, by default.
_QUEUE_SECONDS = 600
# These are raised as themselves, and any other error of the endpoint as an HttpError.
_ERROR_CLASSES = (errors.ConstraintError, errors.ContractError, errors.UnknownContractError)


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
        self._http: httpx.Client | None = None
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

    def _post(
        self, path: str, body: Mapping[str, Any], upload: Upload | None = None
    ) -> dict[str, Any]:
        """With an upload, the body goes as a form."""
        # A local endpoint got its model with its settings.
        model = self._model if self._url else {}
        try:
            content = _content(to_jsonable_python({**model, **body}), upload)
        except ValueError as cause:
            raise UsageError(f"the request can't be written as JSON: {one_line(cause)}") from None
        http = self._client()
        return _body_of(_send_patiently(http, path, content))

    def _client(self) -> "httpx.Client":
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
                    timeout=httpx.Timeout(_TIMEOUT_SECONDS, connect=10),
                    trust_env=not self._local,
                )
            return self._http


def _content(body: dict[str, Any], upload: Upload | None) -> dict[str, Any]:
    """The arguments that give httpx this body. Raises ValueError."""
    if upload is None:
        headers = {"Content-Type": "application/json"}
        return {"content": jsontext.dumps(body).encode(), "headers": headers}
    form = {
        name: (value if isinstance(value, str) else jsontext.dumps(value)).encode()
        for name, value in body.items()
        if value is not None
    }
    return {"data": form, "files": {"file": upload}}


def _send_patiently(http: "httpx.Client", path: str, content: dict[str, Any]) -> "httpx.Response":
    """An endpoint that is down gets a minute. A queue may be full of our own long documents."""
    waited = 0
    for tries in itertools.count():
        reply = _send(http, path, content)
        is_down = reply.status_code == 503 and tries < len(_RETRY_WAIT_SECONDS)
        is_full = reply.status_code == 429 and waited < _QUEUE_SECONDS
        if not (is_down or is_full):
            break
        pause = _RETRY_WAIT_SECONDS[min(tries, len(_RETRY_WAIT_SECONDS) - 1)]
        time.sleep(pause)
        waited += pause
    return reply


def _send(http: "httpx.Client", path: str, content: dict[str, Any]) -> "httpx.Response":
    import httpx

    try:
        return http.post(path, **content)
    except httpx.HTTPError as cause:
        raise EngineError(f"can't reach {http.base_url}: {one_line(cause)}") from None


def _body_of(reply: "httpx.Response") -> dict[str, Any]:
    """Raises the error that the reply reports, if it is not a success."""
    try:
        body = dict(reply.json())
        if reply.is_success:
            return body
        details = dict(body["error"])
        code = details.pop("code")
        message = details.pop("message")
    except (ValueError, KeyError, TypeError):
        raise EngineError(f"{reply.url} gave {reply.status_code}, not goodform's reply") from None
    for error_class in _ERROR_CLASSES:
        if error_class.code == code:
            raise error_class(message)
    raise HttpError(reply.status_code, code, message, **details)
