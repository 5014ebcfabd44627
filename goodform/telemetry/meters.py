"""One process's instruments in the OpenTelemetry SDK."""

import itertools
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from opentelemetry.metrics import CallbackOptions, Meter, Observation
from opentelemetry.sdk.metrics import AlwaysOffExemplarFilter, MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader, MetricReader
from opentelemetry.sdk.resources import Resource

from goodform.telemetry import catalog, otlp
from goodform.telemetry.aggregator import MetricValues, Series, Snapshot, series
from goodform.telemetry.catalog import Metric
from goodform.telemetry.gauges import readings
from goodform.telemetry.labels import OTHER, OriginLimit
from goodform.telemetry.review_metrics import ReviewMetricsReader


class Meters:
    """Records a process's metrics, both for snapshots and for OTLP."""

    def __init__(self, resource: Resource, model: str) -> None:
        self.model = model
        self.origins = OriginLimit()
        self.expected: set[Series] = set()
        """Series that are shown at zero until something is recorded."""
        self.reviews: ReviewMetricsReader | None = None
        self._results: dict[Series, tuple[float, float]] = {}
        self._source = uuid.uuid4().hex
        self._numbers = itertools.count()
        self._collecting = threading.Lock()
        self._memory = InMemoryMetricReader()
        self._resource = resource
        self._providers: list[MeterProvider] = []
        exported = otlp.metric_reader()
        meter = self._meter([self._memory, exported] if exported else [self._memory])
        self._instruments = {
            metric: _instrument(meter, metric)
            for metric in catalog.METRICS
            if metric.kind != "reading"
        }
        # Readings have a provider of their own, so that a snapshot never asks the database.
        if exported := otlp.metric_reader():
            meter = self._meter([exported])
            for metric in catalog.METRICS:
                if metric.kind == "reading":
                    observe = partial(self._observe, metric)
                    meter.create_observable_gauge(metric.name, [observe], description=metric.help)

    def record(self, metric: Metric, value: float, labels: tuple[str, ...]) -> None:
        self._instruments[metric](value, dict(zip(metric.labels, labels, strict=True)))

    def keep(self, metric: Metric, value: float, labels: tuple[str, ...]) -> None:
        """Keeps a result, which stands until a later one replaces it."""
        self._results[series(metric, labels)] = time.time(), value

    def snapshot(self) -> Snapshot:
        with self._collecting:
            data = self._memory.get_metrics_data()
            number = next(self._numbers)
        values = MetricValues(results=dict(self._results))
        for metric, point in _points(data):
            # Beyond its own limit on series, the SDK drops the labels.
            key = series(metric, (point.attributes.get(name, OTHER) for name in metric.labels))
            if metric.kind == "level":
                values.levels[key] = point.value
            elif metric.kind == "histogram":
                values.counts[key] = (point.sum, *point.bucket_counts)
            else:
                values.counts[key] = (point.value,)
        return Snapshot(self._source, number, values)

    def flush(self) -> None:
        for provider in self._providers:
            provider.force_flush()

    def shutdown(self) -> None:
        for provider in reversed(self._providers):
            provider.shutdown()

    def _meter(self, readers: list[MetricReader]) -> Meter:
        provider = MeterProvider(
            readers, self._resource, AlwaysOffExemplarFilter(), shutdown_on_exit=False
        )
        self._providers.append(provider)
        return provider.get_meter("goodform")

    def _observe(self, metric: Metric, _: CallbackOptions) -> list[Observation]:
        found = readings(self.snapshot().values, self.reviews).items()
        return [Observation(v, dict(labels)) for (name, labels), v in found if name == metric.name]


def _instrument(meter: Meter, metric: Metric) -> Callable[[float, dict[str, str]], None]:
    # No unit is given, since Prometheus would add it to a name that already has one.
    if metric.kind == "histogram":
        return meter.create_histogram(
            metric.name, description=metric.help, explicit_bucket_boundaries_advisory=metric.bounds
        ).record
    if metric.kind == "level":
        return meter.create_up_down_counter(metric.name, description=metric.help).add
    return meter.create_counter(metric.name, description=metric.help).add


def _points(data: Any) -> Iterator[tuple[Metric, Any]]:
    if not data:
        return
    for resource in data.resource_metrics:
        for scope in resource.scope_metrics:
            for found in scope.metrics:
                if metric := catalog.BY_NAME.get(found.name):
                    yield from ((metric, point) for point in found.data.data_points)
