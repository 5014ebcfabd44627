import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from opentelemetry import metrics, trace

from goodform import telemetry
from goodform.errors import SettingsError
from goodform.telemetry import ReviewFigures, otlp, runtime
from tests.support.collector import ENDPOINT, behind_a_collector
from tests.support.commands import eventually
from tests.support.monitoring import otlp_receiver
from tests.telemetry.calls import INVOICE
from tests.telemetry.process import post, started

TRACE, CALLER = "a" * 32, "b" * 16


@pytest.fixture
def receiver(request):
    with otlp_receiver(getattr(request, "param", "http/protobuf")) as receiver:
        yield receiver


@pytest.mark.parametrize("receiver", ["grpc", "http/protobuf"], indirect=True)
def test_a_request_is_one_trace_under_its_callers(receiver):
    providers = trace.get_tracer_provider(), metrics.get_meter_provider()
    with started(receiver.variables | {"OTEL_SERVICE_NAME": "mine"}):
        telemetry.watch_reviews(lambda: [ReviewFigures(INVOICE, 7)])
        post(traceparent=f"00-{TRACE}-{CALLER}-01")
    assert providers == (trace.get_tracer_provider(), metrics.get_meter_provider())

    names = {span.id: span.name for span in receiver.spans} | {CALLER: "caller"}
    assert {span.name: names[span.parent_id] for span in receiver.spans} == {
        "POST /v1/extract": "caller",
        "replica": "POST /v1/extract",
        **dict.fromkeys(["grammar", "chat small", "validate", "audit"], "replica"),
    }
    assert {(s.trace_id, s.resource["service.name"]) for s in receiver.spans} == {(TRACE, "mine")}
    [chat] = [span.attributes for span in receiver.spans if span.name == "chat small"]
    assert chat["gen_ai.request.model"] == "small"
    assert (chat["gen_ai.usage.input_tokens"], chat["gen_ai.usage.output_tokens"]) == (600, 10)
    assert chat["gen_ai.response.finish_reasons"] == ["stop"]

    assert receiver.values("structured_output_retry_total", contract="invoice") == [1]
    assert receiver.values("structured_output_mask_compute_ms", model="small") == [2]
    assert receiver.values("structured_output_schema_match_rate") == [1]
    assert receiver.values("goodform_review_backlog") == [7]


@pytest.mark.parametrize("protocol", ["grpc", "http/protobuf"])
def test_a_collector_takes_the_traces_and_metrics(protocol):
    with behind_a_collector(protocol) as receiver:
        with started(receiver.variables):
            post(traceparent=f"00-{TRACE}-{CALLER}-01")
        eventually(lambda: [span.trace_id for span in receiver.spans] == [TRACE] * 6)
        eventually(lambda: receiver.values("structured_output_retry_total") == [1])
        assert receiver.values("structured_output_mask_compute_ms", model="small") == [2]
        assert receiver.values("structured_output_schema_match_rate") == [1]


def test_each_of_many_flushes_at_once_sends():
    sent = []
    with started({}), ThreadPoolExecutor(4) as pool:
        runtime.active.on_flush.append(lambda: sent.append(time.sleep(0.01)))
        for flush in [pool.submit(telemetry.flush) for _ in range(40)]:
            flush.result()
    assert len(sent) == 40


def test_a_failure_is_marked_without_its_message(receiver):
    with started(receiver.variables):
        post(text="late failure")
        post(traceparent=f"00-{TRACE}-{CALLER}-00")
        telemetry.flush()
        failed = {s.name: s.attributes["error.type"] for s in receiver.spans if s.has_failed}
    assert failed == {"replica": "ValueError", "POST /v1/extract": "engine_unavailable"}
    assert "late failure" not in str(receiver.spans)
    assert TRACE not in {span.trace_id for span in receiver.spans}, "the caller did not sample it"


def test_without_variables_nothing_is_exported():
    threads = set(threading.enumerate())
    with started({"OTEL_SERVICE_NAME": "mine"}):
        assert runtime.active.tracer is None
        assert set(threading.enumerate()) <= threads
        assert telemetry.span("a") is telemetry.span("b")


@pytest.mark.parametrize(
    ("variables", "traces", "metrics"),
    [
        ({ENDPOINT: ""}, None, None),
        ({ENDPOINT: "http://127.0.0.1:4317"}, "grpc", "grpc"),
        ({ENDPOINT: "http://127.0.0.1:4318"}, "http/protobuf", "http/protobuf"),
        ({ENDPOINT: "http://127.0.0.1:4317", "OTEL_METRICS_EXPORTER": "none"}, "grpc", None),
        ({ENDPOINT: "http://127.0.0.1:4317", "OTEL_SDK_DISABLED": "TRUE"}, None, None),
        ({"OTEL_EXPORTER_OTLP_METRICS_ENDPOINT": "http://127.0.0.1:1/x"}, None, "http/protobuf"),
        ({"OTEL_TRACES_EXPORTER": "otlp", "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}, "grpc", None),
    ],
)
def test_variables_choose_signals_and_protocols(monkeypatch, variables, traces, metrics):
    monkeypatch.setattr(os, "environ", variables)
    assert (otlp.protocol("TRACES"), otlp.protocol("METRICS")) == (traces, metrics)


def test_an_unknown_protocol_is_refused():
    variables = {ENDPOINT: "http://127.0.0.1:1", "OTEL_EXPORTER_OTLP_PROTOCOL": "http/json"}
    with pytest.raises(SettingsError, match="http/json"), started(variables):
        pass
