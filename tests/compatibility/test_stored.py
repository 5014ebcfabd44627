"""What earlier releases wrote must still open. A fixture is never written anew; add another.

`format-1` is a run of examples/invoices. Its store has a few decisions, and an endpoint's record.
`format-2` is a run of the same with a scan and a PDF, and so with the boxes of words.
`certificate-1` is that run, certified by checks in a store at revision 0002.
`format-2-escalated` is a run on an endpoint, with a second model and a forgotten record.
"""

import contextlib
import json
import re
import shutil
import sqlite3
from pathlib import Path

import httpx
import pytest

from goodform.contracts.contract import load_contract
from goodform.documents.document import Document
from goodform.extraction.extractor import DocumentExtractor
from goodform.pipelines.certification import certify as certification
from goodform.pipelines.certification.certify import CertifyOptions
from goodform.pipelines.export.job import ExportOptions, export_run
from goodform.pipelines.forgetting.forget import forget_in_run
from goodform.pipelines.jobs.rescore import RescoreOptions, rescore
from goodform.records.record import Escalation, TokenUse
from goodform.records.run_folder import RunFolder, records_to_lines
from goodform.review import ReviewService
from goodform.review.originals import original_of
from goodform.settings import Settings
from goodform.storage import storage_path
from tests.support.copying_model import CopyingModel
from tests.support.records import data_and_flags
from tests.support.review.desks import Desk, field
from tests.support.review.fixtures import OpenQueue
from tests.support.stored_bytes import found_in_folder

FIXTURES = Path(__file__).with_name("fixtures")


@pytest.fixture
def run(machine):
    return shutil.copytree(FIXTURES / "format-1", machine.folder / "run")


def finished(command):
    assert command.wait().code == 0, command.stderr
    return command.stdout


def exported(machine):
    finished(machine.start("export", "run", "--output", "out.jsonl", "--include-unreviewed"))
    rows = map(json.loads, (machine.folder / "out.jsonl").read_text().splitlines())
    return {row["goodform_id"]: row for row in rows}


def assert_decisions_are_in(rows):
    assert len(rows) == 8
    verdicts = {
        name: (row["goodform_confirmed"], {at: row[at[1:]] for at in row["goodform_changed"]})
        for name, row in rows.items()
        if row["goodform_confirmed"] or row["goodform_changed"]
    }
    assert verdicts == {
        "nordlys": (["/total"], {}),
        "pedal-works": ([], {"/date": "2026-01-12"}),
        "bright-pane": ([], {"/payment": None}),
    }
    assert rows["nordlys"]["total"] == 940


def test_it_is_exported_and_evaluated(machine, run):
    rows = exported(machine)
    assert_decisions_are_in(rows)
    waiting = [name for name, row in rows.items() if row["goodform_status"] == "review"]
    assert waiting == ["fern-and-flint", "oakline", "office-note"]
    gold = finished(machine.start("export", "run", "--gold", "--output", "gold.jsonl"))
    assert gold.startswith("Wrote 3 gold rows with 3 labelled values")
    limits = "--min", "accuracy=0.33", "--max", "accuracy=0.34"
    assert "met: 2 of 2" in finished(
        machine.start("evaluate", "run", "--gold", "gold.jsonl", *limits)
    )


