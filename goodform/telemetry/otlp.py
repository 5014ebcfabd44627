"""OTLP export, which is off unless the standard variables ask for it."""

import os
import uuid
from importlib import import_module
from importlib.metadata import version
from typing import Any, Literal

from opentelemetry.sdk.metrics.export import MetricReader, PeriodicExportingMetricReader
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from goodform.errors import SettingsError

_OtlpSignal = Literal["TRACES", "METRICS"]

_PACKAGES = {
    "grpc": "opentelemetry.exporter.otlp.proto.grpc",
    "http/protobuf": "opentelemetry.exporter.otlp.proto.http",
}


def resource(role: str) -> Resource:
    defaults = {"service.name": "goodform", "service.version": version("goodform")}
    # Processes on one node share their variables, and must not write each other's series.
    instance = {"service.instance.id": str(uuid.uuid4()), "goodform.role": role}
    from_variables = OTELResourceDetector().detect()
    return Resource.create(defaults).merge(from_variables).merge(Resource(instance))


def tracer_provider(resource: Resource) -> TracerProvider | None:
    if not (wanted := protocol("TRACES")):
        return None
    exporter = import_module(f"{_PACKAGES[wanted]}.trace_exporter").OTLPSpanExporter()
    provider = TracerProvider(resource=resource, shutdown_on_exit=False)
    provider.add_span_processor(BatchSpanProcessor(exporter))
    return provider


def metric_reader() -> MetricReader | None:
    if not (wanted := protocol("METRICS")):
        return None
    exporter: Any = import_module(f"{_PACKAGES[wanted]}.metric_exporter").OTLPMetricExporter()
    return PeriodicExportingMetricReader(exporter)


def protocol(signal: _OtlpSignal) -> str | None:
    """The protocol in which to send this signal, or None if it is not to be sent."""
    exporters = _variable(f"OTEL_{signal}_EXPORTER").replace(",", " ").split()
    endpoint = _option(signal, "ENDPOINT")
    is_wanted = "otlp" in exporters if exporters else bool(endpoint)
    if not is_wanted or _variable("OTEL_SDK_DISABLED") == "true":
        return None
    # SDKs differ on the default, so the port that is registered for gRPC settles it.
    usual = "grpc" if endpoint.rstrip("/").endswith(":4317") else "http/protobuf"
    chosen = _option(signal, "PROTOCOL") or usual
    if chosen not in _PACKAGES:
        raise SettingsError(f"the OTLP protocol must be {' or '.join(_PACKAGES)}, not '{chosen}'")
    return chosen


def _option(signal: _OtlpSignal, name: str) -> str:
    for_signal = _variable(f"OTEL_EXPORTER_OTLP_{signal}_{name}")
    return for_signal or _variable(f"OTEL_EXPORTER_OTLP_{name}")


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip().lower()
