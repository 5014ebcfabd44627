"""Requests that are large but legal, and failures that no retry can cure."""

import asyncio
import contextlib
import errno
import json
import resource
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import grpc
import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient
from hypothesis import given
from hypothesis import strategies as st
from ray.exceptions import ActorDiedError
from ray.serve.exceptions import DeploymentUnavailableError

from goodform import cluster
from goodform.deployments.gateway.admission import Admission
from goodform.deployments.gateway.deadline import Deadline
from goodform.deployments.gateway.error_responses import GuardedRoute, error_response
from goodform.deployments.gateway.http_body import MAX_CONTAINERS, parse_json, stated_timeout
from goodform.deployments.gateway.large_messages import LargeMessages
from goodform.deployments.gateway.model_client import ModelClient
from goodform.deployments.protocols.failures import as_http
from goodform.deployments.request_threads import RequestThreads, private_thread
from goodform.deployments.workload import (
    EXTRA_SEQUENCES,
    replicas_wanted,
    weight_of_document,
    weight_of_request,
)
from goodform.documents.document import Document
from goodform.engine.requests import Message, Request
from goodform.errors import GoodformError, HttpError
from goodform.review.store.database import Database
from tests.deployments.test_extract import extract, send_file
from tests.documents.readers.files import pdf
from tests.support.commands import eventually, free_port

HELLO = Request((Message("user", "Hello"),))
OVER_4_MIB = 4_300_000
WORDS = st.sampled_from(["timeout_seconds", '"timeout_seconds": 5', "\\", '\\"', "]}", "[{"])
JSON = st.recursive(
    WORDS | st.integers(), lambda inner: st.lists(inner) | st.dictionaries(WORDS, inner)
)


def test_a_request_and_a_reply_over_4_mib_get_through(server):
    padding = {"padding": "a" * OVER_4_MIB}
    record = extract(server, contract="order@1", id="padded", metadata=padding, audit=False)
    assert record["metadata"] == padding
    assert server.http.delete("/v1/records/padded").is_success
    body = {"messages": [{"role": "user", "content": "a " * OVER_4_MIB}]}
    reply = server.http.post("/v1/chat/completions", json=body)
    assert (reply.status_code, reply.json()["error"]["code"]) == (400, "context_length_exceeded")


def test_a_small_request_is_answered_while_a_huge_one_goes_on(server):
    body = {"messages": server.messages, "n": 64, "max_tokens": 8000, "ignore_eos": True}
    with server.http.stream("POST", "/v1/chat/completions", json=body | {"stream": True}) as huge:
        lines = huge.iter_lines()
        next(lines)
        small = server.chat(max_tokens=4, extra_body={"ignore_eos": True, "timeout_seconds": 20})
        assert small.usage.completion_tokens == 4
        assert any('"content"' in line for line in lines)


def test_huge_requests_are_turned_away_while_small_ones_are_still_taken(server):
    body = {"messages": server.messages, "n": 64, "max_tokens": 8000, "ignore_eos": True}

    streamed = {"method": "POST", "url": "/v1/chat/completions", "json": body | {"stream": True}}
    with contextlib.ExitStack() as streams:
        # Of 48 places, each takes 12 and must leave 11.
        huge = [streams.enter_context(server.http.stream(**streamed)) for _ in range(4)]
        assert [reply.status_code for reply in huge] == [200, 200, 200, 429]
        assert server.chat(max_tokens=1, extra_body={"timeout_seconds": 20}).choices


def test_the_deadline_ends_the_reading_of_a_text_layer_and_the_checking_of_a_body(server):
    content = pdf(*["A line of text. " * 400] * 500)
    error = send_file(server, "long.pdf", content, 504, timeout_seconds="0.05")
    assert (error["message"], error["param"]) == ("the file was not read within 0.05 s", "file")
    body = {"messages": [{"role": "user", "content": "a"}] * 20_000, "timeout_seconds": 0.001}
    assert server.http.post("/v1/chat/completions", json=body).status_code == 504


def test_a_replica_stops_working_on_a_document_whose_deadline_has_passed(server):
    text = "".join(f"Shop {number} ordered {number % 97} boxes.\n" for number in range(150_000))
    assert len(text) > OVER_4_MIB
    error = extract(server, 504, contract="order@1", text=text, timeout_seconds=1)
    assert error["code"] == "deadline_exceeded"
    [replica] = server.machine.named("ray::ServeReplica:goodform:model-plain")
    eventually(lambda: replica.cpu_percent(interval=0.5) < 30, seconds=20)


