"""Sends requests to an endpoint: a bounded number at once, and again after any passing trouble."""

import asyncio
import contextlib
import email.utils
import random
import re
import time
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

import httpx

from goodform import jsontext
from goodform.engine.endpoint.address import Address
from goodform.errors import EndpointError, RequestError, one_line

Json = dict[str, Any]

_CONNECT_SECONDS = 10
_FIRST_WAIT_SECONDS = 0.25
_LONGEST_WAIT_SECONDS = 15
# Until a server has answered once, the likeliest reason for silence is a wrong URL.
_FIRST_CONTACT_SECONDS = 3
# A bad key stops every waiting request. It may be put right, so a later one tries again.
_STOPPED_SECONDS = 30
_MOST_MESSAGE_CHARACTERS = 300
_BUSY = (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE)
_PASSING = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.CONFLICT, HTTPStatus.TOO_EARLY)
# These come with 429 too, and no wait cures them.
_OUT_OF_CREDIT = re.compile("insufficient_quota|billing_hard_limit")
_OVER_THE_WHOLE_RATE = "Request too large"


@dataclass(frozen=True)
class Limits:
    concurrency: int
    patience_seconds: float
    """How long the server may give no answer to anyone."""
    request_seconds: float


class RejectedError(RequestError):
    """The server is up, and will not answer this request."""

    code = "endpoint_rejected"


@dataclass(frozen=True)
class _Trouble:
    """A failure that may pass."""

    reason: str
    is_busy: bool = False
    retry_after: float | None = None
    is_forbidden: bool = False


