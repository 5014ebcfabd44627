"""What a reviewer is told of a value that doesn't fit, of a list's sum, and of where to look."""

import pytest

from tests.support.review.runs import flag, record_of

NUMBER, TEXT = {"type": "number"}, {"type": "string"}


@pytest.fixture
def reviewer_of(queue_of):
    def open_queue(properties, data, flags=None, text="", **contract):
        schema = {"type": "object", "properties": properties, "required": list(properties)}
        return queue_of([record_of("a", data, flags, text)], schema=schema, **contract).reviewer()

    return open_queue


@pytest.mark.parametrize(
    ("schema", "good", "bad", "words"),
    [
        (TEXT | {"format": "date"}, "2026-01-01", "1 May", "enter a date such as 2026-01-12"),
        (TEXT | {"format": "date"}, "2026-01-01", 5, "enter a date such as 2026-01-12"),
        (TEXT | {"format": "email"}, "a@b.org", "a", "enter an email address such as name@"),
        (TEXT | {"pattern": r"^[A-Z]{2}-\d{3}$"}, "AB-123", "x", "in the form of AA-000"),
        (TEXT | {"pattern": "^K", "examples": ["K9"]}, "K1", "x", "in the form of K9"),
        (TEXT | {"maxLength": 2}, "ab", "abc", "enter at most 2 characters"),
        ({"type": "integer"}, 1, 1.5, "enter a whole number"),
        (NUMBER | {"multipleOf": 0.01}, 1, 1.001, "it must be in steps of 0.01"),
        ({"enum": ["cash", "card"]}, "cash", "cheque", "enter cash or card"),
        ({"type": "array", "items": NUMBER}, [1], [1, "x"], "item 2: enter a number such as"),
        ({"type": "array", "uniqueItems": True}, [1], [1, 1], "the list has the same item twice"),
    ],
)
def test_a_value_that_does_not_fit(reviewer_of, schema, good, bad, words):
    ada = reviewer_of({"value": schema}, {"value": good})
    refusal = ada.save(ada.get("records/1")["record"], ("edit", "/value", bad), status=422)
    assert words in refusal["message"]


@pytest.mark.parametrize(
    ("totals", "words", "matches"),
    [
        ({"tax": 3, "total": 12.5}, "The lines add up to 12.50, and the total is 12.50.", True),
        ({"net": 12.5, "total": 15}, "The lines add up to 12.50, and the net is 12.50.", True),
        ({"tax": 3, "total": 15}, "The lines add up to 12.50, and the total is 15.00.", None),
        ({}, "The lines add up to 12.50.", None),
    ],
)
def test_without_a_rule_the_sum_is_set_beside_the_likeliest_total(
    reviewer_of, totals, words, matches
):
    line = {"type": "object", "properties": {"quantity": NUMBER, "amount": NUMBER}}
    properties = {"lines": {"type": "array", "items": line}} | dict.fromkeys(totals, NUMBER)
    lines = [{"quantity": 1, "amount": 10.2}, {"quantity": 2, "amount": 2.3}]
    ada = reviewer_of(properties, {"lines": lines} | totals)
    found = ada.post("records/1/lease?around=")["record"]["lists"]["/lines"]["sum"]
    assert found == {"column": "/lines/*/amount", "words": words, "matches": matches}


@pytest.mark.parametrize(
    ("name", "schema", "audit", "lead"),
    [
        ("fee", NUMBER, {"unconstrained": 12.5}, ("alternative", "12.50")),
        ("payment", {"enum": ["cash", "card"]}, {}, ("choice", "card")),
        ("due_date", TEXT, {}, ("label", "Due date: see terms")),
        ("colour", TEXT, {}, None),
    ],
)
def test_a_field_without_a_span_has_a_lead(reviewer_of, name, schema, audit, lead):
    text = "Date: today\nPaid by card | 12.50\nDue date: see terms"
    ada = reviewer_of({name: schema}, {name: None}, {f"/{name}": flag(**audit)}, text)
    found = ada.get("internal/records/1/lead", pointer=f"/{name}")["lead"]
    assert (found and (found["kind"], text[slice(*found["span"])])) == lead
