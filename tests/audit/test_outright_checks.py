"""The checks that flag a null or a list's item whatever its risk."""

import json
from pathlib import Path

import pytest

from goodform.audit.auditor import Auditor
from goodform.audit.calibration import weights_of
from goodform.contracts.calibration import Calibration
from goodform.contracts.contract import Contract, validated_contract
from goodform.documents.document import Document
from goodform.extraction.synthetic_examples import prompt_examples
from goodform.records import record_json
from goodform.records.record import FieldAudit, Reading
from tests.support.schemas import record

RELEASED_RUN = Path(__file__).parents[1] / "compatibility/fixtures/format-1-demo"
WORDS, NUMBER = {"type": "string"}, {"type": "number"}
MAYBE_WORDS, MAYBE_NUMBER = {"type": ["string", "null"]}, {"type": ["number", "null"]}
# No risk reaches this threshold, so only what flags outright is flagged.
LAX = Calibration(threshold=1.0)


def list_of(item):
    return {"type": "array", "items": item}


def flagged_for(reason, schema, data, text="", observed=(), *, audited=True, scoring=LAX, **more):
    contract = validated_contract({"name": "c", "schema": schema, **more}, "the test")
    auditor = Auditor(contract, "allow", scoring, ())
    audits = auditor.judge(Document("1", "1", text), data, dict(observed), audited=audited).fields
    return [
        pointer for pointer, audit in audits.items() if audit.flagged and reason in audit.reasons
    ]


def test_a_null_that_replaces_a_withheld_value_is_flagged():
    case = record(fee=MAYBE_NUMBER, tip=MAYBE_NUMBER), {"fee": None, "tip": None}, "Thanks"
    seen = {"/fee": FieldAudit(withheld=Reading(12))}
    assert flagged_for("withheld", *case, seen) == ["/fee"]
    assert flagged_for("withheld", *case, seen, fields={"/fee": {"review": "never"}}) == []


@pytest.mark.parametrize(
    ("item", "items", "expected"),
    [
        (record(a=WORDS, b=NUMBER), [{"a": None, "b": None}], ["/0/a", "/0/b"]),
        (record(a=WORDS, b=NUMBER), [{"a": "Tea", "b": 4}, {"a": "Jam", "b": None}], ["/1/b"]),
        (record(a=WORDS, b=NUMBER), [{"a": "Tea"}], ["/0/b"]),
        (record(a=WORDS, b=MAYBE_NUMBER), [{"a": "Tea", "b": None}], []),
        (record(a=MAYBE_WORDS, b=MAYBE_NUMBER), [{"a": None, "b": None}], ["/0/a", "/0/b"]),
        (record(a=WORDS, b=record(c=NUMBER)), [{"a": "Tea", "b": None}], ["/0/b"]),
        (record(a=WORDS, b=list_of(record(c=NUMBER))), [{"a": "Tea", "b": [{}]}], ["/0/b/0/c"]),
        (record(a=WORDS), [None], ["/0"]),
        (record(a=WORDS), [], []),
        (MAYBE_NUMBER, [4, None], []),
    ],
)
def test_an_item_that_lacks_a_required_value_is_flagged(item, items, expected):
    assert flagged_for("empty_item", list_of(item), items, "Tea 4\nJam") == expected


def test_a_required_null_outside_lists_is_no_empty_item():
    schema = record(fee=NUMBER, lines=list_of(WORDS))
    assert flagged_for("empty_item", schema, {"fee": None, "lines": ["Tea"]}, "Tea") == []


