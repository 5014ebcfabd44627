import pytest

from goodform.contracts.calibration import Calibration
from goodform.contracts.contract import Contract
from goodform.contracts.options import Rule
from goodform.contracts.rules.rule_set import RuleSet
from goodform.pipelines.runs.fingerprint import scoring_fingerprint

SCHEMA = {"type": "object"}
DATA = {
    "items": [
        {"quantity": 1, "unit_price": 1200, "amount": 1200},
        {"quantity": 2, "unit_price": 2, "amount": 4.5},
    ],
    "tax": 40,
    "total": 1248,
    "issued": "2026-01-12",
    "dueDate": "2026-01-02",
    "code": "x1",
}
LINES = "sum(items.map(i, i.amount))"
ADD_UP = "The lines add up to 1,204.50, and the total is 1,248.00."


@pytest.mark.parametrize(
    ("check", "words"),
    [
        (f"approx({LINES}, total)", ADD_UP),
        (f"abs({LINES} - total) < 0.01", ADD_UP),
        (f"total > 0 && (tax == null || {LINES} == total)", ADD_UP),
        (
            f"approx({LINES} + coalesce(tax, 0), total)",
            "The lines and the tax add up to 1,244.50, and the total is 1,248.00.",
        ),
        (
            "items.all(i, approx(i.quantity * i.unit_price, i.amount))",
            "In line 2, the quantity times the unit price comes to 4.00, and the amount is 4.50.",
        ),
        (
            f"approx(round(({LINES} - tax) * 1.19, 2), total)",
            "(the lines less the tax) times 1.19 comes to 1,385.76, and the total is 1,248.00.",
        ),
        (
            "sum(items.filter(i, i.quantity > 1).map(i, i.amount)) == tax",
            "Some of the lines add up to 4.50, and the tax is 40.00.",
        ),
        (
            "max(tax, total) < 5",
            "The figure from the tax and the total comes to 1,248, and should be less than 5.",
        ),
        ("total < 1000", "The total is 1,248, and should be less than 1,000."),
        ("size(items) > 2", "The length of the items is 2, and should be more than 2."),
        (
            "issued <= dueDate",
            "The issued is 2026-01-12, and the due date is 2026-01-02: "
            "the first should be no later than the second.",
        ),
        (
            "dueDate - issued >= days(7)",
            "The time from the issued to the due date is -10 days, and should be at least 7 days.",
        ),
        ('code == "X1"', "The code is “x1”, and should be “X1”."),
        ('code.matches("^[A-Z]+$")', "The check “looks right” fails for the code."),
        ("total / (tax - 40) > 1", "The check “looks right” fails for the total and the tax."),
    ],
)
def test_a_failure_is_told_without_the_expression(check, words):
    rules = RuleSet([Rule(name="looks_right", check=check)], SCHEMA)
    assert rules.check(DATA)["looks_right"].state == "failed"
    assert rules.explain("looks_right", DATA) == words


def test_a_rules_own_message_is_told_and_changes_no_run():
    plain = {"name": "small", "check": "total < 10"}
    contracts = [
        Contract.model_validate({"name": "c", "schema": SCHEMA, "rules": [rule]})
        for rule in (plain, plain | {"message": "Ask the buyer."})
    ]
    assert RuleSet(contracts[1].rules, SCHEMA).explain("small", DATA) == "Ask the buyer."
    assert "message" not in contracts[0].model_dump()["rules"][0]
    first, second = (scoring_fingerprint(contract, Calibration()) for contract in contracts)
    assert first == second
