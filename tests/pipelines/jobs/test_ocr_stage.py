"""Scans in a job: the real OCR, stage and worker, with a stand-in for the model."""

import json
from pathlib import Path

import pytest

from goodform.documents.readers import ocr_calls
from goodform.errors import InputError
from goodform.pipelines.jobs.job import JobOptions
from goodform.records.run_folder import RunFolder
from goodform.settings import Settings
from goodform.storage import storage_path
from tests.documents.readers.workbooks import zipped
from tests.support.scans import as_file, scan_of, scanned_pdf
from tests.support.stand_in import LocalJob, StandIn


class Interrupted(StandIn):
    async def start(self):
        raise InputError("interrupted")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()


@pytest.fixture
def reads(monkeypatch):
    """The images that OCR is given, with nothing remembered from one to the next."""
    keys = []
    read = ocr_calls._read

    def counted(key, *rest):
        keys.append(key)
        found = read(key, *rest)
        ocr_calls._recent.clear()
        return found

    ocr_calls._recent.clear()
    monkeypatch.setattr(ocr_calls, "_read", counted)
    return keys


def job(task=None, output="run", retry_failed=False, **settings):
    options = JobOptions(["in"], output, Settings(**settings), retry_failed=retry_failed)
    return LocalJob(options, task)


def run(*arguments, **options):
    started = job(*arguments, **options)
    with started.opened():
        started.run(lambda _: None)


def outcomes(output="run"):
    records = RunFolder(storage_path(output)).records()
    return {r.source: r.error.code if r.error else r.document.text for r in records}


def write_inputs():
    Path("in/a.pdf").write_bytes(scanned_pdf(scan_of("First sheet"), scan_of("Second sheet")))
    Path("in/b.zip").write_bytes(
        zipped({"c.png": as_file(scan_of("Zipped photo")), "d.txt": "A note"})
    )
    return {
        "in/a.pdf": "First sheet\n\nSecond sheet",
        "in/b.zip#1-c.png": "Zipped photo",
        "in/b.zip#2-d.txt": "A note",
    }


def check_no_page_is_read_twice(reads, output):
    wanted = write_inputs()
    with job(output=output).opened():
        assert reads == []
    with pytest.raises(InputError, match="interrupted"):
        run(Interrupted(), output)
    assert len(reads) == 3
    run(output=output)
    assert (outcomes(output), len(reads)) == (wanted, 3)
    assert list((storage_path(output) / "ocr").entries()) == []


def test_no_page_is_read_to_count_or_again_to_resume(reads):
    check_no_page_is_read_twice(reads, "run")


def test_the_same_in_s3(reads, s3):
    check_no_page_is_read_twice(reads, f"s3://{s3.new_bucket()}/run")


def test_a_document_with_a_record_is_not_read_again(reads):
    wanted = write_inputs()
    run()
    [part] = Path("run/records").iterdir()
    part.write_text(part.read_text().splitlines(keepends=True)[0])
    Path(f"run/open/{part.stem}.json").write_text("{}")
    run()
    assert (outcomes(), len(reads)) == (wanted, 3 + 1)


def test_scans_that_failed_without_ocr_are_read_by_a_retry_with_it(reads):
    wanted = write_inputs()
    run(ocr="never")
    assert list(outcomes().values()) == ["scanned", "scanned", "A note"]
    run(retry_failed=True)
    assert outcomes() == wanted


def test_a_unit_carries_no_file_and_a_document_can_have_its_own_again():
    write_inputs()
    seen = {}

    class Looking(StandIn):
        async def record(self, document):
            seen[document.source] = document.file and document.file.read()
            return await super().record(document)

    run(Looking())
    assert seen == {
        "in/a.pdf": Path("in/a.pdf").read_bytes(),
        "in/b.zip#1-c.png": as_file(scan_of("Zipped photo")),
        "in/b.zip#2-d.txt": None,
    }


def test_an_archive_in_a_plan_of_format_1_fails_and_is_not_cut_to_its_first_member():
    Path("in/a.txt").write_text("A note")
    Path("in/b.zip").write_bytes(zipped({"c.txt": "One", "d.txt": "Two"}))
    run(part_rows=1)
    plan = json.loads(Path("run/plan/0000000.json").read_text())
    for file in plan["files"]:
        del file["opens_archives"]
        file["rows"] = 1
    Path("run/plan/0000000.json").write_text(json.dumps(plan))
    for part in sorted(Path("run/records").iterdir())[1:]:
        part.unlink()
    run(part_rows=1)
    assert outcomes() == {"in/a.txt": "A note", "in/b.zip": "unsupported_format"}


def test_whole_files_binds_a_run():
    Path("in/a.csv").write_text("item,price\nrope,4.50\n")
    run(whole_files=True)
    assert outcomes() == {"in/a.csv": "item | price\nrope | 4.50"}
    with pytest.raises(InputError, match="another --whole-files"):
        run()
