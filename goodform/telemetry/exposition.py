"""Writes metrics in Prometheus's text format."""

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
    """A collector, as `prometheus_client` wants one, of metrics that are already collected."""

    families: Iterable[prometheus_client.Metric]

    def collect(self) -> Iterable[prometheus_client.Metric]:
        return self.families


def render(total: MetricValues, meters: Meters) -> bytes:
    """The `total` of all processes, with the zeros and review figures of this one's `meters`."""
    gauges = total.levels | readings(total, meters.reviews)
    rows: dict[Series, tuple[float, ...]] = dict.fromkeys(meters.expected, (0,))
    rows |= total.counts | {key: (value,) for key, value in gauges.items()}
    families = {metric.name: _family(metric) for metric in catalog.METRICS}
    for (name, labels), values in sorted(rows.items()):
        # During an upgrade, another release's processes report too.
        if name in families:
            _add(catalog.BY_NAME[name], families[name], dict(labels), values)
    return prometheus_client.generate_latest(_Families(families.values()))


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
    total, *buckets = values
    # A series that is only expected has no buckets yet.
    cumulative = itertools.accumulate(itertools.chain(buckets, itertools.repeat(0)))
    for bound, count in zip((*metric.bounds, math.inf), cumulative, strict=False):
        family.add_sample(f"{metric.name}_bucket", labels | {"le": _bound(bound)}, count)
    family.add_sample(f"{metric.name}_count", labels, count)
    family.add_sample(f"{metric.name}_sum", labels, total)


def _bound(bound: float) -> str:
    return "+Inf" if bound == math.inf else str(float(bound))