def test_an_error_of_extraction_names_its_field_and_no_flag(server):
    errors = [
        extract(server, 400, schema={"type": "object", "properties": {"a": {"pattern": "("}}}),
        extract(server, 404, contract="no-such"),
        extract(server, 400, contract={"schema": {}, "learnt": {}}),
        extract(server, 400, contract="order", text=" "),
        send_file(server, "a.txt", b"\xff", 400, encoding="utf-8"),
        send_file(server, "a.csv", b"item,price\nTea,4\n", 400),
    ]
    params = [error["param"] for error in errors]
    assert params == ["schema", "contract", "contract", "text", "file", "file"]
    assert " --" not in json.dumps(errors)


def test_a_record_that_the_disk_cannot_hold_is_an_error_that_keeps_it(server):
    extract(server, contract="order@1", id="before-the-fault", audit=False)
    [gateway] = server.machine.named("ray::ServeReplica:goodform:gateway")
    usual = gateway.rlimit(resource.RLIMIT_FSIZE)
    gateway.rlimit(resource.RLIMIT_FSIZE, (1, usual[1]))
    try:
        body = {"contract": "order@1", "id": "unstored", "text": "Oak Stores", "audit": False}
        reply = server.http.post("/v1/extract", json=body)
        assert server.health() == 200
    finally:
        gateway.rlimit(resource.RLIMIT_FSIZE, usual)
    assert (reply.status_code, reply.headers["x-should-retry"]) == (500, "false")
    assert reply.json()["error"]["record"]["text"] == "Oak Stores"
    eventually(lambda: "the record was not stored" in server.command.stderr)
    assert server.http.get("/v1/records/unstored").status_code == 404
    assert server.http.get("/v1/records/before-the-fault").is_success
    assert server.http.post("/v1/extract", json=body).is_success


@pytest.mark.parametrize(
    ("fault", "status", "tries"),
    [
        (grpc.aio.AioRpcError(grpc.StatusCode.RESOURCE_EXHAUSTED, (), ()), 500, 1),
        (DeploymentUnavailableError(SimpleNamespace(name="model", app_name="app")), 500, 1),
        (ActorDiedError(), 503, 2),
    ],
)
async def test_only_what_a_retry_may_cure_is_retried_and_a_503(fault, status, tries):
    calls = []

    async def remote():
        calls.append(1)
        raise fault

    method = SimpleNamespace(remote=lambda *_, **__: asyncio.create_task(remote()))
    handle = SimpleNamespace(deployment_name="model", options=lambda **_: method)
    with pytest.raises(GoodformError) as raised:
        await anext(ModelClient(handle, Admission(1, 1)).generate(HELLO, Deadline(10)))
    assert (as_http(raised.value).status, len(calls)) == (status, tries)


@pytest.mark.parametrize(
    ("fault", "status", "logged"),
    [
        (KeyError("a secret"), 500, "KeyError at "),
        (OSError(errno.ENOSPC, "No space left on device"), 507, "disk is full"),
    ],
)
def test_an_unforeseen_error_is_logged_without_its_message(fault, status, logged, caplog):
    app = FastAPI()
    app.router.route_class = GuardedRoute
    app.exception_handler(GoodformError)(error_response)

    @app.get("/")
    def fail():
        raise fault

    reply = TestClient(app).get("/")
    assert (reply.status_code, reply.headers["x-should-retry"]) == (status, "false")
    assert logged in caplog.text
    assert "secret" not in caplog.text + reply.text


def test_a_cluster_whose_proxy_cannot_pass_a_large_reply_is_warned_of(monkeypatch, caplog):
    [name] = cluster.MESSAGE_LIMIT
    monkeypatch.setenv("RAY_SERVE_USE_GRPC_BY_DEFAULT", "1")
    monkeypatch.setenv(name, "1000000000")
    cluster.warn_of_message_limit()
    assert caplog.text == ""
    monkeypatch.delenv(name)
    cluster.warn_of_message_limit()
    assert name in caplog.text


