"""Access, limits and faults of the endpoint."""

import contextlib
import re
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx
import openai
import pytest

from goodform.deployments.access import ApiAccess
from goodform.deployments.protocols.routes import BODIES
from goodform.deployments.routing import affinity, favourite
from goodform.engine.requests import Message, Request
from goodform.errors import HttpError
from goodform.grammar import JsonSchema
from goodform.settings import load_settings
from tests.support.commands import eventually
from tests.support.schemas import TICKET, check

LONG = {"max_tokens": 8000, "ignore_eos": True, "n": 8}


def engine_of(server, deployment):
    [replica] = server.machine.named(f"ray::ServeReplica:goodform:{deployment}")
    [engine] = [child for child in replica.children(recursive=True) if "EngineCor" in child.name()]
    return engine


def is_working(process):
    return process.cpu_percent(interval=1) > 15


def test_health_and_models(server):
    assert server.health() == 200
    assert [model.id for model in server.client.models.list()] == ["plain", "thinker", "seer"]
    assert server.client.models.retrieve("plain").id == "plain"


def test_the_gateway_loads_no_model(server):
    [gateway] = server.machine.named("ray::ServeReplica:goodform:gateway")
    assert not any(re.search("/(torch|vllm)/", region.path) for region in gateway.memory_maps())


@pytest.mark.parametrize("path", [*BODIES, "/v1/models"])
@pytest.mark.parametrize("headers", [{}, {"authorization": "Bearer a key"}, {"x-api-key": b"\xff"}])
def test_a_missing_or_wrong_key(server, path, headers):
    reply = httpx.request("POST" if path in BODIES else "GET", server.url + path, headers=headers)
    assert (reply.status_code, reply.json()["error"]["type"]) == (401, "authentication_error")


def test_no_log_holds_a_key(server):
    logs = {
        f.path for p in server.machine.processes() for f in p.open_files() if "/logs/" in f.path
    }
    assert logs
    for log in logs:
        with open(log, "rb") as file:  # noqa: PTH123
            assert server.key.encode() not in file.read(), log
    assert server.key not in server.command.stderr


def test_without_keys_only_this_machine_is_served():
    closed, opened = (
        ApiAccess.of(load_settings({"allow_unauthenticated": x})) for x in (False, True)
    )
    for client in ("127.0.0.1", "::1", "::ffff:127.0.0.1"):
        closed.check({}, client)
    for client in ("192.0.2.1", None):
        opened.check({}, client)
        with pytest.raises(HttpError, match="only its own machine"):
            closed.check({}, client)


@pytest.mark.parametrize("path", BODIES)
def test_malformed_deep_and_huge_bodies(server, path):
    deep = b'{"guided_json": ' + b'{"not": ' * 200 + b"{}" + b"}" * 201
    for body in (b"", b"[]", b"\xff", b'{"a": "\\ud800"}', b"[" * 9999, deep):
        reply = server.http.post(path, content=body)
        assert (reply.status_code, reply.json()["error"]["type"]) == (400, "invalid_request_error")
    assert "160 levels" in reply.text
    assert server.http.post(path, content=b" " * (17 << 20)).status_code == 413


def test_schemathesis_finds_no_server_error(server):
    hooks = """
import schemathesis

@schemathesis.hook
def before_call(context, case, kwargs):
    # Most generated bodies would otherwise end at the model's name, or run for minutes.
    if isinstance(case.body, dict):
        case.body.pop("timeout_seconds", None)
        if isinstance(case.body.get("model"), str):
            case.body["model"] = "plain"
        limit = "max_output_tokens" if case.path == "/v1/responses" else "max_tokens"
        for name in {limit, "max_completion_tokens"} & {limit, *case.body}:
            if case.body.get(name) is None or type(case.body[name]) in (int, float):
                case.body[name] = min(case.body.get(name) or 4, 4)
"""
    server.machine.write("hooks.py", hooks)
    result = server.machine.run(
        *("run", f"{server.url}/openapi.json", "--header", f"x-api-key: {server.key}"),
        *("--checks", "not_a_server_error,response_schema_conformance", "--phases", "fuzzing"),
        *(
            "--max-examples",
            20,
            "--seed",
            1,
            "--request-timeout",
            60,
            "--suppress-health-check",
            "all",
        ),
        module="schemathesis.cli",
        SCHEMATHESIS_HOOKS="hooks",
    )
    assert result.code == 0, result.stdout[-4000:]
    assert int(re.search(r"(\d+) generated", result.stdout)[1]) > 80
    assert "swagger" in server.http.get("/docs").text


def test_overload_gets_a_429_with_retry_after(server):
    def ask(_):
        body = {"messages": server.messages, "timeout_seconds": 4, **LONG}
        reply = server.http.post("/v1/chat/completions", json=body)
        return reply.status_code, reply.headers.get("retry-after"), time.monotonic()

    with ThreadPoolExecutor(64) as pool:
        replies = sorted(pool.map(ask, range(64)), key=lambda reply: reply[2])
    outcomes = Counter(reply[:2] for reply in replies)
    assert outcomes.keys() == {(429, "1"), (504, None)}
    assert outcomes[504, None] <= 2 * 12 + 24  # max_num_seqs and max_queued
    assert replies[0][0] == 429
    engine = engine_of(server, "model-plain")
    eventually(lambda: not is_working(engine), seconds=15)


@pytest.mark.parametrize("stream", [False, True])
def test_a_disconnect_aborts_generation(server, stream):
    engine, body = engine_of(server, "model-plain"), {"messages": server.messages, **LONG}
    request = {"method": "POST", "url": "/v1/chat/completions", "json": body | {"stream": stream}}

    def listen_briefly():
        with contextlib.suppress(httpx.ReadTimeout), server.http.stream(**request, timeout=2.5):
            time.sleep(2.5)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(listen_briefly)
        eventually(lambda: is_working(engine), seconds=3)
    eventually(lambda: not is_working(engine), seconds=5)


def test_a_stalled_engine_ends_its_streams_cleanly_and_is_replaced(server):
    stream = server.chat(max_tokens=8000, stream=True, extra_body={"ignore_eos": True})
    next(stream)
    engine_of(server, "model-plain").send_signal(signal.SIGSTOP)
    with pytest.raises(openai.APIError, match="stalled") as raised:
        list(stream)
    assert raised.value.code == "engine_unavailable"
    eventually(lambda: server.health() == 503, seconds=30)
    eventually(lambda: server.health() == 200, seconds=300)
    check(TICKET, server.chat(TICKET).choices[0].message.content)


def test_routing_keeps_a_grammar_and_prefix_on_one_replica_until_it_is_busy():
    def key(system, question, schema=TICKET):
        return affinity(
            Request((Message("system", system), Message("user", question)), JsonSchema(schema))
        )

    assert key("a", "one") == key("a", "two")
    assert len({key("a", ""), key("b", ""), key("a", "", {})}) == 3
    idle = dict.fromkeys("xyz", 0)
    assert {favourite(key(str(n), ""), idle, 4) for n in range(40)} == idle.keys()
    usual = favourite(key("a", ""), idle, 4)
    assert favourite(key("a", ""), idle | {usual: 4}, 4) == usual
    assert favourite(key("a", ""), idle | {usual: 5}, 4) != usual
