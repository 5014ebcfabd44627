"""What the auditor makes of signs, scales, labels and denials."""

import pytest

from goodform.audit.auditor import Auditor
from goodform.audit.grounding.stated import stated_numbers
from goodform.contracts.contract import validated_contract
from goodform.contracts.locales import Conventions
from goodform.documents.document import Document
from goodform.records.record import FieldAudit
from tests.support.schemas import record

NUMBER = {"type": "number"}
DATE = {"type": "string", "format": "date"}


def judged(text, data, schemas=None, spans=None, **options):
    schema = record(**(dict.fromkeys(data, NUMBER) | (schemas or {})))
    contract = validated_contract({"name": "c", "schema": schema, **options}, "the test")
    auditor = Auditor(contract, "allow", contract.calibration, [])
    observed = {pointer: FieldAudit(span=span) for pointer, span in (spans or {}).items()}
    return auditor.judge(
        Document("1", "1", text), data, observed, audited=True, spans_are_known=True
    )


def signals(text, value, schema=NUMBER, **options):
    return set(judged(text, {"balance": value}, {"balance": schema}, **options).signals["/balance"])


@pytest.mark.parametrize("is_span_known", [False, True])
@pytest.mark.parametrize(
    ("spelling", "right", "wrong", "signal"),
    [
        ("-€310.20", -310.2, 310.2, "sign_differs"),
        ("12,90-", -12.9, 12.9, "sign_differs"),
        ("(4,100.50)", -4100.5, 4100.5, "sign_differs"),
        ("310.20", 310.2, -310.2, "sign_differs"),
        ("$8.2 billion", 8_200_000_000, 8.2, "scale_lost"),
        ("-£40k", -40_000, -40, "scale_lost"),
    ],
)
def test_a_wrong_sign_or_a_lost_scale_is_flagged(spelling, right, wrong, signal, is_span_known):
    text = f"Balance: {spelling}"
    spans = {"/balance": stated_numbers(text, Conventions())[0].span} if is_span_known else {}
    audit = judged(text, {"balance": right}, spans=spans).fields["/balance"]
    assert audit.span
    assert not audit.flagged
    result = judged(text, {"balance": wrong}, spans=spans)
    assert result.fields["/balance"].flagged
    assert signal in result.signals["/balance"]


@pytest.mark.parametrize(
    ("text", "value", "schema"),
    [
        ("Balance -5.25", 5.25, {"description": "As a positive amount."}),
        ("Balance -5.25", 5.25, {"description": "Without its minus sign."}),
        ("Balance -5.25", 5.25, {"minimum": 0}),
        ("Balance owed to you 5.25", -5.25, {"description": "Negative for a refund."}),
        ("Balance 3-5", 5, {}),
        ("Balance - 5.25", 5.25, {}),
        ("Balance of fifty dollars ($50.00)", 50, {}),
        ("Balance -0.00", 0, {}),
        ("Off -5.25\nLeft 5.25", 5.25, {}),
        ("Balance $8.2 million", 8.2, {"description": "In millions of dollars."}),
    ],
)
def test_a_sign_or_scale_that_is_asked_for_or_in_doubt_is_not_flagged(text, value, schema):
    assert not signals(text, value, NUMBER | schema) & {"sign_differs", "scale_lost", "not_in_text"}


@pytest.mark.parametrize(
    "description", ["Negative for a refund.", "Positive if owed, and negative if overpaid."]
)
def test_a_field_that_has_both_signs_must_keep_its_minus(description):
    assert "sign_differs" in signals("Balance -5.25", 5.25, NUMBER | {"description": description})


def test_examples_may_show_that_a_sign_is_dropped():
    examples = [{"text": "Balance -1.50", "data": {"balance": 1.5}}]
    assert "sign_differs" not in signals("Balance -5.25", 5.25, examples=examples)


