"""Forgetting in runs that are under review, and in an endpoint's store from the command line."""

import contextlib
import json
from pathlib import Path

import pytest

from goodform.cli.main import app
from goodform.contracts.calibration import document_key
from goodform.errors import InputError, StorageError, UsageError
from goodform.pipelines.certification.certify import CertifyOptions, certify
from goodform.pipelines.evaluation import evaluate_run
from goodform.pipelines.export.job import ExportOptions, export_run
from goodform.pipelines.forgetting import forget
from goodform.pipelines.forgetting.forget import forget_in_run
from goodform.pipelines.runs.lock import RunLock
from goodform.records.batch_record import BatchRecord, BatchResponse
from goodform.records.batch_results import write_batch_results
from goodform.records.record_json import from_json
from goodform.records.run_folder import RunFolder, records_to_lines
from goodform.review import ReviewService, gold_rows, page_images
from goodform.review.watching import DecisionWatcher
from goodform.settings import Settings
from goodform.storage import storage_path
from tests.support.receipts import RECEIPT_PDF
from tests.support.review.fixtures import OpenQueue
from tests.support.review.runs import (
    DATA,
    contract_and_schema,
    flag,
    invoice,
    write_part,
    write_run,
)
from tests.support.stored_bytes import found_in_folder, found_in_store

PERSONAL = invoice("b", {"/tax": flag()}, "Zyxtext", supplier="Zyxvalue")
RECORDS = [invoice("a"), PERSONAL, invoice("c")]
SECRETS = ["zyxtext", "zyxvalue", "zyxedit"]


def correct(queue):
    ada = queue.reviewer()
    ada.save(ada.next(), ("keep", "/tax"), ("edit", "/supplier", "Zyxedit"))
    return ada


def gold_file(folder, ids):
    path = folder / "gold.jsonl"
    path.write_text("".join(json.dumps({"id": id, "gold": DATA}) + "\n" for id in ids))
    return str(path)


def command(*arguments):
    app(["forget", *map(str, arguments)], standalone_mode=False)


def test_a_reviewed_record_goes_and_the_counts_add_up(queue_of, database, tmp_path):
    queue = queue_of(RECORDS, database)
    ada = correct(queue)
    assert found_in_store(database, SECRETS) == SECRETS
    assert forget_in_run(queue.run, ["b"], database).records == 1
    assert found_in_store(database, SECRETS) == found_in_folder(queue.run, SECRETS) == []
    assert list(gold_rows(queue.run, database)) == []

    options = ExportOptions(
        queue.run, str(tmp_path / "out.csv"), include_failed=True, database=database
    )
    said = export_run(options, print).describe()
    assert said.startswith("Wrote 2 rows")
    assert said.endswith("0 awaiting review, 0 failed. Forgotten: 1.")
    found = evaluate_run(queue.run, gold_file(tmp_path, "abc"), against=queue.run)
    assert (found.records, found.documents, found.gaps["forgotten"].examples) == (3, 2, ["b"])
    assert [found.overall[name].value for name in ("accuracy", "coverage", "agreement")] == [1] * 3
    with pytest.raises(InputError, match="were forgotten"):
        evaluate_run(queue.run, gold_file(tmp_path, "b"))

    # As when a pass has read the part just before it was rewritten.
    queue.service.sync.once()
    write_part(queue.run, 0, RECORDS)
    queue.service.sync.once()
    assert found_in_store(database, SECRETS) == []
    assert ada.get("statistics")["records"] == {"ok": 2, "review": 0, "failed": 0, "forgotten": 1}


def test_a_record_that_the_store_lacks_or_alone_has_goes_too(queue_of):
    queue = queue_of(RECORDS)
    correct(queue)
    write_part(queue.run, 0, [invoice("a"), invoice("c")])
    queue.service.sync.once()
    write_part(queue.run, 1, late := [invoice("d", text="Zyxtext")])
    assert forget_in_run(queue.run, ["b", "d"], None).records == 2
    assert found_in_folder(queue.run, SECRETS) == []
    write_part(queue.run, 1, late)
    queue.service.sync.once()
    assert queue.service.reviewed("d").status == "forgotten"


def test_a_running_review_drops_its_pages_and_writes_the_report_again(queue_of_file, tmp_path):
    queue = queue_of_file(storage_path(str(tmp_path / "a.pdf")), "a.pdf", RECEIPT_PDF)
    updates = []
    watcher = DecisionWatcher(queue.service.repository, lambda: not updates.append(1))
    assert queue.client.get("api/records/1/pages/1").status_code == 200
    [record] = RunFolder(storage_path(queue.run)).records()
    forget_in_run(queue.run, [record.id], None)
    for path in ("pages/1", "original"):
        assert queue.client.get(f"api/records/1/{path}").status_code == 404
    watcher.catch_up()
    assert (page_images._paged_file.cache_info().currsize, updates) == (0, [1])