def test_its_review_goes_on_through_a_rescoring(machine, run):
    server = machine.start("review", "run", "--port", 0, GOODFORM_REVIEW_SAMPLE="0.1")
    url = server.until(lambda: re.search(r"http://\S+", server.stderr))[0]
    with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
        bo = Desk(client, "bo")
        server.until(lambda: bo.get("overview")["run"]["parts_left"] == 0)
        progress = bo.get("overview")["progress"]
        assert (progress["waiting"], progress["decided"], progress["sample_waiting"]) == (3, 2, 6)
        assert [item["id"] for item in bo.get("items", state="skipped")["items"]] == ["oakline"]
        # One date was withheld, but the model wrote the same with and without the mask.
        assert bo.get("items", reason="disagrees")["items"] == []
        (withheld,) = bo.get("records", q="Fern & Flint")["records"]
        date = field(bo.get(f"records/{withheld['record']}")["record"], "/date")
        assert (date["model_json"], date["other_json"]) == ("null", '"2025-06-17"')
        (found,) = bo.get("records", q="Nordlys Catering")["records"]
        history = bo.get(f"records/{found['record']}")["record"]["decisions"]
        assert [decision["action"] for decision in history] == ["edit", "undo", "keep"]
        record = bo.next()
        assert (record["id"], field(record, "/total")["span"]) == ("fern-and-flint", [70, 76])
        bo.post("undo", save=bo.save(record, ("edit", "/total", 1))["save"])

        # With a budget for every field, all that nobody has decided are flagged.
        rescoring = machine.start("rescore", "run", "--review-budget", 40)
        assert "40 fields are flagged" in finished(rescoring)
        assert "After the review so far, 37 fields still wait." in rescoring.stdout
        assert "Labelled fields: 3, wrong: 2" in rescoring.stderr
        server.until(lambda: bo.get("overview")["progress"]["waiting"] == 37)
        assert bo.get("overview")["progress"]["decided"] == 3
        report = run / "report.html"
        assert "Fields still waiting: 37." in report.read_text()
        # The report keeps up with the review, and has the last decision when the app stops.
        record = bo.get(f"records/{record['record']}")["record"]
        saved = bo.save(record, ("edit", "/supplier", "Quite Another Shop"))
        server.until(lambda: "Quite Another Shop" in report.read_text())
        bo.post("undo", save=saved["save"])
    assert server.press_ctrl_c().code == 0
    assert "Quite Another Shop" not in report.read_text()
    assert_decisions_are_in(exported(machine))


def test_its_decisions_do_not_hide_a_gold_file_that_matches_nothing(machine, run):
    (run / "review.sqlite3").rename(machine.folder / "moved.sqlite3")
    config = machine.write("config.yaml", {"database": "moved.sqlite3"})
    assert "Labelled fields: 3" in machine.run("rescore", "run", "--config", config).stderr
    gold = machine.write("gold.jsonl", [{"id": "stranger", "gold": {"total": 1}}])
    refused = machine.run("rescore", "run", "--config", config, "--gold", gold)
    assert (refused.code, "no line of the gold file" in refused.stderr) == (2, True)


def test_an_endpoints_record_is_given_back(run):
    with contextlib.closing(ReviewService.open(str(run / "review.sqlite3"))) as store:
        record = store.reviewed("note-1")
        assert (record.status, record.review.changed) == ("ok", ("/supplier",))
        assert (record.data["supplier"], record.review.decisions[0].reviewer) == (None, "bo")
        assert store.by_contract() == [(("invoice", 1), 0, pytest.approx(0.8))]
        name, upload = original_of(
            store.repository, None, store.queue.find("note-1", 1)[0]["record"]
        )
        assert (name, upload.read().decode()) == ("note.txt", record.document.text)


def assert_refused(machine, words, *commands):
    for command in [machine.start(name, "run", *options) for name, *options in commands]:
        assert (command.wait().code, command.stderr.count("\n")) == (2, 1), command.stderr
        assert re.search(f"{words}; upgrade goodform to open it", command.stderr)


USERS_OF_THE_STORE = ("export", "--output", "out.csv"), ("rescore",), ("review", "--port", 0)


def test_a_newer_run_folder_is_refused(machine, run):
    machine.write("run/manifest.json", machine.read("run/manifest.json") | {"format": 1000})
    assert_refused(machine, "format 1000", *USERS_OF_THE_STORE, ("evaluate", "--against", "run"))


def test_a_newer_store_is_refused(machine, run):
    with contextlib.closing(sqlite3.connect(run / "review.sqlite3")) as store, store:
        store.execute("UPDATE review_version SET version_num = '1000'")
    assert_refused(machine, r"revision 1000, and this goodform knows \d+", *USERS_OF_THE_STORE)


