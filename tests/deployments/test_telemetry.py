"""The real endpoint, as Prometheus, an OTLP receiver and a reader of its log see it."""

import json
import secrets
from urllib.parse import urlsplit

import httpx
import pytest

from tests.support import monitoring
from tests.support.commands import eventually
from tests.support.monitoring import samples

CALLER = "b" * 16
WATCHED = 'contract="watched", contract_version="3"'
FAILURES = [
    f"structured_output_{name}_total"
    for name in ("parse_failure", "validation_failure", "retry", "fallback")
]


@pytest.fixture(scope="module")
def prometheus(server, tmp_path_factory):
    with monitoring.prometheus(
        tmp_path_factory.mktemp("p"), urlsplit(server.url).port
    ) as prometheus:
        yield prometheus


def extract(server, contract, text=None, **headers):
    body = {"contract": contract, "text": text or f"Order {secrets.token_hex(4)}"}
    return server.http.post("/v1/extract", json=body, headers=headers)


def new_trace():
    trace = secrets.token_hex(16)
    return trace, {"traceparent": f"00-{trace}-{CALLER}-01", "x-request-id": f"mine-{trace[:8]}"}


def spans_of(server, trace, names):
    def found():
        traced = [span for span in server.receiver.spans if span.trace_id == trace]
        ids = {CALLER, *(span.id for span in traced)}
        is_whole = all(span.parent_id in ids for span in traced)
        return is_whole and names <= {span.name for span in traced} and traced

    return eventually(found)


def test_counters_start_at_zero_and_then_move(server, prometheus):
    for name in (*FAILURES, "goodform_answers_total", "goodform_fields_flagged_total"):
        assert set(prometheus.query(f"{name}{{{WATCHED}}}")) == {0}, name
    assert prometheus.query(f"structured_output_schema_match_rate{{{WATCHED}}}") == []

    records = [extract(server, "watched").raise_for_status().json() for _ in range(2)]
    flags = [field["flagged"] for record in records for field in record["fields"].values()]
    expected = {
        f'goodform_answers_total{{{WATCHED}, model="plain", route="/v1/extract"}}': 2,
        f"goodform_fields_audited_total{{{WATCHED}}}": len(flags),
        f"goodform_fields_flagged_total{{{WATCHED}}}": sum(flags),
    }
    for selector, count in expected.items():
        eventually(lambda s=selector, n=count: prometheus.query(f"sum({s})") == [n])
    assert set(prometheus.query(f"structured_output_schema_match_rate{{{WATCHED}}}")) == {1}
    eventually(lambda: sum(prometheus.query(f"goodform_review_backlog{{{WATCHED}}}")) >= sum(flags))
    for name in ("structured_output_mask_compute_ms", "goodform_time_to_first_token_seconds"):
        eventually(lambda n=name: prometheus.query(f'{n}_count{{model="plain"}} > 0'))
    sent = server.receiver.values
    eventually(lambda: sum(sent("goodform_answers_total", contract="watched")) == 2)


def test_an_answer_that_fails_is_counted_once(server, prometheus):
    def counts():
        found = (prometheus.query(f'sum({name}{{contract="unmasked"}})')[0] for name in FAILURES)
        return dict(zip(("parse", "validation", "retry", "fallback"), found, strict=True))

    before = counts()
    reply = extract(server, "unmasked").json()
    attempts = len(reply.get("error", {}).get("record", reply)["attempts"])
    assert attempts > 1

    def have_moved():
        more = {name: count - before[name] for name, count in counts().items()}
        return (more["parse"] + more["validation"], more["retry"]) == (attempts, attempts - 1)

    eventually(have_moved)


def test_callers_choose_no_label(server):
    def scrape():
        return httpx.get(f"{server.url}/metrics", timeout=30).text

    def unnamed(metric):
        return sum(samples(scrape(), metric, contract=""))

    before = {m: unnamed(m) for m in ("goodform_answers_total", "goodform_review_backlog")}
    name = f"n{secrets.token_hex(4)}"
    schema = {"type": "object", "properties": {name: {"enum": [1, 2]}}, "required": [name]}
    inline = {"name": name, "schema": schema, "fields": {f"/{name}": {"review": "always"}}}
    assert extract(server, inline).status_code == 200
    assert extract(server, name).status_code >= 400
    chat = {"model": name, "messages": server.messages}
    assert server.http.post("/v1/chat/completions", json=chat).status_code == 404
    assert server.http.get(f"/{name}").status_code == 404
    eventually(lambda: name in scrape() or all(unnamed(m) > n for m, n in before.items()))
    assert name not in scrape()


def test_an_extraction_is_one_trace_under_its_callers(server):
    trace, headers = new_trace()
    reply = extract(server, "order@1", "A confidential order.", **headers)
    assert reply.headers["x-request-id"] == headers["x-request-id"]
    parents = {
        "POST /v1/extract": "caller",
        "extract": "POST /v1/extract",
        **dict.fromkeys(["grammar cache", "chat plain", "validation", "audit"], "extract"),
    }
    spans = spans_of(server, trace, parents.keys())
    names = {span.id: span.name for span in spans} | {CALLER: "caller"}
    assert {(span.name, names[span.parent_id]) for span in spans} == parents.items()
    assert {span.resource["goodform.role"] for span in spans} == {"gateway", "replica"}
    assert {span.attributes["goodform.request.id"] for span in spans} == {headers["x-request-id"]}
    assert "confidential" not in str(spans)


def test_a_stream_is_traced_by_the_genai_conventions(server):
    trace, headers = new_trace()
    options = {"stream": True, "stream_options": {"include_usage": True}, "extra_headers": headers}
    *_, last = server.chat({"enum": ["yes", "no"]}, **options)
    wanted = {"POST /v1/chat/completions", "grammar cache", "chat plain", "validation"}
    [chat] = [s.attributes for s in spans_of(server, trace, wanted) if s.name == "chat plain"]
    assert {name.removeprefix("gen_ai."): value for name, value in chat.items()}.items() >= {
        "operation.name": "chat",
        "request.model": "plain",
        "usage.input_tokens": last.usage.prompt_tokens,
        "usage.output_tokens": last.usage.completion_tokens,
    }.items()


def test_the_log_names_the_request_and_not_its_document(server):
    trace, headers = new_trace()
    reply = extract(server, "order@1", "A secret order.", traceparent=headers["traceparent"])
    [text] = eventually(lambda: [t for t in server.command.stderr.splitlines() if trace in t])
    assert (
        json.loads(text).items()
        >= {
            "request_id": reply.headers["x-request-id"],
            "trace_id": trace,
            "route": "/v1/extract",
            "contract": "order",
            "status": 200,
        }.items()
    )
    assert "secret order" not in server.command.stderr


def test_every_dashboard_query_finds_series(server, prometheus):
    """A share has a value only once somebody has reviewed or evaluated."""
    extract(server, "order@1").raise_for_status()
    for query in monitoring.dashboard_queries():
        if "task_accuracy" not in query:
            eventually(lambda q=query: prometheus.query(q), 15)
