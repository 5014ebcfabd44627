import pytest
from bs4 import BeautifulSoup

from goodform.pipelines.report.page import render_report
from goodform.pipelines.report.summary import summarise
from goodform.records.batch_record import BatchRecord
from goodform.records.record_json import from_json

HOSTILE = '"><script>x</script>`'


def audit(*reasons, **more):
    risk = 1.0 if reasons else 0.02
    return {"risk": risk, "flagged": bool(reasons), "reasons": reasons, "span": None, **more}


def record(data, fields, **more):
    status = "review" if any(entry["flagged"] for entry in fields.values()) else "ok"
    usual = {"id": "r", "source": "in:1", "status": status, "text": "Total 12", "error": None}
    return usual | {"data": data, "fields": fields, **more}


def page(records, contract=(), **settings):
    summary = summarise(map(from_json, records))
    manifest = {
        "contract": {"name": "c", "version": 1, **dict(contract)},
        "model": {"name": "m"},
        "settings": {"on_absent": "force", "audit": True, "risk_threshold": 0.25, **settings},
        "counts": {"documents": summary.total},
        "state": "done",
        "ended": None,
    }
    return BeautifulSoup(render_report(manifest, summary).encode(), "lxml")


def advice(shown):
    return [item.get_text() for item in shown.select(".advice li")]


FORCED = record({"tax": 1}, {"/tax": audit("disagrees", unconstrained=None)})
DIFFERS = record({"tax": 1}, {"/tax": audit("disagrees", unconstrained=2)})
MISSED = record({"tax": None}, {"/tax": audit("disagrees", unconstrained=2)})
FINE = record({"tax": 12}, {"/tax": audit(span=[6, 8], unconstrained=12)})
ROWS = [FORCED] * 14 + [DIFFERS, MISSED] + [FINE] * 9


def test_a_forced_field_is_advised_by_its_mode():
    assert advice(page(ROWS)) == ["tax was forced in 56% of rows: allow null."]
    allowed = {"fields": {"/tax": {"on_absent": "allow"}}}
    for shown in (page(ROWS, on_absent="allow"), page(ROWS, allowed)):
        assert "may already be null" in advice(shown)[0]
    assert advice(page([FINE] * 9)) == []


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        (record({"a": [1]}, {"/a/0": audit("ambiguous")}), "a/* had a spelling with two readings"),
        (record({"a": 1}, {"/a": audit("from_example")}), "a was copied from an example in 100%"),
        (record({}, {"/a": audit()}), "a is null in 100% of rows"),
        (FINE | {"rules": {"adds": "failed"}}, "adds failed in 100%"),
        (FINE | {"rules": {"adds": "skipped"}}, "adds was skipped in 100%"),
        (FINE | {"attempts": [{"step": "first"}, {"step": "json_mode"}]}, "50% of rows needed"),
        (
            record(None, {}, status="failed", error={"code": "scanned", "message": "m"}),
            "scanned failed 50% of rows: run OCR",
        ),
    ],
)
def test_other_advice(row, expected):
    [found] = advice(page([row, FINE] * 5))
    assert found.startswith(expected)


def test_the_plot_counts_fields_and_marks_the_threshold():
    shown = page(ROWS)
    assert [title.get_text() for title in shown.select("svg title")] == [
        "Risk 0.00 to 0.05: 9 fields, 0 flagged",
        "Risk 0.95 to 1.00: 16 fields, 16 flagged",
    ]
    assert shown.select_one("line[stroke-dasharray]")["x1"] == "225.0"
    assert shown.select_one("mark.found").get_text() == "12"
    assert not page(ROWS, risk_threshold=None).select("line[stroke-dasharray]")
    assert not page([record({"a": 1}, {"/a": audit(risk=None)})]).select("svg")
    assert page([]).select_one("dd").get_text() == "0"


def test_users_text_stays_text_and_nothing_is_fetched():
    fields = {"/a": audit("from_example", HOSTILE, span=[0, 9]), f"/{HOSTILE}": audit("ambiguous")}
    row = record({"a": HOSTILE}, fields, text=HOSTILE, id=HOSTILE, source="\udcff")
    rules = {"rules": [{"name": HOSTILE, "check": HOSTILE}]}
    shown = page([row | {"rules": {HOSTILE: "failed"}}], rules)
    assert not shown.select("script, [src], [href]")
    assert shown.select_one("pre").get_text() == HOSTILE


def test_a_summary_stays_small_and_takes_records_without_fields():
    records = (record({f"k{n}": 1}, {f"/k{n}": audit("ambiguous")}) for n in range(900))
    summary = summarise(map(from_json, records))
    assert (len(summary.fields), summary.fields["(other)"].values) == (501, 400)
    assert len(summary.doubtful) == len(summary.first) == 20
    assert summarise([BatchRecord("a", "in:1")]).counts()["ok"] == 1
