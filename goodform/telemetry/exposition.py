"""Prometheus text."""

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass

import prometheus_client

from goodform.telemetry import catalog
from goodform.telemetry.aggregator import MetricValues, Series
from goodform.telemetry.catalog import Metric
from goodform.telemetry.gauges import readings
from goodform.telemetry.meters import Meters

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


@dataclass(frozen=True)
class _Families:
    families: Iterable[prometheus_client.Metric]

    def collect(self) -> Iterable[prometheus_client.Metric]:
        return self.families


def render(total: MetricValues, own: Meters) -> bytes:
    """Every process's `total`, with the zeros and review figures that this one knows of."""
    gauges = total.levels | readings(total, own.reviews)
    rows: dict[Series, tuple[float, ...]] = dict.fromkeys(own.expected, (0,))
    rows |= total.counts | {key: (value,) for key, value in gauges.items()}
    families = {metric.name: (metric, _family(metric)) for metric in catalog.METRICS}
    for (name, labels), values in sorted(rows.items()):
        # During an upgrade, another release's processes report too.
        if name in families:
            _add(*families[name], dict(labels), values)
    return prometheus_client.generate_latest(_Families(f for _, f in families.values()))


def _family(metric: Metric) -> prometheus_client.Metric:
    kind = metric.kind if metric.kind in ("counter", "histogram") else "gauge"
    return prometheus_client.Metric(metric.name.removesuffix("_total"), metric.help, kind)


def _add(
    metric: Metric,
    family: prometheus_client.Metric,
    labels: dict[str, str],
    values: tuple[float, ...],
) -> None:
    if metric.kind != "histogram":
        family.add_sample(metric.name, labels, values[0])
        return
    running = itertools.accumulate(itertools.chain(values[1:], itertools.repeat(0)))
    for bound, count in zip((*metric.bounds, math.inf), running, strict=False):
        family.add_sample(f"{metric.name}_bucket", labels | {"le": _bound(bound)}, count)
    family.add_sample(f"{metric.name}_count", labels, count)
    family.add_sample(f"{metric.name}_sum", labels, values[0])


def _bound(bound: float) -> str:
    return "+Inf" if bound == math.inf else str(float(bound))
