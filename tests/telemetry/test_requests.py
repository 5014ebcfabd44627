import json
import logging
import subprocess
import sys

import pytest

from goodform import telemetry
from tests.support.monitoring import samples
from tests.telemetry.process import post, scrape, started

TRACE = "a" * 32
HEADERS = {"x-request-id": "mine-1", "traceparent": f"00-{TRACE}-{'b' * 16}-01"}


def test_requests_are_counted_by_route_and_final_status():
    with started():
        replies = [post(), post(text="late failure")]
        for path in ("/nowhere/1", "/v1/extraction", "/health", "/metrics"):
            post(path)
        text = scrape()
    assert [reply.status_code for reply in replies] == [200, 200]
    name = "goodform_http_requests_total"
    assert sum(samples(text, name)) == 4
    assert samples(text, name, route="other", status="404") == [2]
    for status in ("200", "503"):
        assert samples(text, name, model="small", route="/v1/extract", status=status) == [1]
    assert samples(text, "goodform_open_requests", model="small") == [0]


def test_a_json_line_names_the_request_and_its_trace(capsys):
    with started(log_format="json"):
        post(text="a secret", **HEADERS)
    [line] = map(json.loads, capsys.readouterr().err.splitlines())
    assert line["request_id"] == "mine-1"
    assert (line["trace_id"], line["status"], line["contract"]) == (TRACE, 200, "invoice")
    assert "secret" not in str(line)


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_content_is_logged_when_asked_for(capsys, log_format):
    with started(log_format=log_format, log_content=True):
        post(text="a\nsecret", **HEADERS)
    line = json.loads(capsys.readouterr().err.splitlines()[0])
    assert (line["input"], line["request_id"]) == ("a\nsecret", "mine-1")


def test_a_program_that_logs_everything_gets_no_content(caplog):
    with caplog.at_level(logging.DEBUG), started():
        post(text="a secret")
    loggers = {record.name for record in caplog.records if record.name.startswith("goodform")}
    assert loggers == {"goodform.requests"}


def test_long_lines_of_several_processes_reach_the_command_whole(tmp_path, capsys):
    program = (
        "import sys; from goodform import settings, telemetry;"
        "telemetry.start(settings.Settings(log_content=True), 'worker');"
        "[telemetry.log_content(sys.argv[1] * 200_000, '') for _ in range(20)]"
    )
    with telemetry.relaying_logs(tmp_path):
        workers = [subprocess.Popen([sys.executable, "-c", program, letter]) for letter in "aé"]
        assert [worker.wait() for worker in workers] == [0, 0]
    found = [json.loads(line)["input"] for line in capsys.readouterr().err.splitlines()]
    assert sorted(found) == ["a" * 200_000] * 20 + ["é" * 200_000] * 20
