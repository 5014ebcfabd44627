import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from goodform.contracts.nullable import make_nullable
from goodform.contracts.options import Rule
from goodform.contracts.rules.rule_set import RuleSet
from goodform.errors import ContractError

NUMBER, TEXT = {"type": "number"}, {"type": "string"}
ITEM = {"type": "object", "properties": {"quantity": NUMBER, "price": NUMBER, "name": TEXT}}
SCHEMA = {
    "type": "object",
    "$defs": {"item": ITEM},
    "properties": {
        **dict.fromkeys(["subtotal", "tax", "total", "tip", "fee", "unit price"], NUMBER),
        **dict.fromkeys(["issued", "due", "code", "nullable", "invoice", "true_name"], TEXT),
        "paid": {"type": "boolean"},
        "items": {"type": "array", "items": {"$ref": "#/$defs/item"}},
        "gift": {"$ref": "#/$defs/item"},
        "rates": {"type": "object", "additionalProperties": NUMBER},
    },
}
DATA = {
    **{"subtotal": 10, "tax": 2.5, "total": 12.5, "tip": None, "unit price": 4, "paid": True},
    **{"issued": "2025-01-31", "due": "2025-03-02", "code": "AB-12", "gift": None},
    **{"nullable": "a", "invoice": "b", "true_name": "c", "rates": {"AB-12": 2}},
    "items": [
        {"quantity": 2, "price": 1.1, "name": "tea"},
        {"quantity": 3, "price": 2.6, "name": None},
    ],
}


def run(check, data=DATA, schema=SCHEMA, fields=()):
    return RuleSet([Rule(name="r", check=check, fields=fields)], schema).check(data)["r"]


@pytest.mark.parametrize(
    "check",
    [
        "subtotal + tax == total",
        "total-1 > 0 && total -1 == 11.5 && -total < 0",
        "7 / 2 == 3.5 && 0.1 + 0.2 == 0.3 && 7 % 2 == 1 && 1 == 1.0 && true != 1",
        "sum(items.map(i, i.quantity * i.price)) == subtotal",
        "items.map(i, i.quantity > 2, i.price).sum() == 2.6",
        "approx(total, 12.51) && !approx(total, 12.52) && approx(total, 13, 0.5)",
        "abs(-2) == 2 && round(2.675, 2) == 2.68 && max(1, 2.5) == 2.5 && min([3, 2]) == 2",
        "int(2.9) == 2 && double('1.5') == 1.5 && string(subtotal) == '10'",
        "size(items) * 1.5 == 3 && items[1].quantity == 3 && sum([]) == 0",
        "size(distinct(items.map(i, i.price))) == size(items)",
        "issued < due && due - issued == days(30) && issued + duration('24h') == '2025-02-01'",
        "'2025-01-01T01:00:00+02:00' < '2025-01-01T00:00:00Z' && date(issued) <= today()",
        "issued.getFullYear() == 2025 && issued.getMonth() == 0",
        r"code.matches(r'^[A-Z]{2}-\d+$') && code.lower().startsWith('ab')",
        "code in ['AB-12'] && code in rates && rates[code] == 2 && {'a': 1}['a'] == 1",
        "self['unit price'] == 4 && self.total == total",
        "nullable + invoice + true_name == 'abc'",
        "paid ? total > 0 : tip > 0",
        "items.exists_one(total, total.quantity == 2) && total == 12.5",
        "tip == null || tip > 0",
        "tip > 0 || total > 0",
        "!has(tip) && !has(fee) && !has(gift.price) && has(self.total) && tip in [null, 1]",
        "total + coalesce(tip, fee, 0) == 12.5",
        "items.exists(i, i.name == 'tea') && size(items.map(i, i.name)) == 2",
        "items.filter(i, i.name != null).all(i, i.name == 'tea')",
    ],
)
def test_passes(check):
    assert (run(check).state, run(check).message) == ("passed", "")
    assert run(f"!({check})", schema=make_nullable(SCHEMA)).state == "failed"


@pytest.mark.parametrize(
    "check",
    [
        *("tip > 0", "fee > 0", "tip == 1", "tip != 1", "tip == fee", "!(tip > 0)", "tip in [1]"),
        *("gift.price > 0", "approx(total + tip, 1)", "total > 0 && tip > 0", "[tip] == [1]"),
        *("tip > 0 ? true : false", "items[5].price > 0", "sum([1, tip]) > 0"),
        "items.all(i, size(i.name) > 0)",
        "size(items.filter(i, i.name == 'tea')) == 1",
        "'milk' in items.map(i, i.name)",
    ],
)
def test_a_rule_that_depends_on_an_absent_value_is_skipped(check):
    assert run(check).state == "skipped"


