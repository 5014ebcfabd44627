"""Planning, resuming and refusing, with the real worker and a stand-in for the model."""

import asyncio
import json
import os
import threading
from pathlib import Path

import pytest

from goodform.errors import EngineError, InputError, RunError
from goodform.pipelines.jobs import worker
from goodform.pipelines.jobs.job import JobOptions
from goodform.pipelines.runs.input_scan import DocumentSelection
from goodform.pipelines.runs.inputs import find_inputs
from goodform.pipelines.runs.lock import RunLock
from goodform.records.run_folder import FORMAT_VERSION, RunFolder
from goodform.settings import Settings
from goodform.storage import storage_path
from tests.support.commands import eventually
from tests.support.stand_in import LocalJob, StandIn


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, rows):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    lines = (row if isinstance(row, str) else json.dumps(row) for row in rows)
    Path(name).write_text("".join(f"{line}\n" for line in lines))


def rows(prefix, count):
    return [{"id": f"{prefix}{n}", "text": "A text."} for n in range(count)]


def run(*inputs, task=None, fingerprint=None, **options):
    """The ids that the model was asked about."""
    task = task or StandIn()
    job = LocalJob(
        JobOptions(inputs or ["in"], "run", Settings(part_rows=4), **options), task, fingerprint
    )
    with job.opened():
        job.run(lambda _: None)
    return task.seen


def folder():
    return RunFolder(storage_path("run"))


def outcomes():
    return [(r.id, r.error and r.error.code) for r in folder().records()]


def test_folders_and_globs():
    for name in (
        "a.txt",
        "a/b.md",
        "a/.hidden",
        "a/_SUCCESS",
        "a/~$lock.docx",
        "a/c/d.txt",
        "[x]/e.txt",
    ):
        write(f"in/{name}", ["text"])
    Path("in/a/loop").symlink_to("..")

    def found(*locations):
        return [file.label.removeprefix("in/") for file in find_inputs(locations)]

    assert found("in/") == ["[x]/e.txt", "a.txt", "a/b.md", "a/c/d.txt"]
    assert found("in/*.txt", "in/[x]") == ["a.txt", "[x]/e.txt"]
    assert found("in/**/[b-d].*") == found("in/?/") == ["a/b.md", "a/c/d.txt"]
    with pytest.raises(InputError, match=r"in/\*.pdf"):
        found("in/*.pdf")


def test_every_document_gets_one_record_and_the_counts_reconcile():
    write(
        "in/a.jsonl",
        [*rows("a", 5), "{broken", {"id": "a0", "text": " "}, {"id": "x", "text": "raise"}],
    )
    write("in/b.txt", ["A whole file."])
    write("in/c.parquet", ["not Parquet"])
    write("in/d.csv", ["id,body", "1,under another name"])
    write("in/e.jsonl", [])
    run("in", "in/b.txt", "./in/a.jsonl")
    assert outcomes()[4:] == [
        ("a4", None),
        ("in/a.jsonl:6", "malformed_row"),
        ("a0", "empty_text"),
        ("x", "internal_error"),
        ("in/b.txt", None),
        ("in/c.parquet", "unreadable_file"),
        ("in/d.csv", "missing_column"),
    ]
    manifest = folder().manifest()
    counts = [manifest["counts"][name] for name in ("documents", "records", "ok", "failed")]
    assert (counts, manifest["state"], manifest["repeated_ids"]) == (
        [11, 11, 6, 5],
        "done",
        {"a0": 2},
    )


def test_resuming_redoes_only_what_was_not_committed_and_takes_new_files(monkeypatch):
    monkeypatch.setattr(worker, "SAVE_SECONDS", 0.05)
    write("in/m.jsonl", rows("m", 10))

    class Interruption(BaseException):
        pass

    class Interrupted(StandIn):
        async def record(self, document):
            if document.id in ("m5", "m9"):
                await asyncio.to_thread(eventually, lambda: len(outcomes()) == 8)
                raise Interruption
            return await super().record(document)

    with pytest.raises(Interruption):
        run(task=Interrupted())
    assert (folder().manifest()["state"], len(outcomes())) == ("interrupted", 8)
    write("in/a.jsonl", rows("a", 2))
    os.utime("in/m.jsonl", (1, 1))
    assert sorted(run()) == ["a0", "a1", "m5", "m9"]
    assert outcomes() == [(row["id"], None) for row in rows("m", 10) + rows("a", 2)]
    Path("in/m.jsonl").unlink()
    assert run() == []
    assert folder().manifest()["counts"]["records"] == 12