def test_work_is_weighed_by_its_sequences_and_its_text():
    assert weight_of_request(HELLO) == weight_of_document(Document("", "", "A note")) == 1
    assert weight_of_request(Request((), n=4, prompts=("a", (1, 2)))) == 8
    assert weight_of_document(Document("", "", "a" * 900_000)) > 100


def test_an_idle_model_admits_any_request_and_gets_its_places_back():
    admission = Admission(places=2 * 4 + 1, batch_size=4)
    with admission.holding(1000), admission.holding(1):
        with pytest.raises(HttpError, match="queue is full"):
            admission.check(1000)
        admission.check(2)
    admission.check(1000)


def test_autoscaling_counts_sequences():
    def wanted(extra):
        context = SimpleNamespace(
            current_num_replicas=1,
            total_num_requests=1,
            aggregated_metrics={EXTRA_SEQUENCES: {"a replica": extra}},
            config=SimpleNamespace(get_target_ongoing_requests=lambda: 24),
        )
        return replicas_wanted(context)[0]

    assert wanted(0) < 1 < wanted(31) < 2


def test_the_tasks_of_a_large_request_hold_up_no_others():
    go_on = threading.Event()

    async def large():
        with private_thread():
            await asyncio.gather(*(asyncio.to_thread(go_on.wait, 30) for _ in range(50)))

    async def both():
        asyncio.get_running_loop().set_default_executor(RequestThreads(2))
        waiting = asyncio.create_task(large())
        await asyncio.sleep(0.01)
        await asyncio.wait_for(asyncio.to_thread(go_on.set), 20)
        await waiting

    with ThreadPoolExecutor(1) as thread:
        thread.submit(asyncio.run, both()).result()
    assert go_on.is_set()


@given(JSON, JSON, st.none() | st.integers(1) | st.floats(0.001, 1e30), st.sampled_from([None, 1]))
def test_a_bodys_own_timeout_is_found_among_any_lookalikes(before, after, seconds, indent):
    body = {"before": before, '"timeout_seconds': 7, "timeout_seconds": seconds, "after": after}
    found = stated_timeout(json.dumps(body, indent=indent).encode())
    assert found == (seconds and float(seconds))


async def test_a_body_that_waits_to_be_parsed_meets_its_deadline_and_is_never_checked():
    messages, checked = LargeMessages(), []
    started, release = threading.Event(), threading.Event()

    def hold(_):
        started.set()
        release.wait(30)

    def read(check, **more):
        raw = json.dumps({"prompt": [1] * 100_000, **more}).encode()
        return messages.read_json(raw, check, Deadline(600))

    first = asyncio.create_task(read(hold))
    assert await asyncio.to_thread(started.wait, 30)
    with pytest.raises(HttpError, match=r"the body was not read within 0\.05 s"):
        await read(checked.append, timeout_seconds=0.05)
    assert not first.done()
    release.set()
    await first
    await read(checked.append, timeout_seconds=60)
    assert [body["timeout_seconds"] for body in checked] == [60]


def test_only_objects_and_arrays_count_towards_their_limit_and_not_brackets_in_text():
    text = '\\"[{' * MAX_CONTAINERS + "\\"
    body = [text, *[[]] * (MAX_CONTAINERS - 1)]
    assert parse_json(json.dumps(body).encode()) == body
    with pytest.raises(HttpError, match="over 250,000 objects") as raised:
        parse_json(json.dumps([*body, {}]).encode())
    assert raised.value.status == 413


@pytest.mark.parametrize(
    ("statement", "status"),
    [("PRAGMA max_page_count = 1", 507), ("PRAGMA query_only = ON", 500)],
)
def test_a_store_that_no_retry_would_mend_gives_no_503(tmp_path, statement, status):
    database = Database(str(tmp_path / "online.db"))

    def write():
        with database.writing() as connection:
            connection.exec_driver_sql(statement)
            connection.exec_driver_sql("CREATE TABLE large AS SELECT zeroblob(1000000)")

    with pytest.raises(GoodformError) as raised:
        write()
    assert as_http(raised.value).status == status


def test_a_database_server_that_is_away_gives_a_503():
    with pytest.raises(GoodformError) as raised:
        Database(f"postgresql://nobody@127.0.0.1:{free_port()}/none")
    assert as_http(raised.value).status == 503
