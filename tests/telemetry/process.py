"""Telemetry in the test's own process."""

import contextlib
import os
from unittest import mock

import httpx

from goodform import telemetry
from goodform.settings import Settings
from goodform.telemetry import runtime
from goodform.telemetry.exposition import render
from tests.telemetry.calls import gateway

_GATEWAY = gateway()


@contextlib.contextmanager
def started(variables=None, **settings):
    others = {name: value for name, value in os.environ.items() if not name.startswith("OTEL_")}
    with mock.patch.dict(os.environ, others | (variables or {}), clear=True):
        telemetry.start(Settings(**settings), "replica", "small")
    try:
        yield
    finally:
        telemetry.stop()


def scrape():
    meters = runtime.active.meters
    return render(meters.snapshot().values, meters)


async def post(path="/v1/extract", text="", **headers):
    async with httpx.AsyncClient(transport=httpx.ASGITransport(_GATEWAY)) as client:
        return await client.post(f"http://gateway{path}", params={"text": text}, headers=headers)