def test_retry_failed_redoes_failures_only():
    write("in/a.jsonl", [*rows("a", 6), {"id": "x", "text": "raise"}])
    write("in/b.json", ["[{broken"])
    task = StandIn()
    run(task=task)
    assert ("x", "internal_error") in outcomes()
    assert run() == []
    before = len(task.seen)
    assert run(task=task, retry_failed=True)[before:] == ["x"]
    assert outcomes()[:7] == [*((f"a{n}", None) for n in range(6)), ("x", None)]
    assert len(outcomes()) == 8


def test_a_file_that_could_not_be_read_can_be_fixed_and_retried():
    write("in/a.jsonl", rows("a", 1))
    write("in/b.csv", ["id,body", "1,one", "2,two"])
    run()
    write("in/b.csv", ["id,text", "1,one", "2,two"])
    with pytest.raises(InputError, match="add --retry-failed"):
        run()
    run("in/a.jsonl", retry_failed=True)
    assert outcomes()[1:] == [("in/b.csv", "missing_column")]
    assert run(retry_failed=True) == ["1", "2"]
    assert outcomes() == [("a0", None), ("1", None), ("2", None)]


def test_a_retry_never_replaces_a_good_record_whose_file_is_gone():
    write("in/a.jsonl", rows("a", 2))
    write("in/b.jsonl", [*rows("b", 1), {"text": ""}])
    run()
    before = outcomes()
    job = LocalJob(JobOptions(["in"], "run", Settings(), retry_failed=True))
    with job.opened():
        Path("in/a.jsonl").unlink()
        with pytest.raises(RunError, match="can't be read now"):
            job.run(print)
    with pytest.raises(InputError, match="is gone"):
        run(retry_failed=True)
    assert outcomes() == before


def test_a_project_that_has_moved_is_resumed_and_not_doubled(monkeypatch):
    write("old/in/a.jsonl", rows("a", 6))
    monkeypatch.chdir("old")
    run()
    Path("run/records/0000000-000000001.jsonl").unlink()
    Path("../old").rename("../new")
    assert sorted(run()) == ["a4", "a5"]
    assert len(outcomes()) == 6


def test_a_worker_that_does_not_share_the_output_stops_the_job():
    write("in/a.jsonl", rows("a", 1))
    job = LocalJob(JobOptions(["in"], "run", Settings()))
    job.folder = RunFolder(storage_path("another disk"))
    with job.opened(), pytest.raises(RunError, match="does not share"):
        job.run(print)


def test_rows_that_kill_the_engine_can_be_retried():
    write("in/a.jsonl", [{"text": text} for text in ["fine", "kill the engine"] * 3])
    run()
    run(retry_failed=True)
    assert [code for _, code in outcomes()] == [None, "crashed_worker"] * 3


def test_a_row_that_kills_the_engine_fails_alone():
    write("in/a.jsonl", [*rows("a", 5), {"id": "x", "text": "kill the engine"}, *rows("b", 9)])
    task = StandIn()
    run(task=task)
    assert [outcome for outcome in outcomes() if outcome[1]] == [("x", "crashed_worker")]
    assert (len(outcomes()), task.starts) == (15, 5)


def test_an_engine_that_always_dies_ends_the_job():
    write("in/a.jsonl", [{"text": "kill the engine"}] * 40)
    with pytest.raises(EngineError, match="8 times over"):
        run()
    assert len(outcomes()) <= 3


def test_a_sample_is_seeded_and_drawn_from_all_inputs():
    for name in "abc":
        write(f"in/{name}.jsonl", rows(name, 100))
    drawn = sorted(run(selection=DocumentSelection(sample=30)))
    assert (len(set(drawn)), {name[0] for name in drawn}) == (30, set("abc"))
    assert run(selection=DocumentSelection(sample=30)) == []
    for seed in (0, 1):
        Path("run").rename(f"old{seed}")
        assert (sorted(run(selection=DocumentSelection(sample=30, seed=seed))) == drawn) == (
            seed == 0
        )


def test_a_limit_spans_files():
    for name in "abc":
        write(f"in/{name}.jsonl", rows(name, 3))
    assert sorted(run(selection=DocumentSelection(limit=4))) == ["a0", "a1", "a2", "b0"]


