import asyncio
import email.utils
import itertools
import time

import pytest

from goodform.engine.endpoint import transport
from goodform.engine.endpoint.transport import RejectedError
from goodform.engine.requests import Message, Request, Sampling
from goodform.errors import EndpointError
from tests.support.endpoint import DROP, KEY, document_in, error, running


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr(transport, "_FIRST_WAIT_SECONDS", 0.002)
    monkeypatch.setattr(transport, "_LONGEST_WAIT_SECONDS", 0.02)


def ask(model, text="a"):
    return model.answer(Request((Message("user", f"Document:\n{text}"),), sampling=Sampling(9)))


def ask_many(model, count):
    return asyncio.gather(*(ask(model, number) for number in range(count)), return_exceptions=True)


async def test_no_more_requests_run_at_once_than_the_setting_allows(endpoint):
    model = await endpoint.model(endpoint_concurrency=3)
    endpoint.seconds = 0.05
    assert not any(isinstance(each, Exception) for each in await ask_many(model, 20))
    assert endpoint.most_at_once == 3


@pytest.mark.parametrize("is_a_date", [False, True])
async def test_retry_after_holds_back_every_request(endpoint, is_a_date):
    model = await endpoint.model(endpoint_concurrency=2)
    allowed_from, too_early = [], []

    def limit_once(body):
        if allowed_from:
            too_early.append(time.time() < allowed_from[0])
            return None
        allowed_from.append(int(time.time()) + 2 if is_a_date else time.time() + 1)
        date = email.utils.formatdate(allowed_from[0], usegmt=True)
        return error(429, retry_after=date if is_a_date else "1")

    endpoint.fault = limit_once
    first = asyncio.create_task(ask(model))
    await asyncio.sleep(0.5)
    await asyncio.gather(first, ask(model), ask(model))
    assert too_early == [False] * 3


@pytest.mark.parametrize(
    "fault",
    [
        DROP,
        *map(error, (404, 408, 429, 500, 502, 503)),
        (200, {}, {"error": "busy"}),
        (200, {}, b'{"cho'),
    ],
    ids=str,
)
async def test_an_outage_is_waited_out(endpoint, fault):
    model = await endpoint.model(endpoint_concurrency=4)
    count = itertools.count()
    endpoint.fault = lambda _: next(count) < 100 and fault
    assert not any(isinstance(each, Exception) for each in await ask_many(model, 6))


async def test_an_outage_that_lasts_ends_the_work_and_fails_no_request_alone(endpoint):
    model = await endpoint.model(endpoint_seconds=0.3)
    endpoint.fault = lambda _: error(502, "bad gateway")
    outcomes = await ask_many(model, 40)
    assert {type(each) for each in outcomes} == {EndpointError}
    assert "502 bad gateway" in str(outcomes[0])


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        (error(401), "key"),
        (error(403), "key"),
        (error(402), "out of credit"),
        (error(429, "insufficient_quota"), "out of credit"),
        (error(429, retry_after="86400"), "a wait of 86400 s"),
    ],
)
async def test_what_no_wait_cures_stops_every_request_at_once(endpoint, fault, said):
    model = await endpoint.model(endpoint_concurrency=2)
    endpoint.fault = lambda _: fault
    outcomes = await ask_many(model, 30)
    assert all(isinstance(each, EndpointError) and said in str(each) for each in outcomes)
    assert len(endpoint.with_documents) <= 2


@pytest.mark.parametrize(
    "fault", [error(500, "it broke"), DROP, error(400, "no"), error(403), error(503)], ids=str
)
async def test_a_document_that_breaks_a_healthy_server_fails_alone(endpoint, fault):
    model = await endpoint.model(endpoint_seconds=1)
    endpoint.fault = lambda body: document_in(body) == "2" and fault
    outcomes = await ask_many(model, 4)
    assert [isinstance(each, RejectedError) for each in outcomes] == [False, False, True, False]


async def test_a_key_that_the_server_echoes_is_not_passed_on(endpoint, monkeypatch):
    monkeypatch.setenv("GOODFORM_ENDPOINT_KEY", KEY)
    model = await endpoint.model()
    endpoint.fault = lambda _: error(400, f"bad request with Bearer {KEY}")
    with pytest.raises(RejectedError, match=r"Bearer \[the key\]"):
        await ask(model)
    assert endpoint.keys_seen == {KEY}


async def test_a_server_that_is_down_when_a_worker_starts_is_waited_for(monkeypatch):
    monkeypatch.setattr(transport, "_FIRST_CONTACT_SECONDS", 0)
    with running() as server:
        model = await server.model(endpoint_seconds=0.2)
    with pytest.raises(EndpointError, match="out of service"):
        await ask(model)
