"""A full disk gives one line that names it, and leaves no half of a file and no false record."""

import gc
import io
import json
import os
import subprocess
import sys
import tempfile
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest

from goodform.cli.batch import run_job
from goodform.documents.readers import archive
from goodform.errors import DiskFullError, RunError, StorageError
from goodform.pipelines.export.job import ExportOptions, export_run
from goodform.pipelines.jobs.job import JobOptions
from goodform.pipelines.runs import planned_file
from goodform.pipelines.runs.input_scan import DocumentSelection, scan_inputs
from goodform.pipelines.runs.inputs import find_inputs
from goodform.pipelines.runs.planned_file import documents_in
from goodform.pipelines.runs.saved_ocr import PartOcr
from goodform.pipelines.runs.scratch import scratch_database
from goodform.records.run_folder import RunFolder, to_lines
from goodform.settings import Settings
from goodform.storage import storage_path
from tests.documents.readers.files import OPTIONS, xlsx
from tests.support.stand_in import LocalJob, StandIn

FULL = Path("/dev/full")


class Disk:
    """Once it has taken `room` more files, the writes to a local path go to /dev/full."""

    room = float("inf")


@pytest.fixture
def disk(monkeypatch):
    disk, real_open = Disk(), Path.open

    def open_file(path, *arguments, **options):
        file = real_open(path, *arguments, **options)
        if path.suffix == ".tmp":
            disk.room -= 1
            if disk.room < 0:
                file.close()
                return real_open(FULL, "wb")
        return file

    monkeypatch.setattr(Path, "open", open_file)
    return disk


@pytest.fixture
def run(tmp_path):
    folder = RunFolder(storage_path(str(tmp_path / "run")))
    folder.write_manifest({"state": "done"})
    folder.write_json("schema.json", {"type": "object", "properties": {"a": {"type": "string"}}})
    usual = {"status": "ok", "metadata": {}, "fields": {}, "error": None}
    values = [os.urandom(500).hex() for _ in range(100)]
    rows = [{"id": value[:9], "source": "in", "data": {"a": value}, **usual} for value in values]
    folder.part("0").write(to_lines(rows))
    return str(folder)


@pytest.mark.parametrize("ending", ["xlsx", "csv", "jsonl", "parquet"])
def test_an_export_keeps_the_earlier_file_and_leaves_no_shard(
    run, disk, tmp_path, monkeypatch, ending
):
    unraisable = []
    monkeypatch.setattr(sys, "unraisablehook", lambda each: unraisable.append(repr(each.exc_value)))
    output = tmp_path / f"out/a.{ending}"
    output.parent.mkdir()
    output.write_text("earlier")
    shards = ExportOptions(run, str(output.parent), ending, shard_rows=50)
    for options, disk.room in ((ExportOptions(run, str(output)), 0), (shards, 1)):
        with pytest.raises(StorageError, match=rf"write .*\.{ending}: No space left on device$"):
            export_run(options, print)
    gc.collect(1)
    assert [each for each in unraisable if "ResourceWarning" not in each] == []
    assert [(file, file.read_text()) for file in output.parent.iterdir()] == [(output, "earlier")]


def test_an_xlsx_export_names_the_temporary_folder_if_that_is_what_is_full(run, machine):
    result = machine.run("export", run, "--output", "a.xlsx", module="tests.support.small_disk")
    [line] = result.stderr.splitlines()
    assert (result.code, "can't write a temporary file" in line) == (1, True)
    assert not [*machine.folder.glob("*.xlsx"), *machine.folder.glob(".*.tmp")]


def test_a_dry_run_into_a_full_disk(machine):
    command = ["extract", machine.write("in.jsonl", [{"text": "A text."}]), "--dry-run"]
    with FULL.open("wb") as full:
        result = subprocess.run(
            [sys.executable, "-m", "goodform", *command],
            cwd=machine.folder,
            env=machine.environment,
            stdout=full,
            stderr=subprocess.PIPE,
            text=True,
            check=False,
        )
    assert result.stderr == "goodform: can't write the output: No space left on device\n"
    assert result.returncode == 1