@pytest.mark.parametrize(
    ("check", "why"),
    [
        ("tip != null", "is false"),
        ("total in [null, 1]", "is false"),
        ("size([1 / 0]) == 1", "divides by zero"),
        ("tip > 0 && total < 0", "is false"),
        ("items.all(i, i.name == 'milk')", "is false"),
        ("total / 0 > 1", "divides by zero"),
        ("!(total / 0 == null)", "divides by zero"),
        ("size(items.map(i, 1 / 0)) == 2", "divides by zero"),
        ("code > 1", "can't compare a string with a number"),
        ("date(code) < today()", "not a date"),
        ("total", "gives a number"),
        ("total && true", "not true or false"),
        ("1e900 * 1e900 > 0", "out of range"),
    ],
)
def test_errors_fail_with_their_cause(check, why):
    outcome = run(check)
    assert outcome.state == "failed"
    assert why in outcome.message


@pytest.mark.parametrize(
    ("check", "message"),
    [
        ("total = 1", "column 7.*write =="),
        ("total > 0 and tax > 0", "column 11.*write &&"),
        ("(total > 0", "ends too soon"),
        ("totl > 0", "no field 'totl'; did you mean 'total'"),
        ("items.all(i, i.cost > 0)", r"no field 'cost' in /items/\*"),
        ("items.filter(i, true).map(i, i)[0].cost > 0", "no field 'cost'"),
        ("items.price > 0", "that is a list"),
        ("unit_price > 0", r'self\["unit price"\]'),
        ("aprox(1, 2)", "no function 'aprox'.*'approx'"),
        ("__import__('os')", "no function"),
        ("approx(1)", "missing a required argument"),
        ("items.all(true)", r"list.all\(x"),
        ("code.matches('(')", "can't be used"),
        ("(" * 2000 + "1" + ")" * 2000, "too deeply"),
    ],
    ids=lambda value: value[:30],
)
def test_an_unusable_rule_is_refused_by_name(check, message):
    with pytest.raises(ContractError, match=f"rule 'r': .*{message}"):
        run(check)


def test_names_and_fields_are_checked():
    with pytest.raises(ContractError, match="two rules are named 'a'"):
        RuleSet([Rule(name="a", check="true")] * 2, SCHEMA)
    for field in ("/items/*/cost", "total"):
        with pytest.raises(ContractError, match="rule 'r'"):
            run("true", fields=(field,))


def test_pointers():
    adds_up = "sum(items.map(i, i.price)) == total + fee"
    assert run(adds_up).pointers == ("/items/0/price", "/items/1/price", "/total", "/fee")
    assert run(adds_up, DATA | {"items": []}).pointers == ("/items", "/total", "/fee")
    assert run("size(items) > gift.price").pointers == ("/items", "/gift")
    given = run("false", fields=("/items/*/name", "/items"))
    assert given.pointers == ("/items/0/name", "/items/1/name", "/items")


def test_a_root_that_is_a_list():
    schema = {"type": "array", "items": ITEM}
    outcome = run("self.all(i, i.price > 2)", DATA["items"], schema)
    assert (outcome.state, outcome.pointers) == ("failed", ("/0/price", "/1/price"))
    assert run("size(self) > 0", None, schema).state == "skipped"
    assert run("self[0] in self", [None], schema).state == "skipped"


def test_work_is_bounded():
    data = {"items": [{"price": 1}] * 3000, "code": "a" * 5000 + "!"}
    assert run("sum(items.map(i, i.price)) == 3000", data).state == "passed"
    assert "is false" in run("code.matches('^(a+)+$')", data).message
    for check in (
        "items.all(a, items.all(b, true))",
        "size([code]" + ".map(a, a + a)" * 40 + ") > 0",
    ):
        assert "too many steps" in run(check, data).message


def test_threads_share_a_rule_set():
    rules = RuleSet([Rule(name="r", check="items.all(i, i.price == total)")], SCHEMA)
    records = [{"total": n, "items": [{"price": n - n % 2}] * 100} for n in range(60)]
    with ThreadPoolExecutor(4) as threads:
        states = [found["r"].state for found in threads.map(rules.check, records)]
    assert states == ["passed", "failed"] * 30


def test_without_rules_the_library_is_not_imported():
    code = (
        "import sys, goodform.contracts.rules.rule_set as r; r.RuleSet([], {}); print(*sys.modules)"
    )
    assert "celpy" not in subprocess.check_output([sys.executable, "-c", code], text=True)