@pytest.mark.parametrize(
    ("text", "amounts", "total", "expected"),
    [
        ("Tea 4.00\nJam 5.50\nSumme 9.50", [4, 9.5], 9.5, ["/lines/1"]),
        ("Tea 4.00\nJam 5.50\nSumme 9.50", [9.5, 9.5], 9.5, ["/lines/0", "/lines/1"]),
        ("Tea 4.00\nJam 5.50\nSumme 9.50", ["4.00", "9.50"], "9.50", ["/lines/1"]),
        ("Tea 4.00\nJam 5.50\nSumme 9.50", [4, 5.5], 9.5, []),
        ("Tea for two\nSumme 9.50", [9.5], 9.5, []),
        ("Tea 9.50\nWater 0.00\nSumme 9.50", [9.5, 0], 9.5, []),
        ("Tea\nJam\nSumme 19 %", [19, 19], 19, []),
    ],
)
def test_a_line_may_not_lean_on_the_total_unless_it_is_the_only_one(text, amounts, total, expected):
    kind = WORDS if isinstance(total, str) else NUMBER
    schema = record(lines=list_of(kind), summe=kind)
    assert flagged_for("shared_span", schema, {"lines": amounts, "summe": total}, text) == expected


def test_a_staged_line_is_judged_by_the_place_that_it_chose():
    schema = record(lines=list_of(record(amount=NUMBER)), total=NUMBER)
    data = {"lines": [{"amount": 0}, {"amount": -9}], "total": -9}
    text = "Tea 0\nJam -9\nTotal -9"
    seen = {
        "/lines/1/amount": FieldAudit(span=(20, 21), share=0.9),
        "/total": FieldAudit(span=(19, 21), share=0.9),
    }
    assert flagged_for("shared_span", schema, data, text, seen) == ["/lines/1/amount"]


@pytest.mark.parametrize("audited", [True, False])
@pytest.mark.parametrize(
    ("check", "changes", "expected"),
    [
        ("net + tax == total", {"total": None}, ["/total"]),
        ("net + tax == total", {"net": None, "tax": None, "total": None}, ["/net", "/total"]),
        ("net + tax == total", {"tax": None}, []),
        ("net > 0", {"total": None}, []),
        ("coalesce(total, 0) >= 0", {"total": None}, []),
        ("sum(lines.map(x, x.a)) == net", {"lines": [{"a": 1}, {"a": None}]}, ["/lines/1/a"]),
        ("sum(lines.map(x, x.a)) == net", {"lines": None}, ["/lines"]),
        ("lines[3].a > 0", {}, []),
        ("payer.age > 17", {"payer": None}, ["/payer"]),
    ],
)
def test_a_skipped_rule_flags_the_required_values_that_it_lacks(check, changes, expected, audited):
    lines, payer = list_of(record(a=NUMBER)), record(age=NUMBER)
    schema = record(net=NUMBER, tax=MAYBE_NUMBER, total=NUMBER, lines=lines, payer=payer)
    data = {"net": 1, "tax": 2, "total": 3, "lines": [{"a": 1}], "payer": {"age": 30}} | changes
    rules = [{"name": "r", "check": check, "fields": ["/tax"]}]
    assert flagged_for("rule_skipped", schema, data, rules=rules, audited=audited) == expected


def test_only_the_stored_defaults_of_an_earlier_release_go_without_these_checks():
    case = "empty_item", list_of(WORDS), [None]
    earlier = json.loads((RELEASED_RUN / "manifest.json").read_text())
    earlier = earlier["contract"]["calibration"]["weights"]
    assert flagged_for(*case, scoring=Calibration(weights={"base": -2.8})) == ["/0"]
    assert flagged_for(*case, scoring=Calibration(weights=earlier)) == []
    assert flagged_for(*case, scoring=Calibration(weights=earlier, labels=40)) == ["/0"]
    assert flagged_for(*case, scoring=Calibration(weights=weights_of(Calibration()))) == ["/0"]


def test_a_released_run_keeps_its_flags():
    contract = Contract.model_validate(
        json.loads((RELEASED_RUN / "manifest.json").read_text())["contract"]
    )
    auditor = Auditor(contract, "allow", contract.calibration, prompt_examples(contract))
    parts = sorted(RELEASED_RUN.glob("records/*.jsonl"))
    lines = [line for part in parts for line in part.read_text().splitlines()]
    assert len(lines) == 8
    for line in lines:
        stored = record_json.from_json(json.loads(line))
        audits = auditor.judge(stored.document, stored.data, stored.fields, audited=True).fields
        assert stored.judged_again(audits, stored.rules).flagged == stored.flagged
