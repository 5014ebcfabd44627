"""The gauges that are worked out when somebody asks for them."""

from collections import defaultdict

from goodform.telemetry import catalog
from goodform.telemetry.aggregator import MetricValues, Series, series
from goodform.telemetry.review_metrics import ReviewMetricsReader


def readings(values: MetricValues, reviews: ReviewMetricsReader | None) -> dict[Series, float]:
    """The value of each `reading` series. A rate is left out until it has something to count."""
    found = _match_rates(values) | {key: value for key, (_, value) in values.results.items()}
    if not reviews:
        return found
    for figures in reviews.read():
        contract, version = figures.contract
        labels = figures.model, contract, str(version)
        found[series(catalog.REVIEW_BACKLOG, labels)] = figures.backlog
        if figures.accuracy is not None:
            found[series(catalog.ACCURACY, (*labels, "review"))] = figures.accuracy
    return found


def _match_rates(values: MetricValues) -> dict[Series, float]:
    valid: dict[Series, float] = defaultdict(float)
    answers: dict[Series, float] = defaultdict(float)
    for (name, labels), counts in values.counts.items():
        if name == catalog.ANSWERS.name and counts[0]:
            # The rate has the labels of the answers, less the last, which is `valid`.
            key = catalog.MATCH_RATE.name, labels[:-1]
            answers[key] += counts[0]
            if labels[-1] == ("valid", "true"):
                valid[key] += counts[0]
    return {key: valid[key] / count for key, count in answers.items()}
