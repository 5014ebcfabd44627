import pytest

from goodform.cli.table import print_records
from goodform.errors import InputError
from goodform.extraction.records import Document, Failure, FieldAudit, Reading, Record
from goodform.pipelines.report import render_report
from goodform.pipelines.run_folder import RunFolder
from goodform.pipelines.summary import summarise

HOSTILE = "<script>x</script>[/bold]\x1b[2J\u2028"
DOUBTFUL = FieldAudit(0.9, True, ("disagrees",), unconstrained=Reading(HOSTILE))
DOCUMENT = Document(HOSTILE, HOSTILE, HOSTILE)
RECORDS = [
    Record(DOCUMENT, ("c", 1), True, {"a": [HOSTILE]}, {"/a/0": DOUBTFUL}).to_json(),
    Record(DOCUMENT, ("c", 1), error=Failure("empty_text", HOSTILE)).to_json(),
]


@pytest.fixture
def folder(tmp_path):
    folder = RunFolder(tmp_path / "runs" / "one")
    folder.create({"state": "running"}, {})
    return folder


def test_writing_a_part_twice_doubles_nothing(folder):
    for _ in range(2):
        folder.write_part("part", RECORDS)
    assert [record["status"] for record in folder.records()] == ["review", "failed"]
    assert len((folder.path / "records/part.jsonl").read_text().splitlines()) == 2
    assert {path.name for path in folder.path.iterdir()} == {
        "manifest.json",
        "schema.json",
        "records",
    }


def test_a_folder_is_reused_only_after_a_start_that_wrote_nothing(folder):
    with pytest.raises(InputError, match="not empty"):
        folder.create({}, {})
    folder.write_manifest({"state": "failed"})
    folder.create({"state": "interrupted"}, {})
    folder.write_part("part", RECORDS)
    with pytest.raises(InputError, match="not empty"):
        folder.create({}, {})


def test_a_documents_text_stays_text_in_the_report_and_on_the_terminal(capsys):
    summary = summarise(RECORDS)
    assert summary.fields["/a/*"].reasons == {"disagrees": 1}
    manifest = {
        "contract": {"name": HOSTILE, "version": 1},
        "model": {"name": "m"},
        "settings": {"on_absent": "allow", "audit": True},
        "counts": {"documents": 2, **summary.counts()},
        "state": "done",
        "ended": "",
    }
    page = render_report(manifest, summary)
    assert "<script" not in page
    assert "&lt;script&gt;" in page
    print_records(summary)
    shown = capsys.readouterr().out
    assert "\x1b" not in shown
    assert "[/bold]" in shown