@pytest.mark.parametrize(("spelling", "value"), [("-1.250", -1250), ("1.250 million", 1_250_000)])
def test_ambiguity_is_seen_through_a_sign_or_scale_in_the_span(spelling, value):
    spans = {"/balance": (0, len(spelling))}
    assert "ambiguous" in signals(spelling, value, spans=spans)
    right, wrong = ("de-DE", "en-US") if value < 0 else ("en-US", "de-DE")
    assert "against_locale" in signals(spelling, value, spans=spans, locale=wrong)
    assert "against_locale" not in signals(spelling, value, spans=spans, locale=right)


def test_a_description_settles_the_order_of_a_date_unless_a_locale_does():
    schema = DATE | {"description": "These letters print the month first."}
    doubts = {"ambiguous", "against_locale"}
    assert "ambiguous" in signals("03/04/2021", "2021-03-04", DATE)
    assert not doubts & signals("03/04/2021", "2021-03-04", schema)
    assert "against_locale" in signals("03/04/2021", "2021-04-03", schema)
    assert not doubts & signals("03/04/2021", "2021-04-03", schema, locale="en-GB")


def flagged(result):
    return {pointer for pointer, audit in result.fields.items() if audit.flagged}


def test_part_of_a_number_that_another_field_took_is_no_evidence():
    result = judged("Total 1 234,50", {"total": 1234.5, "count": 1})
    assert flagged(result) == {"/count"}
    assert "not_in_text" in result.fields["/count"].reasons


def test_a_value_under_a_header_has_that_label():
    text = "Freight | Duty | Total\n80.00 | 16.00 | 96.00"
    result = judged(text, {"freight": 80, "duty": 16, "total": 96})
    assert all("own_label" in found for found in result.signals.values())
    assert not flagged(result)
    assert flagged(judged(text, {"freight": 16, "duty": 80, "total": 96})) == {"/freight", "/duty"}


def test_the_header_over_a_tables_lines_does_not_rival_a_label():
    text = "Item | Total\nTea | 4.00\nCake | 5.00\nTotal | 9.00"
    assert not flagged(judged(text, {"total": 9}))
    assert flagged(judged(text, {"total": 4}))


@pytest.mark.parametrize(
    ("before", "after"), [("Subtotal", "Total"), ("Total HT", "Total TTC"), ("Sub-total", "Total")]
)
def test_a_label_that_only_resembles_another_field_does_not_count(before, after):
    result = judged(f"{before} 80.00\n{after} 96.00", {"net_amount": 80, "total": 96})
    assert not any(audit.reasons for audit in result.fields.values())
    assert not flagged(result)


def test_a_label_that_is_plainly_another_fields_still_counts():
    text = "Subtotal 80.00\nTotal 96.00"
    assert "/net_amount" in flagged(judged(text, {"net_amount": 96, "total": 80}))
    assert "/total" in flagged(judged(text, {"net_amount": 96, "total": None}))


@pytest.mark.parametrize(
    ("text", "value", "differs"),
    [
        ("Die Ware wurde nicht per Express geliefert.", False, False),
        ("Enviado no express de hoje.", True, False),
        ("The goods did not go by express.", True, True),
        ("The goods went by express.", False, True),
        ("Express: no", True, True),
    ],
)
def test_denials_are_judged_only_in_english(text, value, differs):
    result = judged(text, {"express": value}, {"express": {"type": "boolean"}})
    assert ("polarity_differs" in result.signals["/express"]) == differs


def test_the_reported_spellings(data):
    cases = [case for case in data("reported-files/cases.jsonl") if {"text", "field"} <= set(case)]
    assert cases
    for case in cases:
        text, name = case["text"], case["field"]
        schemas = {name: DATE if isinstance(case["value"], str) else NUMBER}
        result = judged(text, {name: case["value"]}, schemas, locale=case.get("locale"))
        assert result.fields[f"/{name}"].span, case["id"]
        assert not flagged(result), case["id"]
        if "wrong_value" in case:
            assert flagged(judged(text, {name: case["wrong_value"]}, schemas)), case["id"]