@pytest.mark.parametrize(
    ("change", "options", "reason"),
    [
        (lambda: None, {"fingerprint": {"model": "other"}}, "another model; go back"),
        (lambda: None, {"selection": DocumentSelection(limit=2)}, "another --limit"),
        (lambda: write("in/a.jsonl", rows("b", 6)), {}, "in/a.jsonl has changed .* put the old"),
        (
            lambda: [
                Path(p).unlink() for p in ("in/a.jsonl", "run/records/0000000-000000001.jsonl")
            ],
            {},
            "is gone",
        ),
        (
            lambda: folder().write_json("manifest.json", {"format": FORMAT_VERSION + 1}),
            {},
            "upgrade goodform",
        ),
    ],
    ids=["model", "limit", "overwritten", "removed", "newer"],
)
def test_what_would_mix_two_runs_is_refused(change, options, reason):
    write("in/a.jsonl", rows("a", 6))
    write("in/b.jsonl", rows("b", 1))
    run()
    change()
    before = outcomes(), Path("run/manifest.json").read_text()
    with pytest.raises(InputError, match=reason):
        run(**options)
    assert (outcomes(), Path("run/manifest.json").read_text()) == before


def test_a_half_rescored_or_damaged_run_is_not_resumed():
    write("in/a.jsonl", rows("a", 2))
    run()
    manifest = folder().manifest()
    folder().write_manifest(manifest | {"is_being_rescored": True})
    with pytest.raises(InputError, match="half rescored"):
        run()
    folder().write_manifest(manifest)
    write("run/records/0000000-000000000.jsonl", ["[]"])
    with pytest.raises(InputError, match=r"000000000\.jsonl is damaged"):
        run()


def test_a_run_without_records_can_change_settings_and_is_never_read_as_input():
    write("a.jsonl", rows("a", 2))

    class Unstartable(StandIn):
        async def start(self):
            raise EngineError("no")

    with pytest.raises(EngineError):
        run(".", task=Unstartable(), fingerprint={"model": "wrong"})
    write("run/open/0000009-000000000.json", [{}])
    assert sorted(run(".")) == ["a0", "a1"]
    assert run(".") == []


def test_a_part_and_its_marker_that_a_cut_upload_left_empty_are_done_again():
    write("in/a.jsonl", rows("a", 6))
    run()
    write("run/records/0000000-000000001.jsonl", [])
    write("run/open/0000000-000000001.json", [])
    assert sorted(run()) == ["a4", "a5"]
    assert outcomes() == [(f"a{n}", None) for n in range(6)]


def test_a_file_that_changes_under_the_job_is_noticed():
    write("in/a.jsonl", rows("a", 2))
    job = LocalJob(JobOptions(["in"], "run", Settings()))
    with job.opened():
        write("in/a.jsonl", rows("b", 2))
        with pytest.raises(RunError, match="changed while"):
            job.run(print)


def test_a_live_lock_refuses_and_a_dead_one_is_waited_out():
    path = storage_path("run")
    with RunLock(path, 0.4), pytest.raises(InputError, match=r"another job .* is running"):
        RunLock(path, 0.4).__enter__()
    (path / "lock.json").write(b'{"host": "another machine", "pid": 1}')
    with RunLock(path, 0.4) as lock:
        (path / "lock.json").write(b"{}")
        threading.Event().wait(0.3)
        with pytest.raises(RunError, match="taken over"):
            lock.check()
    assert (path / "lock.json").read()[0] == b"{}"


def test_a_row_that_kills_its_actor_on_a_real_cluster(machine):
    machine.write(
        "in.jsonl", [*rows("a", 20), {"id": "x", "text": "kill the actor"}, *rows("b", 20)]
    )
    result = machine.run("in.jsonl", "run", module="tests.support.stand_in", GOODFORM_PART_ROWS="8")
    assert result.code == 0, result.stderr
    records = machine.records("run")
    assert [(r["id"], r["error"]["code"]) for r in records if r["error"]] == [
        ("x", "crashed_worker")
    ]
    assert len({record["id"] for record in records}) == len(records) == 41


def test_a_fault_of_the_worker_is_named_on_a_real_cluster(machine):
    machine.write("break the worker.jsonl", [{"id": "empty", "text": ""}])
    result = machine.run("break the worker.jsonl", "run", module="tests.support.stand_in")
    assert "the job's workers failed: a fault outside any row" in result.stderr
