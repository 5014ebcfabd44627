import threading

import pytest

from goodform import telemetry
from goodform.telemetry import Context, ReviewFigures, labels, review_metrics
from tests.support.monitoring import samples
from tests.telemetry.calls import INVOICE, extract
from tests.telemetry.process import scrape, started

COUNTERS = [
    f"structured_output_{name}_total"
    for name in ("parse_failure", "validation_failure", "retry", "fallback")
]


@pytest.fixture(autouse=True)
def _started():
    with started():
        yield


def test_counters_are_zero_before_the_first_request():
    telemetry.expect("small", "/v1/extract", INVOICE)
    text = scrape()
    for name in (*COUNTERS, "structured_output_schema_compile_ms_count"):
        assert set(samples(text, name, contract="invoice", contract_version="2")) == {0}
    assert samples(text, "structured_output_mask_compute_ms_bucket", le="+Inf") == [0]
    for name in ("schema_match_rate", "task_accuracy"):
        assert f"# TYPE structured_output_{name} gauge".encode() in text


def test_an_expected_request_adds_no_series():
    telemetry.expect("small", "/v1/extract", INVOICE)
    before = {line.rpartition(b" ")[0] for line in scrape().splitlines()}
    with telemetry.within(Context("/v1/extract")):
        extract()
    added = {line.rpartition(b" ")[0] for line in scrape().splitlines()} - before
    assert [line.partition(b"{")[0] for line in added] == [b"structured_output_schema_match_rate"]


def test_events_are_counted_under_their_labels():
    for valid in (True, True, True, False):
        with telemetry.within(Context("/v1/extract")):
            extract(valid=valid)
    text = scrape()
    origin = {
        "model": "small",
        "contract": "invoice",
        "contract_version": "2",
        "route": "/v1/extract",
    }
    lengths = {"input_length": "513-2048", "output_length": "0-64"}
    assert samples(text, "structured_output_schema_match_rate", **origin, **lengths) == [0.75]
    for name in COUNTERS:
        assert samples(text, name, **origin, **lengths) == [4]
    assert samples(text, "structured_output_schema_compile_ms_sum", **origin) == [16]
    assert samples(text, "structured_output_mask_compute_ms_bucket", le="0.25") == [4]
    assert samples(text, "structured_output_mask_compute_ms_bucket", le="5.0") == [8]
    assert samples(text, "goodform_fields_flagged_total") == [8]
    assert samples(text, "goodform_draft_tokens_accepted_total") == [28]
    assert samples(text, "goodform_tokens_total", direction="output") == [40]
    assert samples(text, "goodform_time_per_output_token_seconds_count") == [4]


def test_a_generation_waits_then_runs_and_leaves_even_when_it_fails():
    def levels():
        text = scrape()
        return [sum(samples(text, f"goodform_{n}")) for n in ("queue_depth", "running_generations")]

    with telemetry.Generation.of(5) as generation:
        assert levels() == [1, 0]
        generation.wrote(1)
        assert levels() == [0, 1]
    with pytest.raises(TimeoutError), telemetry.Generation.of(5):
        raise TimeoutError
    assert levels() == [0, 0]


def test_an_answer_that_arrives_whole_has_no_time_to_first_token():
    with telemetry.Generation.of(5) as generation:
        generation.wrote(40, "stop")
    assert samples(scrape(), "goodform_time_to_first_token_seconds_count") == []


def test_series_are_bounded_and_no_count_is_lost():
    for number in range(1000):
        with telemetry.within(Context(contract=f'"{number}\n', input_tokens=number % 2)):
            telemetry.retried()
    counts = samples(scrape(), "structured_output_retry_total")
    assert (len(counts), sum(counts)) == (labels.MAX_ORIGINS + 1, 1000)


def test_accuracy_comes_from_evaluations_and_reviews():
    telemetry.evaluated("small", INVOICE, 0.5)
    telemetry.evaluated("small", INVOICE, 0.8)
    telemetry.watch_reviews(lambda: [ReviewFigures(INVOICE, 7, 0.9), ReviewFigures(("new", 1), 3)])
    text = scrape()
    assert samples(text, "structured_output_task_accuracy", source="evaluation") == [0.8]
    assert samples(text, "structured_output_task_accuracy", source="review") == [0.9]
    assert samples(text, "goodform_review_backlog") == [7, 3]


def test_a_database_that_fails_or_hangs_spoils_no_scrape(monkeypatch):
    monkeypatch.setattr(review_metrics, "_PATIENCE_SECONDS", 0.05)
    released = threading.Event()
    for query in (lambda: 1 / 0, lambda: released.wait() and []):
        telemetry.watch_reviews(query)
        text = scrape()
        assert samples(text, "goodform_review_backlog") == []
        assert samples(text, "goodform_processes", role="replica") == [1]
    released.set()
