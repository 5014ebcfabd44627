import random

import pytest

from goodform.audit.auditor import Auditor
from goodform.audit.calibration import fit, risk_of
from goodform.contracts.calibration import Calibration
from goodform.contracts.contract import validated_contract
from goodform.documents.document import Document
from goodform.extraction.synthetic_examples import prompt_examples
from goodform.records import record_json
from goodform.records.record import Alternative, FieldAudit, Reading
from tests.support.schemas import record

WORDS, NUMBER, WHOLE = ({"type": kind} for kind in ("string", "number", "integer"))
DATE = WORDS | {"format": "date"}
SCHEMA = record(
    shop=WORDS,
    tax=NUMBER | {"description": "Also printed as VAT."},
    total=NUMBER,
    payment={"enum": ["card", "cash"]},
    delivered={"type": "boolean"},
    items={"type": "array", "items": record(what=WORDS, amount=NUMBER)},
)
TEXT = "Oak Stores\nTea 4.50\nBread 4.50\nVAT 0.90\nTotal 9.90\nPaid in cash, not delivered"
DATA = {
    "shop": "Oak Stores",
    "tax": 0.9,
    "total": 9.9,
    "payment": "cash",
    "delivered": False,
    "items": [{"what": "Tea", "amount": 4.5}, {"what": "Bread", "amount": 4.5}],
}


def judged(
    changes=(), observed=(), *, text=TEXT, schema=SCHEMA, data=DATA, audited=True, **options
):
    contract = validated_contract({"name": "c", "schema": schema, **options}, "the test")
    auditor = Auditor(contract, "allow", contract.calibration, prompt_examples(contract))
    observed = {pointer: FieldAudit(**audit) for pointer, audit in dict(observed).items()}
    return auditor.judge(Document("1", "1", text), data | dict(changes), observed, audited=audited)


def flags(result):
    return {pointer: audit.reasons for pointer, audit in result.fields.items() if audit.flagged}


def test_a_supported_answer_is_quiet_and_each_value_has_a_separate_span():
    result = judged()
    assert flags(result) == {}
    spans = {pointer: audit.span for pointer, audit in result.fields.items()}
    assert (spans["/items/0/amount"], spans["/items/1/amount"]) == ((15, 19), (26, 30))
    assert TEXT[slice(*spans["/tax"])] == "0.90"


@pytest.mark.parametrize(
    ("changes", "observed", "pointer", "reason"),
    [
        ({"shop": "Elm Market"}, {}, "/shop", "not_in_text"),
        ({}, {"unconstrained": Reading(None)}, "/tax", "disagrees"),
        ({}, {"unconstrained": Reading(90)}, "/tax", "disagrees"),
        ({"tax": None}, {}, "/tax", "maybe_missed"),
        ({"payment": None}, {}, "/payment", "maybe_missed"),
        ({"payment": "card"}, {}, "/payment", "other_choice"),
        ({"tax": 9.9}, {}, "/tax", "shared_span"),
        ({"tax": 9.9}, {}, "/tax", "other_label"),
        ({"delivered": True}, {}, "/delivered", "polarity_differs"),
        ({"items": DATA["items"][:1]}, {}, "/items", "items_missing"),
        ({}, {"probability": 0.01}, "/shop", "low_probability"),
        ({}, {"probability": 0.1, "null_probability": 0.8}, "/shop", "wanted_null"),
    ],
)
def test_each_signal_flags_and_is_named(changes, observed, pointer, reason):
    assert reason in flags(judged(changes, {pointer: observed}))[pointer]


def test_an_independent_reading_moves_the_risk_both_ways():
    readings = Reading("Oak Stores"), None, Reading("Tea")
    audits = [judged(observed={"/shop": {"independent": r}}).fields["/shop"] for r in readings]
    assert audits[0].risk < audits[1].risk < audits[2].risk
    assert audits[2].reasons == ("independent_disagrees",)


def test_a_choice_in_other_words_is_recorded_as_a_disagreement_but_passes():
    audit = judged(observed={"/payment": {"unconstrained": Reading("cash in hand")}}).fields[
        "/payment"
    ]
    assert (audit.flagged, audit.reasons) == (False, ("disagrees",))
    assert (
        record_json.audit_from_json(record_json.audit_to_json(audit, Document("", "", ""))) == audit
    )