class Transport:
    """Its methods raise RejectedError for one request, and EndpointError if no request can work."""

    def __init__(self, address: Address, limits: Limits, trivial_body: Json | None = None) -> None:
        self.trivial_body = trivial_body
        """A request that the server has answered, by which to tell whether it is up."""
        self._address = address
        self._limits = limits
        self._key = address.key()
        self._http = httpx.AsyncClient(
            base_url=address.url,
            headers={"Authorization": f"Bearer {self._key}"} if self._key else {},
            timeout=httpx.Timeout(limits.request_seconds, connect=_CONNECT_SECONDS),
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=limits.concurrency),
            # What is meant for this machine must not leave it through a proxy.
            trust_env=not address.is_on_this_machine,
        )
        self._slots = asyncio.Semaphore(limits.concurrency)
        self._has_been_reached = trivial_body is not None
        self._last_success = 0.0
        self._paused_until = 0.0
        self._stopped: tuple[str, float] | None = None

    async def close(self) -> None:
        await self._http.aclose()

    async def models(self) -> list[Json]:
        """Empty where the server does not list them, or not for this key."""
        try:
            listed = (await self._http.get("models", timeout=_CONNECT_SECONDS)).json()["data"]
            return [model for model in listed if isinstance(model["id"], str)]
        except (httpx.HTTPError, ValueError, LookupError, TypeError):
            return []

    async def chat(self, body: Json, *, most_faults: int = 6) -> Json:
        """A request is refused once it has failed `most_faults` times while the server was up."""
        # The slot is kept while waiting, so that a server in trouble gets no more requests.
        async with self._slots:
            began = time.monotonic()
            failures = faults = 0
            while isinstance(outcome := await self._send(body), _Trouble):
                failures += 1
                is_suspect = outcome.is_forbidden or (failures > 1 and not outcome.is_busy)
                if is_suspect and await self._is_up():
                    faults += 1
                    if outcome.is_forbidden or faults == most_faults:
                        raise _rejection(outcome.reason)
                await self._wait(outcome, failures, began)
            self._last_success = time.monotonic()
            return outcome

    async def _is_up(self) -> bool:
        return bool(self.trivial_body) and isinstance(await self._send(self.trivial_body), dict)

    async def _wait(self, trouble: _Trouble, failures: int, began: float) -> None:
        now = time.monotonic()
        backoff = min(_FIRST_WAIT_SECONDS * 2 ** min(failures - 1, 10), _LONGEST_WAIT_SECONDS)
        patience = self._limits.patience_seconds
        if not self._has_been_reached:
            patience = min(patience, _FIRST_CONTACT_SECONDS)
        left = max(began, self._last_success) + patience - now
        if left <= 0 and await self._is_up():
            # Otherwise this one request would stop the job each time that it is resumed.
            raise _rejection(trouble.reason)
        if left <= (trouble.retry_after or 0):
            raise self._stop(self._given_up_on(trouble))
        if trouble.retry_after is not None:
            self._paused_until = max(self._paused_until, now + trouble.retry_after)
        # The spread keeps all the waiting requests from returning at the same moment.
        await asyncio.sleep(min(backoff * random.uniform(0.7, 1), left))

    def _given_up_on(self, trouble: _Trouble) -> str:
        url = self._address.url
        if not self._has_been_reached:
            return f"can't reach the endpoint {url}: {trouble.reason}"
        asked = (
            f", and asks for a wait of {trouble.retry_after:.0f} s" if trouble.retry_after else ""
        )
        return (
            f"the endpoint {url} is out of service ({trouble.reason}){asked}; the endpoint_seconds "
            f"setting allows it {self._limits.patience_seconds:g} s"
        )

    async def _send(self, body: Json | None) -> Json | _Trouble:
        # Another reply may lengthen the pause meanwhile.
        while (pause := self._paused_until - time.monotonic()) > 0:  # noqa: ASYNC110
            await asyncio.sleep(pause)
        if self._stopped and time.monotonic() < self._stopped[1]:
            raise EndpointError(self._stopped[0])
        try:
            response = await self._http.post(
                "chat/completions",
                content=jsontext.dumps(body).encode(errors="replace"),
                headers={"Content-Type": "application/json"},
            )
        except httpx.HTTPError as cause:
            self._has_been_reached |= not isinstance(
                cause, httpx.ConnectError | httpx.ConnectTimeout
            )
            return _Trouble(self._without_key(one_line(cause)))
        self._has_been_reached = True
        if reply := _chat_reply(response):
            return reply
        return self._trouble_in(response, is_trivial=self.trivial_body in (None, body))

    def _trouble_in(self, response: httpx.Response, *, is_trivial: bool) -> _Trouble:
        """Raises the error instead, if waiting would not help."""
        status, url = response.status_code, self._address.url
        said = self._without_key(_message_in(response))[:_MOST_MESSAGE_CHARACTERS]
        reason = f"{status} {said}".strip()
        if status == HTTPStatus.FORBIDDEN and not is_trivial:
            # A filter gives this for one document, and OpenAI for logprobs from some models.
            return _Trouble(reason, is_forbidden=True)
        if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            variable = self._address.key_variable
            fault = f"refused the key in {variable}" if self._key else f"needs a key in {variable}"
            # A server's own words often quote a part of the key.
            raise self._stop(f"the endpoint {url} {fault} ({status})")
        if status == HTTPStatus.PAYMENT_REQUIRED or _OUT_OF_CREDIT.search(response.text):
            raise self._stop(f"the account at {url} is out of credit ({reason})")
        if response.is_redirect:
            raise self._stop(f"the endpoint {url} redirects, and documents go only where you say")
        is_new = self.trivial_body is None
        if (
            response.is_success
            and is_new
            and "json" not in response.headers.get("content-type", "")
        ):
            raise self._stop(f"{url} does not answer as an OpenAI-compatible server does")
        # A proxy gives 404 while the server behind it restarts.
        may_pass = status in (*_BUSY, *_PASSING) or (status == HTTPStatus.NOT_FOUND and not is_new)
        if response.is_client_error and (not may_pass or _OVER_THE_WHOLE_RATE in said):
            raise _rejection(reason)
        return _Trouble(reason, status in _BUSY, _retry_after(response.headers))

    def _stop(self, reason: str) -> EndpointError:
        self._stopped = reason, time.monotonic() + _STOPPED_SECONDS
        return EndpointError(reason)

    def _without_key(self, text: str) -> str:
        return text.replace(self._key, "[the key]") if self._key else text


def _rejection(reason: str) -> RejectedError:
    return RejectedError(f"the endpoint refused the request: {reason}")


def _chat_reply(response: httpx.Response) -> Json | None:
    """Some gateways report an error with the status 200."""
    with contextlib.suppress(ValueError, LookupError, TypeError):
        reply: Json = response.json()
        choice = reply["choices"][0]
        has_message = isinstance(choice["message"], dict)
        if response.is_success and has_message and choice.get("finish_reason") != "error":
            return reply
    return None


def _message_in(response: httpx.Response) -> str:
    with contextlib.suppress(ValueError, LookupError, TypeError):
        return " ".join(str(response.json()["error"]["message"]).split())
    return " ".join(response.text.split())


def _retry_after(headers: httpx.Headers) -> float | None:
    """In seconds. The header holds either those or a date."""
    value = headers.get("retry-after", "").strip()
    if re.fullmatch(r"\d+(\.\d+)?", value):
        return float(value)
    with contextlib.suppress(ValueError):
        return max(email.utils.parsedate_to_datetime(value).timestamp() - time.time(), 0)
    return None
