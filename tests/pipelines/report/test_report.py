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


EXAMPLES = {"examples": [{"text": "Total 5", "data": {"tax": 5}}]}
ABSENT = record({"tax": None}, {"/tax": audit()})
COPIED = record({"tax": 5}, {"/tax": audit("from_example")})
INVENTED = record({"tax": 5}, {"/tax": audit("not_in_text")})


def null(*reasons, **more):
    return record({"tax": None}, {"/tax": audit(*reasons, **more)})


def remedy(finding, rows, contract=(), **settings):
    shown = advice(page(rows, contract, **{"on_absent": "allow", **settings}))
    [found] = (line for line in shown if finding in line.partition(": ")[0])
    return found.partition(": ")[2]


@pytest.mark.parametrize(
    ("reason", "finding"),
    [
        ("withheld", "was withheld"),
        ("from_example", "was copied"),
        ("required_absent", "is required but absent"),
        ("rule_skipped", "where a rule needs it"),
        ("empty_item", "missing from its item"),
    ],
)
def test_null_is_advised_only_for_a_field_that_documents_lack(reason, finding):
    with_candidates = [null(reason, span=[6, 8])] * 8
    stated_elsewhere = [null(reason)] * 6 + [FINE] * 4
    for rows in (with_candidates, stated_elsewhere):
        said = remedy(finding, rows, EXAMPLES)
        assert "name its usual labels" in said
        assert "null" not in said
    assert "null" in remedy(finding, [null(reason)] * 4 + [ABSENT] * 4 + [FINE] * 2, EXAMPLES)


def test_a_forced_field_that_most_documents_state_is_not_taught_null():
    rows = [FORCED] * 2 + [FINE] * 8
    assert "null" not in remedy("was forced", rows, EXAMPLES)
    assert remedy("was forced", rows, on_absent="force").startswith("most documents state it")
    assert "null in an example" in remedy("was forced", ROWS, EXAMPLES)


@pytest.mark.parametrize("prompting", ["auto", "staged", "whole"])
def test_a_contract_without_examples_is_not_told_to_change_them(prompting):
    too_long = record(None, {}, status="failed", error={"code": "context_length_exceeded"})
    for row in (FORCED, null("withheld"), null("items_missing"), too_long):
        shown = advice(page([row] * 4, on_absent="allow", prompting=prompting))
        assert shown
        assert "example" not in " ".join(shown)
    said = remedy("was copied", [COPIED] * 4, prompting=prompting)
    assert "add examples from your own documents" in said
    assert ("prompting: staged" in said) == (prompting == "whole")
    assert remedy("was copied", [COPIED] * 4, EXAMPLES).startswith("vary the examples")


@pytest.mark.parametrize(
    ("contract", "settings", "is_advised"),
    [
        ({}, {}, True),
        ({}, {"prompting": "whole"}, True),
        ({}, {"prompting": "auto"}, False),
        ({}, {"prompting": "staged"}, False),
        ({"fields": {"/tax": {"verbatim": True}}}, {}, False),
    ],
)
def test_verbatim_is_advised_only_where_values_are_not_copied_yet(contract, settings, is_advised):
    said = remedy("is not in the text", [INVENTED] * 4, contract, **settings)
    assert ("make it verbatim" in said) == is_advised
    assert "verbatim: false" in said
    said = remedy("was withheld", [null("withheld"), FINE] * 4, contract, **settings)
    assert ("make it verbatim" in said) == is_advised


def test_a_field_that_cannot_be_copied_is_told_to_be_composed():
    def chosen(wanted):
        return null("disagrees", share=0.6, unconstrained=wanted)

    assert "verbatim: false" in remedy("had to be copied", [chosen(3), FINE], prompting="auto")
    assert advice(page([chosen(12), FINE], prompting="auto")) == []
    assert "verbatim: false" in remedy("is null", [ABSENT] * 5, prompting="auto")
    assert "verbatim" not in remedy("is null", [ABSENT] * 5)


def test_a_rule_that_lacks_a_required_value_gets_no_default():
    skipped = {"rules": {"adds": "skipped"}}
    assert "coalesce" in remedy("adds was skipped", [ABSENT | skipped] * 5)
    assert "coalesce" not in remedy("adds was skipped", [null("rule_skipped") | skipped] * 5)


@pytest.mark.parametrize(
    ("reason", "expected"),
    [
        ("close_alternative", "which of several such values"),
        ("sign_differs", "when it is negative"),
        ("partly_read", "prompting: whole"),
    ],
)
def test_advice_for_a_value_that_was_chosen(reason, expected):
    [found] = advice(page([record({"a": 1}, {"/a": audit(reason, span=[0, 1])})]))
    assert expected in found


def test_several_documents_are_spoken_of_once():
    fields = dict.fromkeys(("/a", "/b"), audit("several_documents"))
    [found] = advice(page([record({"a": 1, "b": 2}, fields)]))
    assert found.startswith("a, b came from a file that seems to hold several documents")
