"""Jobs on endpoints, and their second pass, with the real workers and without Ray."""

import json

import pytest

from goodform.contracts.contract import Contract
from goodform.errors import EndpointError, InputError, UsageError
from goodform.pipelines.jobs.extract_job import ExtractJob
from goodform.pipelines.jobs.job import JobOptions
from goodform.pipelines.runs.plan import WorkUnit
from goodform.records.record import TokenUse
from tests.support import endpoint as endpoints
from tests.support.endpoint import document_in, error, labelled_values
from tests.support.schemas import record as object_of
from tests.support.stand_in import WithoutRay

CONTRACT = Contract(name="c", schema=object_of(shop={"type": "string"}, count={"type": "integer"}))
COUNTS = range(100, 112)


class LocalExtractJob(WithoutRay, ExtractJob):
    def _run_second_pass(self, second, parts, on_part):
        worker = second.worker(self._assignment(second.task))
        self._do(worker, [WorkUnit(name, []) for name in parts], on_part)


@pytest.fixture
def run(tmp_path, endpoint, monkeypatch):
    monkeypatch.setattr("goodform.telemetry.metrics_hub.report", lambda *_: None)
    rows = [{"id": n, "text": f"shop: Rye Stores\ncount: {n}\nshelf 40"} for n in COUNTS]
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, rows)))

    def run(retry_failed=False, **more):
        settings = endpoint.settings(part_rows=4, endpoint_concurrency=2, **more)
        options = JobOptions(
            [str(tmp_path / "in.jsonl")], str(tmp_path / "run"), settings, retry_failed=retry_failed
        )
        job = run.job = LocalExtractJob(options, CONTRACT)
        with job.opened():
            return job.run(lambda _: None)

    return run


@pytest.fixture
def second(endpoint):
    """The first model takes the shelf for the count of every odd document."""

    def careless(body):
        values = labelled_values(body)
        return (
            values | {"count": 40} if values["count"] % 2 and "response_format" in body else values
        )

    endpoint.answer = careless
    with endpoints.running(models=[{"id": "large"}]) as server:
        yield server


def refusing_the_key_after(count, server):
    return lambda _: len(server.with_documents) > count and error(401)


def test_a_job_that_a_bad_key_stops_fails_no_row_and_keeps_what_it_has(run, endpoint):
    endpoint.fault = refusing_the_key_after(20, endpoint)
    with pytest.raises(EndpointError, match="key"):
        run()
    kept = list(run.job.folder.records())
    assert {record.status for record in kept} == {"ok"}
    endpoint.fault, endpoint.bodies = lambda _: None, []
    summary = run()
    assert summary.statuses == {"ok": 12}
    assert len(endpoint.with_documents) == 2 * (12 - len(kept))
    total = sum((record.tokens for record in run.job.folder.records()), TokenUse())
    assert run.job.folder.manifest()["tokens"] == {"input": total.input, "output": total.output}


def test_a_cascade_resumes_in_its_second_pass_and_reads_nothing_twice(run, endpoint, second):
    second.fault = refusing_the_key_after(11, second)
    with pytest.raises(EndpointError):
        run(escalate_endpoint=second.url)
    states = [record.escalation.state for record in run.job.folder.records() if record.escalation]
    assert set(states) == {"done", "pending"}
    second.fault, second.bodies, endpoint.bodies = lambda _: None, [], []
    summary = run(escalate_endpoint=second.url)
    assert (endpoint.with_documents, len(second.with_documents)) == (
        [],
        2 * states.count("pending"),
    )
    assert [record.data["count"] for record in run.job.folder.records()] == list(COUNTS)
    assert run.job.backlog.left == 0
    assert summary.escalated_fields == {"read": 6, "changed": 6}
    assert b"large read 6 flagged fields again" in (run.job.folder.path / "report.html").read()[0]


def test_retry_failed_asks_the_second_model_again_where_it_failed(run, second):
    second.fault = lambda body: "101" in document_in(body) and error(400)
    assert run(escalate_endpoint=second.url).escalations == {"done": 5, "failed": 1}
    second.fault = lambda _: None
    assert run(escalate_endpoint=second.url).escalations == {"done": 5, "failed": 1}
    assert run(True, escalate_endpoint=second.url).escalations == {"done": 6}


def test_a_run_keeps_its_second_model(run, second):
    run(escalate_endpoint=second.url)
    with pytest.raises(InputError, match="another --escalate"):
        run()


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"escalate": "m", "audit": False}, "--no-audit"),
        ({"escalate": "m", "reuse": "earlier"}, "--reuse"),
        ({"vision": True}, "can't see"),
    ],
)
def test_what_cannot_work_is_refused_before_any_document_is_sent(run, endpoint, settings, said):
    with pytest.raises(UsageError, match=said):
        run(**settings)
    assert endpoint.with_documents == []


def test_a_bad_second_endpoint_shows_before_the_first_pass(run, endpoint, second):
    second.key = "another"
    with pytest.raises(UsageError, match="needs a key"):
        run(escalate_endpoint=second.url)
    assert endpoint.with_documents == []


def test_the_pages_of_a_scan_go_to_a_server_that_can_see(run, endpoint, tmp_path):
    from reportlab.pdfgen.canvas import Canvas

    canvas = Canvas(str(tmp_path / "order.pdf"))
    canvas.drawString(72, 700, "shop: Rye Stores")
    canvas.save()
    endpoint.offers += ("images",)
    options = JobOptions(
        [str(tmp_path / "order.pdf")], str(tmp_path / "seen"), endpoint.settings(vision=True)
    )
    job = LocalExtractJob(options, CONTRACT)
    with job.opened():
        job.run(lambda _: None)
    assert next(job.folder.records()).data["shop"] == "Rye Stores"
    image, _ = endpoint.with_documents[0]["messages"][-1]["content"]
    assert image["image_url"]["url"].startswith("data:image/")
