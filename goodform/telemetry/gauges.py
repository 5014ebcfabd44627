"""The gauges that are worked out when somebody asks for them."""

from collections import defaultdict

from goodform.telemetry import catalog
from goodform.telemetry.aggregator import MetricValues, Series, series
from goodform.telemetry.review_metrics import ReviewMetricsReader


def readings(values: MetricValues, reviews: ReviewMetricsReader | None) -> dict[Series, float]:
    """A share of nothing is left out."""
    found = _match_rates(values) | {key: value for key, (_, value) in values.results.items()}
    for each in reviews.read() if reviews else ():
        labels = each.model, each.contract[0], str(each.contract[1])
        found[series(catalog.REVIEW_BACKLOG, labels)] = each.backlog
        if each.accuracy is not None:
            found[series(catalog.ACCURACY, (*labels, "review"))] = each.accuracy
    return found


def _match_rates(values: MetricValues) -> dict[Series, float]:
    valid: dict[Series, float] = defaultdict(float)
    answers: dict[Series, float] = defaultdict(float)
    for (name, labels), counts in values.counts.items():
        if name == catalog.ANSWERS.name and counts[0]:
            key = catalog.MATCH_RATE.name, labels[:-1]
            answers[key] += counts[0]
            valid[key] += counts[0] if labels[-1] == ("valid", "true") else 0
    return {key: valid[key] / count for key, count in answers.items()}
