from goodform.cli.table import print_records
from goodform.documents.document import Document, Failure
from goodform.pipelines.report.page import render_report
from goodform.pipelines.report.summary import summarise
from goodform.records.record import ContractId, FieldAudit, Reading, Record

HOSTILE = "<script>x</script>[/bold]\x1b[2J\u2028"
DOUBTFUL = FieldAudit(0.9, True, ("disagrees",), unconstrained=Reading(HOSTILE))
DOCUMENT = Document(HOSTILE, HOSTILE, HOSTILE)
RECORDS = [
    Record(DOCUMENT, ContractId("c", 1), True, {"a": [HOSTILE]}, {"/a/0": DOUBTFUL}),
    Record(DOCUMENT, ContractId("c", 1), error=Failure("empty_text", HOSTILE)),
]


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
