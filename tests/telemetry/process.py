"""Telemetry in the test's own process."""

import asyncio
import contextlib
import os
from unittest import mock

import httpx
import pytest

from goodform import telemetry
from goodform.settings import Settings
from goodform.telemetry import runtime
from goodform.telemetry.exposition import render
from tests.telemetry.calls import gateway

_GATEWAY = gateway()


@contextlib.contextmanager
def started(variables=None, **settings):
    """For tests that are not async. The shared engines report whenever the shared loop runs."""
    with pytest.raises(RuntimeError, match="no running event loop"):
        asyncio.get_running_loop()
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


def post(path="/v1/extract", text="", **headers):
    async def send():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(_GATEWAY)) as client:
            url = f"http://gateway{path}"
            return await client.post(url, params={"text": text}, headers=headers)

    # Without a factory, the runner would unset the shared loop as it closes.
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        return runner.run(send())