def test_a_scans_boxes_are_found_again_by_a_rescoring(machine):
    shutil.copytree(FIXTURES / "format-2", machine.folder / "run")
    stored = machine.records("run")
    finished(machine.start("rescore", "run"))
    rescored = machine.records("run")
    assert data_and_flags(rescored) == data_and_flags(stored)
    assert len(exported(machine)) == 10
    scan = next(each for each in rescored if each["id"].endswith("scan.jpg"))
    assert (scan["ocr_pages"], scan["data"]["total"]) == ([1], 77.5)
    assert scan["fields"]["/total"]["boxes"] == [
        {"page": 1, "box": [0.7835, 0.5394, 0.9147, 0.5836]}
    ]


def test_it_is_certified_until_it_is_rescored(machine, run):
    def certify(code, *flags):
        command = machine.run("certify", "run", "--max-error", 0.3, *flags)
        assert command.code == code, command.stderr
        return command.stdout

    first = json.loads(certify(3, "--format", "json"))
    assert (first["certified"], first["bound"], first["checked"]) == (False, 1, 0)
    with contextlib.closing(ReviewService.of_run(str(run), None)) as service:
        checked = OpenQueue(service, run, {}).reviewer().clear(reason="check")
    assert len(checked) == first["more_checks"]
    verdict = certify(0, "--max-error", "30%", "--confidence", "95%")
    assert verdict.startswith("Certified at 30%. With 95% confidence, at most 20% of the 5 ")
    assert "at most 20% of the 5 documents" in (run / "report.html").read_text()
    finished(machine.start("rescore", "run", "--review-budget", 10))
    assert "has lapsed: the run has been rescored" in (run / "report.html").read_text()
    assert machine.read("run/certificate.json")["certified"] is False
    certify(2, "--confidence", 95)


def test_a_certificate_of_format_1_holds_and_its_checks_still_count(tmp_path):
    run = str(shutil.copytree(FIXTURES / "certificate-1", tmp_path / "run"))
    with contextlib.closing(ReviewService.of_run(run, None, 0)) as service:
        stored = service.certificate()
    renewed = certification.certify(CertifyOptions(run, 0.5), Settings(review_sample=0))
    for each in (stored, renewed):
        assert (each.certified, each.bound, each.checked, each.lapsed) == (True, 0.5, 3, None)


def test_tokens_second_answers_and_markers_are_read_as_they_were_written(tmp_path):
    run = str(shutil.copytree(FIXTURES / "format-2-escalated", tmp_path / "run"))
    folder = RunFolder(storage_path(run))
    records = list(folder.records())
    assert records_to_lines(records) == folder.part("0000000-000000000").read()[0]
    record, count = records[1], records[1].fields["/count"]
    assert (record.tokens, record.escalation) == (TokenUse(266, 56), Escalation("large", "done"))
    assert (count.model, count.first_answer.value, count.second_answer.value) == ("large", 40, 101)
    statuses = rescore(RescoreOptions(run), print).extracted.statuses
    assert statuses == {"ok": 2, "review": 1, "forgotten": 1}
    assert export_run(ExportOptions(run, str(tmp_path / "out.csv")), print).rows == 2


def test_a_document_is_forgotten_in_a_run_of_the_first_release(tmp_path):
    run = str(shutil.copytree(FIXTURES / "format-1", tmp_path / "run"))
    words = ["Nordlys Catering"]
    assert found_in_folder(run, words) == words
    forget_in_run(run, ["nordlys"], None)
    assert found_in_folder(run, words) == []


async def test_a_learnt_folder_of_format_1_reads_as_it_did():
    contract = load_contract(FIXTURES / "learnt-1" / "contract.yaml")
    text = "Ash Foods\nReference: R6965\nBeleg: K9151\nZahlbar 54.50\nTotal 62.50"
    extractor = DocumentExtractor(CopyingModel(), contract, Settings())
    record = await extractor.extract(Document("1", "1", text))
    assert record.data == {"reference": "K9151", "total": 54.5}
    assert [audit.share for audit in record.fields.values()] == [0.9965, 0.997]
    # A run that began with it resumes only while this stays the same.
    assert contract.learnt.digest == "b91ab3758d801a3b"
