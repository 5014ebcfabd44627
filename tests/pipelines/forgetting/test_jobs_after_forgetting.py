"""Real jobs on a stand-in endpoint, without Ray: what is left, and what comes back."""

import json
from pathlib import Path

import pytest

from goodform.cli.batch import exit_if_too_many_failed
from goodform.cli.table import print_records
from goodform.contracts.contract import Contract
from goodform.errors import InputError
from goodform.pipelines.forgetting.forget import forget_in_run
from goodform.pipelines.jobs.extract_job import ExtractJob
from goodform.pipelines.jobs.job import JobOptions
from goodform.pipelines.jobs.rescore import RescoreOptions, rescore
from goodform.pipelines.runs.saved_ocr import PartOcr
from goodform.records.run_folder import RunFolder
from goodform.storage import storage_path
from tests.support.endpoint import document_in, error
from tests.support.schemas import record as object_of
from tests.support.stand_in import WithoutRay
from tests.support.stored_bytes import found_in_folder

CONTRACT = Contract(name="c", schema=object_of(shop={"type": "string"}, count={"type": "integer"}))
ROWS = [
    {"id": "a", "text": "shop: Rye Stores\ncount: 1"},
    {"id": "b", "text": "shop: Zyxvalue\ncount: 2\nzyxtext", "who": "zyxmeta"},
    {"id": "c", "text": "shop: Oak Stores\ncount: 3"},
    {"id": "b", "text": "shop: Zyxtwin\ncount: 4"},
]
SECRETS = ["zyxvalue", "zyxtext", "zyxmeta", "zyxtwin"]


class LocalExtractJob(WithoutRay, ExtractJob):
    pass


def write_rows(rows):
    Path("in/rows.jsonl").write_text("\n".join(map(json.dumps, rows)))


@pytest.fixture
def extract(tmp_path, endpoint, monkeypatch):
    monkeypatch.setattr("goodform.telemetry.metrics_hub.report", lambda *_: None)
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    write_rows(ROWS)

    def extract(output="run", retry_failed=False, **more):
        endpoint.bodies = []
        settings = endpoint.settings(part_rows=3, **more)
        options = JobOptions(["in"], output, settings, retry_failed=retry_failed)
        job = LocalExtractJob(options, CONTRACT)
        with job.opened():
            return job.run(lambda _: None)

    return extract


def folder(run="run"):
    return RunFolder(storage_path(run))


def statuses(run="run"):
    return [record.status for record in folder(run).records()]


def test_nothing_of_it_is_left_or_comes_back(extract, endpoint, tmp_path):
    endpoint.fault = lambda body: "Oak" in document_in(body) and error(400)
    extract()
    PartOcr(folder(), "0000000-000000000").put("page", b"zyxtext")
    Path(f"run/records/.{'0' * 32}.tmp").write_text("zyxtext")
    Path("run/mine.csv").write_text("a")
    assert found_in_folder("run", SECRETS) == SECRETS

    forgotten = forget_in_run("run", ["b"], None)
    assert (forgotten.records, found_in_folder("run", SECRETS)) == (2, [])
    said = " ".join(forgotten.out_of_reach)
    assert all(words in said for words in (f"{tmp_path}/in/rows.jsonl:2", ":4.", "mine.csv"))
    counts = folder().manifest()["counts"]
    assert [counts[key] for key in ("records", "ok", "failed", "forgotten")] == [4, 1, 1, 2]
    assert "<dt>Forgotten</dt>" in Path("run/report.html").read_text()
    assert forget_in_run("run", ["b"], None).records == 0

    endpoint.fault = lambda _: None
    summary = extract(retry_failed=True)
    exit_if_too_many_failed(summary, 0)
    print_records(summary)
    assert summary.describe_statuses() == "2 ok, 0 to review, 0 failed, 2 forgotten"
    rescore(RescoreOptions("run", review_budget=1), print)
    extract("second", reuse="run")
    assert statuses()[1::2] == statuses("second")[1::2] == ["forgotten"] * 2
    assert found_in_folder("run", SECRETS) == found_in_folder("second", SECRETS) == []
    assert "which this one reused" in " ".join(forget_in_run("second", ["a"], None).out_of_reach)


def test_a_row_that_takes_a_forgotten_rows_position_is_extracted(extract):
    rows = [{"text": row["text"]} for row in ROWS[:3]]
    write_rows(rows)
    extract()
    forget_in_run("run", ["in/rows.jsonl:2"], None)
    extract("same", reuse="run")
    write_rows([rows[0], rows[2]])
    extract("shorter", reuse="run")
    assert (statuses("same"), statuses("shorter")) == (["ok", "forgotten", "ok"], ["ok", "ok"])


def test_an_unreadable_file_leaves_no_reason_and_is_not_retried(extract):
    Path("in/broken.parquet").write_text("not a table")
    extract()
    [reason] = [record.error.message for record in folder().records() if record.error]
    assert reason in Path("run/plan/0000000.json").read_text()
    forget_in_run("run", ["in/broken.parquet"], None)
    assert found_in_folder("run", [reason]) == []
    assert extract(retry_failed=True).statuses == {"ok": 4, "forgotten": 1}


def test_a_part_that_is_not_whole_keeps_its_marker_on_a_resume(extract, endpoint):
    extract()
    part = Path("run/records/0000000-000000000.jsonl")
    part.write_text("".join(part.read_text().splitlines(keepends=True)[:2]))
    Path("run/open/0000000-000000000.json").write_text("{}")
    folder().write_manifest(folder().manifest() | {"state": "running", "counts": {"documents": 4}})
    with pytest.raises(InputError, match="the id 'c'; the run is not finished"):
        forget_in_run("run", ["b", "c"], None)
    assert "forgotten" not in statuses()
    assert "unfinished" in " ".join(forget_in_run("run", ["b"], None).out_of_reach)
    assert found_in_folder("run", SECRETS) == []
    assert extract().statuses == {"ok": 2, "forgotten": 2}
    assert all("Oak" in document_in(body) for body in endpoint.with_documents)