def test_a_value_copied_from_an_example():
    examples = [{"text": "Elm Market", "data": dict.fromkeys(DATA) | {"shop": "Elm Market"}}]
    assert "from_example" in flags(judged({"shop": "Elm Market"}, examples=examples))["/shop"]


def test_a_choice_that_the_examples_never_spell_out_is_not_sought():
    options = {"schema": record(mood={"enum": ["glad", "angry"]}), "data": {"mood": "glad"}}
    examples = [{"text": "It broke at once.", "data": {"mood": "angry"}}]
    assert flags(judged(text="Lovely!", **options, examples=examples)) == {}
    assert "not_in_text" in flags(judged(text="Lovely!", **options))["/mood"]


@pytest.mark.parametrize(
    ("kind", "text", "value", "locale", "reason"),
    [
        (NUMBER, "1.234", 1234, None, "ambiguous"),
        (NUMBER, "1,234", 1.234, None, "ambiguous"),
        (NUMBER, "1.234", 1234, "de-DE", None),
        (NUMBER, "1.234", 1.234, "de-DE", "against_locale"),
        (NUMBER, "1.234 of which 0,50 tax", 1234, None, None),
        (NUMBER, "1.234 on 3.4.2025", 1.234, None, "ambiguous"),
        (NUMBER, "1.234,00", 1234, None, None),
        (NUMBER, "\uff11\uff0c\uff12\uff13\uff14", 1234, None, None),
        (NUMBER, "\u0661\u066b\u0662\u0663\u0664", 1.234, "de-DE", None),
        (NUMBER, "\u0661,\u0662\u0663\u0664", 1234, None, "ambiguous"),
        (DATE, "03\uff0f04\uff0f25", "2025-04-03", None, "ambiguous"),
        (WHOLE, "15.000", 15000, None, None),
        (WHOLE, "15.000", 15, None, "ambiguous"),
        (DATE, "03/04/25", "2025-04-03", None, "ambiguous"),
        (DATE, "03/04/25", "2025-04-03", "en-GB", None),
        (DATE, "03/04/25", "2025-04-03", "en-US", "against_locale"),
        (DATE, "03/04/25, due 25/04/25", "2025-04-03", None, None),
        (DATE, "18/05/18", "2018-05-18", None, None),
        (DATE, "04/04/2025", "2025-04-04", None, None),
        (DATE, "3. März 2025", "2025-03-03", "de-DE", None),
        (DATE, "2025-04-03", "2025-04-03", None, None),
    ],
)
def test_a_spelling_with_two_readings(kind, text, value, locale, reason):
    result = judged(
        text=f"Due: {text}", schema=record(due=kind), data={"due": value}, locale=locale
    )
    assert flags(result) == ({"/due": (reason,)} if reason else {})


@pytest.mark.parametrize("audited", [True, False])
def test_rules_and_field_options_hold_with_and_without_the_audit(audited):
    rule = {"name": "adds_up", "check": "approx(sum(items.map(i, i.amount)), total)"}
    fields = {
        "/items/*/what": {"review": "always"},
        "/shop": {"require_evidence": True},
        "/payment": {"review": "never"},
        "/delivered": {"on_absent": "review"},
    }
    rules = [rule | {"fields": ["/total", "/items"]}, {"name": "taxed", "check": "delivered"}]
    changes = {"shop": "Elm Market", "payment": "card", "delivered": None}
    result = judged(changes, rules=rules, fields=fields, audited=audited)
    assert result.rules == {"adds_up": "failed", "taxed": "skipped"}
    assert {pointer: reasons[0] for pointer, reasons in flags(result).items()} == {
        "/shop": "not_in_text",
        "/total": "rule_failed",
        "/items": "rule_failed",
        "/items/0/what": "always_review",
        "/items/1/what": "always_review",
        "/delivered": "required_absent",
    }
    assert all((audit.risk is None) != audited for audit in result.fields.values())