def test_a_scratch_database_that_is_full():
    script = "pragma max_page_count = 2; create table files as select zeroblob(100000)"
    with pytest.raises(DiskFullError, match="disk is full"), scratch_database() as scratch:
        scratch.executescript(script)


def zipped(name, content):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as packed:
        packed.writestr(name, content)
    return file.getvalue()


@pytest.mark.parametrize("name", ["a.xlsx", "a.zip"])
@pytest.mark.parametrize("whole_files", [False, True])
def test_a_file_that_can_not_be_unpacked_is_not_blamed(tmp_path, monkeypatch, name, whole_files):
    content = xlsx(a=[["text"], ["a"]]) if name == "a.xlsx" else zipped("a.csv", "text\na")
    (tmp_path / name).write_bytes(content)
    files = find_inputs([str(tmp_path / name)])
    options = replace(OPTIONS, whole_files=whole_files)
    monkeypatch.setattr(archive, "_IN_MEMORY_BYTES", 1)
    for maker in ("TemporaryFile", "NamedTemporaryFile"):
        monkeypatch.setattr(tempfile, maker, lambda **_: FULL.open("w+b"))
    with pytest.raises(DiskFullError, match="No space left on device in /"):
        list(documents_in(scan_inputs(files, options, DocumentSelection()), options))


def test_nor_is_a_scan_whose_text_can_not_be_saved(disk, tmp_path, monkeypatch):
    def read_document(*_):
        PartOcr(RunFolder(storage_path(str(tmp_path))), "part").put("page", b"text")

    monkeypatch.setattr(planned_file, "read_document", read_document)
    (tmp_path / "a.png").write_bytes(b"a scan")
    [file] = scan_inputs(find_inputs([str(tmp_path / "a.png")]), OPTIONS, DocumentSelection())
    [reference] = file.find(OPTIONS)
    disk.room = 0
    with pytest.raises(DiskFullError):
        reference.document(OPTIONS.ocr)


class Job(LocalJob):
    def notes(self):
        return []


def saved_ids(output):
    parts = output.glob("records/*.jsonl")
    return [json.loads(line)["id"] for part in parts for line in part.read_text().splitlines()]


def test_a_job_resumes_wherever_the_disk_filled(disk, tmp_path):
    ids = list("abcdef")
    source = tmp_path / "in.jsonl"
    source.write_bytes(to_lines([{"id": name, "text": "A text."} for name in ids]))

    def job(output, task=None):
        return Job(JobOptions([str(source)], str(output), Settings(part_rows=2)), task)

    stopped_midway = 0
    for room in range(1, 11):
        output, disk.room = tmp_path / str(room), room
        with pytest.raises(RunError, match="No space left on device; run the same command again"):
            run_job(job(output))
        assert not list(output.rglob("*.tmp"))
        saved, task = saved_ids(output), StandIn()
        stopped_midway += 0 < len(saved) < len(ids)
        disk.room = float("inf")
        summary, _ = run_job(job(output, task))
        assert sorted(saved + task.seen) == sorted(saved_ids(output)) == ids
        assert summary.statuses == {"ok": len(ids)}
    assert stopped_midway


def test_a_worker_without_temporary_space_stops_the_job_and_fails_no_row(tmp_path):
    class Task(StandIn):
        async def record(self, document):
            if document.id == "b":
                raise DiskFullError("No space left on device")
            return await super().record(document)

    source = tmp_path / "in.jsonl"
    source.write_bytes(to_lines([{"id": name, "text": "A text."} for name in "ab"]))
    with pytest.raises(RunError, match="No space left on device; run the same command again"):
        run_job(Job(JobOptions([str(source)], str(tmp_path / "run"), Settings()), Task()))
    assert saved_ids(tmp_path / "run") == ["a"]
