"""Rules and dashboard queries, run by a real Prometheus on the library's real output."""

import math
import re
import subprocess
from pathlib import Path

import pytest
import yaml

from goodform import telemetry
from goodform.telemetry import catalog
from goodform.telemetry.exposition import CONTENT_TYPE
from tests.infra.checks import output_of
from tests.support import monitoring
from tests.support.commands import eventually
from tests.support.monitoring import INFRA
from tests.telemetry.calls import INVOICE
from tests.telemetry.process import post, scrape, started

ALERTS = INFRA / "prometheus/alerts.yml"
RULES = [rule for group in yaml.safe_load(ALERTS.read_text())["groups"] for rule in group["rules"]]
RULE_TESTS = Path(__file__).with_name("alerts_test.yml")
SELECTOR = re.compile(r"\b(?:goodform|structured_output)_\w+(?:\{.*?\})?")


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    with started(), monitoring.http_server(lambda *_: (CONTENT_TYPE, scrape())) as port:
        telemetry.expect("small", "/v1/extract", INVOICE)
        telemetry.watch_reviews(lambda: [telemetry.ReviewFigures(INVOICE, 7, 0.9)])
        with monitoring.prometheus(tmp_path_factory.mktemp("p"), port, rules=[ALERTS]) as server:
            for text in ("", "", "", "invalid"):
                post(text=text)
            eventually(lambda: server.query("sum(goodform_http_requests_total)") == [4])
            yield server


def test_promtool_accepts_the_config_and_every_alert_fires_when_it_should():
    output_of("promtool", "check", "config", INFRA / "prometheus/prometheus.yml")
    output_of("promtool", "test", "rules", RULE_TESTS)
    assert set(re.findall(r"alertname: (\w+)", RULE_TESTS.read_text())) == {
        rule["alert"] for rule in RULES
    }


def test_promtool_objects_only_to_the_names_in_milliseconds(prometheus):
    command = [monitoring.program("promtool"), "check", "metrics"]
    faults = subprocess.run(command, input=scrape(), capture_output=True).stderr.splitlines()
    names = {fault.split()[0].decode() for fault in faults}
    assert names == {catalog.MASK_TIME.name, catalog.COMPILE_TIME.name}


def test_the_first_requests_show_in_a_rate(prometheus):
    assert prometheus.query("structured_output_schema_match_rate") == [0.75]
    assert prometheus.query("sum(rate(structured_output_retry_total[1m]))")[0] > 0


def test_every_dashboard_query_gives_a_number(prometheus):
    for query in monitoring.dashboard_queries():
        assert any(map(math.isfinite, prometheus.query(query))), query


def test_every_alert_runs_and_reads_series_that_exist(prometheus):
    for rule in RULES:
        prometheus.query(rule["expr"])
        for selector in SELECTOR.findall(rule["expr"]):
            assert prometheus.query(selector), selector
    loaded = [rule for group in prometheus.ask("rules")["groups"] for rule in group["rules"]]
    assert [rule.get("lastError") for rule in loaded] == [None] * len(RULES)


def test_queries_use_only_labels_that_their_metrics_have(prometheus):
    for query in [*monitoring.dashboard_queries(), *(rule["expr"] for rule in RULES)]:
        for by, selector in re.findall(rf"by \((.*?)\).*?({SELECTOR.pattern})", query):
            named = {*by.split(", "), *re.findall(r"(\w+)[=!]", selector)} - {"model"}
            found = prometheus.ask("series", **{"match[]": selector})
            assert named <= {label for series in found for label in series}, query


def test_every_metric_is_on_the_dashboard_and_in_the_manual():
    queries = " ".join(monitoring.dashboard_queries())
    manual = (INFRA.parent / "docs/monitor.md").read_text()
    for metric in catalog.METRICS:
        assert metric.name in queries
        assert f"`{metric.name}`" in manual
    assert all(f"`{rule['alert']}`" in manual for rule in RULES)