def test_fitting_finds_the_true_probabilities():
    rng, cases = random.Random(0), []
    for signals, chance in [({"base": 1}, 0.3), ({"base": 1, "not_in_text": 1}, 0.5)]:
        cases += [(signals, rng.random() < chance) for _ in range(3000)]
    fitted = Calibration(weights=fit(cases))
    assert risk_of({"base": 1}, fitted) == pytest.approx(0.3, abs=0.03)
    assert risk_of({"base": 1, "not_in_text": 1}, fitted) == pytest.approx(0.5, abs=0.03)


def test_a_few_labels_move_the_defaults_only_a_little():
    fitted = Calibration(weights=fit([({"base": 1}, True)]))
    assert risk_of({"base": 1}, Calibration()) < risk_of({"base": 1}, fitted) < 0.2


@pytest.mark.parametrize("written", ["12 January 2026", "Jan 12th, 2026", "13.01.26", "2026-01-12"])
def test_a_null_date_is_flagged_where_the_document_has_one_that_no_field_took(written):
    schema, text = record(issued=DATE, due=DATE), f"Version 1.2.30.4\nIssued 2025-12-01\n{written}"
    case = {"schema": schema, "data": {"issued": "2025-12-01", "due": None}}
    result = judged(text=text, **case)
    assert flags(result) == {"/due": ("maybe_missed",)}
    assert text[slice(*result.fields["/due"].span)] == written
    assert flags(judged(text=text.removesuffix(written), **case)) == {}


def test_a_number_in_prose_needs_no_label_unless_another_could_be_meant():
    schema, text = record(invoice=WORDS, total=NUMBER), "Invoice A-17 comes to 940.00 EUR."
    case = {"schema": schema, "data": {"invoice": "A-17", "total": 940}}
    assert flags(judged(text=text, **case)) == {}
    assert flags(judged(text=f"{text} Or 99.00.", **case)) == {"/total": ("no_label",)}


@pytest.mark.parametrize(
    ("options", "reason"),
    [({"review": "always"}, "always_review"), ({"on_absent": "review"}, "required_absent")],
)
def test_a_null_object_stands_for_the_fields_in_it(options, reason):
    payee = record(bank=record(iban=WORDS), cards={"type": "array", "items": WORDS})
    schema = record(payees={"type": "array", "items": payee})
    fields = {"/payees/*/bank/iban": options, "/payees/*/cards/*": options}
    data = {"payees": [{"bank": None, "cards": None}]}
    assert flags(judged(schema=schema, data=data, fields=fields)) == {
        "/payees/0/bank": (reason, "empty_item"),
        "/payees/0/cards": ("empty_item",),
    }


def test_each_of_many_equal_items_has_a_separate_span():
    schema = record(items={"type": "array", "items": WORDS})
    assert flags(judged(text="Tea 1\n" * 100, schema=schema, data={"items": ["Tea"] * 100})) == {}


def test_odd_digits_neither_stall_nor_break_the_audit():
    assert "/shop" not in flags(judged(text=f"{TEXT}\n{'1' * 200_000} \U00011f51/3/2025"))


def test_items_take_free_spans_in_order_and_then_share_one():
    schema, text = record(items={"type": "array", "items": WORDS}), "TEA\nTea\nJam\nTea"
    result = judged(text=text, schema=schema, data={"items": ["Jam", *["Tea"] * 4]})
    assert [result.fields[f"/items/{n}"].span[0] for n in range(5)] == [8, 12, 4, 0, 4]


def test_a_failed_rule_over_a_key_that_a_map_lacks_flags_the_map():
    schema = record(prices={"type": "object", "additionalProperties": NUMBER})
    rules = [{"name": "has_jam", "check": "has(prices.jam)"}]
    result = judged(schema=schema, data={"prices": {"tea": 4.5}}, rules=rules, audited=False)
    assert flags(result) == {"/prices/tea": ("rule_failed",)}


def test_judging_keeps_what_a_staged_reading_observed():
    runners_up = (Alternative(4.5, 0.2, (15, 19)),)
    seen = {"span": (46, 50), "share": 0.8, "alternatives": runners_up, "self_check": 0.9}
    audit = judged(observed={"/total": seen}).fields["/total"]
    assert {name: getattr(audit, name) for name in seen} == seen