@pytest.mark.parametrize("step", ["_delete_drafts", "_forget_in_store", "_rewrite_derived_files"])
def test_running_it_again_finishes_what_a_crash_left(queue_of, monkeypatch, tmp_path, step):
    def crash(*_):
        raise StorageError("cut short")

    queue = queue_of(RECORDS)
    correct(queue)
    folder = RunFolder(storage_path(queue.run))
    folder.write_manifest(folder.manifest() | {"state": "running"})
    Path(queue.run, "report.html").write_text("Zyxvalue")
    with monkeypatch.context() as patched:
        patched.setattr(forget, step, crash)
        with pytest.raises(StorageError):
            forget_in_run(queue.run, ["b"], None)
    assert export_run(ExportOptions(queue.run, str(tmp_path / "out.csv")), print).rows == 2
    forget_in_run(queue.run, ["b"], None)
    assert found_in_folder(queue.run, SECRETS) == []


def test_it_is_refused_while_a_job_has_the_run(tmp_path):
    run = write_run(tmp_path / "run", RECORDS)
    with RunLock(storage_path(run), 0.8), pytest.raises(InputError, match="another job"):
        forget_in_run(run, ["b"], None)


def test_what_holds_the_same_text_is_named(tmp_path):
    examples = [{"text": "Zyxtext", "data": DATA}]
    calibration = {"fitted_on": [document_key("Zyxtext")]}
    records = [PERSONAL, invoice("twin", text="Zyxtext")]
    run = write_run(tmp_path / "run", records, examples=examples, calibration=calibration)
    said = " ".join(forget_in_run(run, ["b"], None).out_of_reach)
    assert all(words in said for words in ("as an example", "fitted on", "another id: twin."))


def test_a_run_in_s3(s3, tmp_path):
    run = write_run(f"s3://{s3.new_bucket()}/run", RECORDS)
    database = str(tmp_path / "store.sqlite3")
    with contextlib.closing(ReviewService.of_run(run, database, 0)) as service:
        service.sync.once()
        correct(OpenQueue(service, run, {}))
    assert found_in_folder(run, SECRETS) == SECRETS[:2]
    assert "Earlier versions" in " ".join(forget_in_run(run, ["b"], None).out_of_reach)
    assert found_in_folder(run, SECRETS) == found_in_store(database, SECRETS) == []


def test_forgetting_an_error_that_gold_found_does_not_improve_a_certificate(tmp_path):
    records = [invoice(str(number)) for number in range(1, 40)] + [invoice("0", total=1)]
    run = write_run(tmp_path / "run", records)
    options = CertifyOptions(run, 0.3, gold=gold_file(tmp_path, map(str, range(15))))
    before = certify(options, Settings())
    forget_in_run(run, ["0"], None)
    stored = json.loads(Path(run, "certificate.json").read_text())
    assert (before.certified, stored["certified"], bool(stored["lapsed"])) == (True, False, True)
    after = certify(options, Settings())
    assert (after.documents, after.errors, after.bound >= before.bound) == (39, 1, True)


def test_a_check_that_was_drawn_goes_with_its_record(queue_of):
    queue = queue_of([invoice(str(number)) for number in range(20)])
    options, ada = CertifyOptions(queue.run, 0.5), queue.reviewer()
    certify(options, Settings(review_sample=0))
    forget_in_run(queue.run, [ada.next(reason="check")["id"]], None)
    certify(options, Settings(review_sample=0))
    ada.clear(reason="check")
    certificate = certify(options, Settings(review_sample=0))
    assert (certificate.certified, certificate.documents) == (True, 19)


def test_a_batchs_results_are_written_again(tmp_path):
    folder = RunFolder(storage_path(str(tmp_path)))
    folder.write_manifest({"kind": "openai-batch", "state": "done"})
    replies = {"a": "Hello", "b": "Zyxvalue"}
    records = [BatchRecord(id, id, BatchResponse(200, body)) for id, body in replies.items()]
    folder.part("0000000-000000000").write(records_to_lines(records))
    write_batch_results(folder)
    forget_in_run(str(tmp_path), ["b"], None)
    assert found_in_folder(str(tmp_path), ["hello", *SECRETS]) == ["hello"]
    line = json.loads((tmp_path / "errors.jsonl").read_text())
    assert (line["custom_id"], line["error"]["code"]) == ("b", "forgotten")


def test_the_command_takes_ids_in_both_ways_and_changes_nothing_for_an_unknown_one(
    queue_of, tmp_path, capsys
):
    database = str(tmp_path / "shared.sqlite3")
    run = queue_of([*RECORDS, invoice("-d")], database).run
    with contextlib.closing(ReviewService.open(database)) as online:
        online.add_online(from_json(PERSONAL), *contract_and_schema())
    for arguments, words in (
        ([run, "--id", "b", "x", "y"], "nothing was forgotten: .* the id 'x' or 'y'"),
        (["--database", database, "--id", "b", "a"], "the id 'a'; a run in that store has one"),
        (["--database", tmp_path / "typo", "--id", "b"], "there is no review store"),
        (["--id", "b", run], "give RUN before --id"),
    ):
        with pytest.raises(UsageError, match=words):
            command(*arguments)
    command(run, "--id", "-d", "b", "--database", database, "--id=a", "c")
    said = capsys.readouterr().out
    assert (said.splitlines()[0], "1 other queue" in said) == ("Forgot 4 records.", True)
    command("--id", "b", "--id", "b", "--database", database)
    assert capsys.readouterr().out.startswith("Forgot 1 record.")
    assert found_in_store(database, SECRETS) == []
