"""A real Prometheus on loopback, and an OTLP receiver that keeps what it gets."""

import contextlib
import http.server
import json
import os
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import grpc
import httpx
import pytest
import yaml
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2, metrics_service_pb2_grpc
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2, trace_service_pb2_grpc
from prometheus_client.parser import text_string_to_metric_families

from tests.support.commands import eventually, free_port

INFRA = Path(__file__).parents[2] / "infra"


def program(name):
    if not (path := shutil.which(name)):
        assert not os.environ.get("CI"), f"CI must have {name}"
        pytest.skip(f"`{name}` is not on the PATH")
    return path


def samples(text, name, **labels):
    """The values in Prometheus text that have this name and at least these labels."""
    text = text.decode() if isinstance(text, bytes) else text
    return [
        sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
        if sample.name == name and labels.items() <= sample.labels.items()
    ]


def dashboard_queries():
    """With Grafana's variables filled in, as they are for `All`."""
    dashboard = json.loads((INFRA / "grafana/dashboards/goodform.json").read_text())
    values = {"$__rate_interval": "1m", "$model": ".*", "$contract": ".*"}
    queries = [target["expr"] for p in dashboard["panels"] for target in p.get("targets", ())]
    for variable, value in values.items():
        queries = [query.replace(variable, value) for query in queries]
    return queries


class Prometheus:
    def __init__(self, port):
        self.url = f"http://127.0.0.1:{port}"
        self._client = httpx.Client(base_url=f"{self.url}/api/v1", timeout=30, trust_env=False)

    def ask(self, path, **parameters):
        reply = self._client.get(path, params=parameters).json()
        assert reply["status"] == "success", (parameters, reply)
        return reply["data"]

    def query(self, expression):
        """The value of each series in the result."""
        return [float(found["value"][1]) for found in self.ask("query", query=expression)["result"]]


@contextlib.contextmanager
def prometheus(folder, port, *, rules=()):
    """Scrapes a loopback port every second as the job `goodform`. Enters after the first."""
    command = program("prometheus")
    web_port = free_port()
    job = {"job_name": "goodform", "static_configs": [{"targets": [f"127.0.0.1:{port}"]}]}
    config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": list(map(str, rules)),
        "scrape_configs": [job],
    }
    folder.mkdir(exist_ok=True)
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    arguments = [
        f"--config.file={folder}/prometheus.yml",
        f"--storage.tsdb.path={folder}/data",
        f"--web.listen-address=127.0.0.1:{web_port}",
    ]
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen([command, *arguments], stdout=log, stderr=log) as process,
    ):
        server = Prometheus(web_port)

        def has_scraped():
            assert process.poll() is None, (folder / "log").read_text()[-2000:]
            with contextlib.suppress(httpx.TransportError, ValueError):
                return server.query("up") == [1]

        try:
            eventually(has_scraped)
            yield server
        finally:
            process.kill()


@dataclass(frozen=True)
class Span:
    name: str
    trace_id: str
    id: str
    parent_id: str
    attributes: dict
    resource: dict
    has_failed: bool


class Receiver:
    """`variables` holds the environment that sends here."""

    def __init__(self):
        self.variables = {}
        self.spans = []
        self._points = {}

    def values(self, name, **labels):
        """The latest value, or a histogram's count, of each process's matching series."""
        return [
            value
            for (_, found, point_labels), value in list(self._points.items())
            if found == name and labels.items() <= dict(point_labels).items()
        ]

    def take_traces(self, request, _=None):
        for batch in request.resource_spans:
            resource = _plain(batch.resource.attributes)
            for span in (span for scope in batch.scope_spans for span in scope.spans):
                ids = span.trace_id.hex(), span.span_id.hex(), span.parent_span_id.hex()
                has_failed = span.status.code == span.status.STATUS_CODE_ERROR
                attributes = _plain(span.attributes)
                self.spans.append(Span(span.name, *ids, attributes, resource, has_failed))
        return trace_service_pb2.ExportTraceServiceResponse()

    def take_metrics(self, request, _=None):
        for batch in request.resource_metrics:
            process = _plain(batch.resource.attributes).get("service.instance.id")
            for metric in (metric for scope in batch.scope_metrics for metric in scope.metrics):
                kind = metric.WhichOneof("data")
                for point in getattr(metric, kind).data_points:
                    field = "count" if kind == "histogram" else point.WhichOneof("value")
                    labels = tuple(sorted(_plain(point.attributes).items()))
                    self._points[process, metric.name, labels] = getattr(point, field)
        return metrics_service_pb2.ExportMetricsServiceResponse()


@contextlib.contextmanager
def otlp_receiver(protocol="http/protobuf"):
    """Serves OpenTelemetry's own service definitions."""
    receiver = Receiver()
    with (_over_grpc if protocol == "grpc" else _over_http)(receiver) as port:
        receiver.variables = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{port}",
            "OTEL_EXPORTER_OTLP_PROTOCOL": protocol,
            "OTEL_METRIC_EXPORT_INTERVAL": "3000",
            "OTEL_BSP_SCHEDULE_DELAY": "500",
        }
        yield receiver


@contextlib.contextmanager
def _over_grpc(receiver):
    traces = trace_service_pb2_grpc.TraceServiceServicer()
    metrics = metrics_service_pb2_grpc.MetricsServiceServicer()
    traces.Export, metrics.Export = receiver.take_traces, receiver.take_metrics
    server = grpc.server(ThreadPoolExecutor(2))
    trace_service_pb2_grpc.add_TraceServiceServicer_to_server(traces, server)
    metrics_service_pb2_grpc.add_MetricsServiceServicer_to_server(metrics, server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield port
    finally:
        server.stop(0).wait()


def _over_http(receiver):
    routes = {
        "/v1/traces": (trace_service_pb2.ExportTraceServiceRequest, receiver.take_traces),
        "/v1/metrics": (metrics_service_pb2.ExportMetricsServiceRequest, receiver.take_metrics),
    }

    def answer(path, body):
        kind, take = routes[path]
        return "application/x-protobuf", take(kind.FromString(body)).SerializeToString()

    return http_server(answer)


@contextlib.contextmanager
def http_server(answer):
    """`answer` takes a path and a body, and gives a content type and a body. Yields the port."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            kind, reply = answer(self.path, body)
            self.send_response(200)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(reply)))
            self.end_headers()
            self.wfile.write(reply)

        def do_POST(self):
            self.do_GET()

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


def _plain(attributes):
    def value(wrapped):
        kind = wrapped.WhichOneof("value")
        found = getattr(wrapped, kind)
        return [value(item) for item in found.values] if kind == "array_value" else found

    return {attribute.key: value(attribute.value) for attribute in attributes}
