"""Puts a rule's outcome in words for a reviewer, who has never seen its expression."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from decimal import Decimal
from functools import partial
from typing import Any, NamedTuple

from lark import Tree

from goodform.contracts.rules.evaluator import RuleEvaluator, TooMuchWorkError, literal
from goodform.contracts.rules.functions import MACROS, ROOT
from goodform.contracts.rules.values import as_datetime, as_list
from goodform.wording import amounts, in_words, listed

_Evaluate = Callable[[Tree[Any]], Any]

_LONGEST_TEXT = 80
_WRAPPERS = ("primary", "paren_expr")
_OPERATORS = {
    "addition_add": "plus",
    "addition_sub": "less",
    "multiplication_mul": "times",
    "multiplication_div": "divided by",
}
# These leave a value much as it is, so a reviewer need not hear of them.
_PASSED_THROUGH = ("coalesce", "round", "double", "date", "timestamp", "trim")
_EQUAL = "relation_eq"
# By cel-python's name for the operator: the words for numbers, and those for dates.
_SHOULD_BE = {
    "relation_lt": ("less than", "before"),
    "relation_le": ("at most", "no later than"),
    "relation_gt": ("more than", "after"),
    "relation_ge": ("at least", "no earlier than"),
    "relation_ne": ("other than", "other than"),
    _EQUAL: ("", ""),
}


@dataclass(frozen=True)
class Comparison:
    """An expression that compares two values."""

    tree: Tree[Any]
    left: Tree[Any]
    operator: str
    right: Tree[Any]


class SumInRule(NamedTuple):
    call: Tree[Any]
    """The call of `sum`."""
    comparison: Comparison


def find_sum(tree: Tree[Any]) -> SumInRule | None:
    """The first comparison in a rule that has a list's sum on one side."""
    inner = _unwrapped(tree)
    if inner.data in ("conditionaland", "conditionalor", "expr"):
        return next(filter(None, map(find_sum, inner.children)), None)
    comparison = _as_comparison(tree)
    call = next(_sums_in(tree), None)
    return SumInRule(call, comparison) if comparison and call else None


def explain_failure(name: str, tree: Tree[Any], data: Any) -> str:
    evaluator = RuleEvaluator(tree, data)
    with contextlib.suppress(TooMuchWorkError, RecursionError):
        if clause := _why_false(tree, evaluator, None):
            return _sentence(clause)
    subjects = listed(list(dict.fromkeys(_subjects(tree, None))))
    return f"The check “{in_words(name)}” fails" + (f" for {subjects}." if subjects else ".")


def explain_comparison(comparison: Comparison, data: Any) -> tuple[str, bool] | None:
    """Both of its values in a sentence, and whether it holds. None if either is unknown."""
    evaluator = RuleEvaluator(comparison.tree, data)
    with contextlib.suppress(TooMuchWorkError, RecursionError):
        if clause := _both_sides(comparison, evaluator.visit, None):
            return _sentence(clause), evaluator.visit(comparison.tree) is True
    return None


def _why_false(
    tree: Tree[Any], evaluator: RuleEvaluator, item: tuple[str, Any] | None
) -> str | None:
    """Inside `list.all(x, ...)`, `item` is the variable's name and its value."""
    evaluate: _Evaluate = evaluator.visit
    if item:
        evaluate = partial(evaluator.visit_with, variable=item[0], value=item[1])
    if comparison := _as_comparison(tree):
        return _both_sides(comparison, evaluate, item[0] if item else None)
    tree = _unwrapped(tree)
    match tree.data, tree.children:
        case "conditionaland", [first, second]:
            return _why_false(second if evaluate(first) is True else first, evaluator, item)
        case "conditionalor", [_, last]:
            # What comes before is mostly a guard, as in `tax == null || tax > 0`.
            return _why_false(last, evaluator, item)
        case "expr", [condition, if_true, if_false]:
            return _why_false(if_true if evaluate(condition) is True else if_false, evaluator, item)
        case "member_dot_arg", [owner, "all", arguments] if not item:
            variable, body = arguments.children
            return _why_not_all(evaluate(owner), variable, body, evaluator)
    return None


def _why_not_all(
    items: Any, variable: Tree[Any], body: Tree[Any], evaluator: RuleEvaluator
) -> str | None:
    if not isinstance(items, list):
        return None
    name = str(_unwrapped(variable).children[0])
    for number, value in enumerate(as_list(items), 1):
        if evaluator.visit_with(body, name, value) is False:
            clause = _why_false(body, evaluator, (name, value))
            return clause and f"in line {number}, {clause}"
    return None


def _both_sides(comparison: Comparison, evaluate: _Evaluate, variable: str | None) -> str | None:
    values = evaluate(comparison.left), evaluate(comparison.right)
    if all(isinstance(value, Decimal) for value in values):
        left_value, right_value = amounts(*values)
    else:
        left_value, right_value = map(_shown, values)
    left = _subject_and_verb(comparison.left, variable, values[0])
    right = _subject_and_verb(comparison.right, variable, values[1])
    if not (left and left_value and right_value):
        return None
    for_numbers, for_dates = _SHOULD_BE[comparison.operator]
    relation = for_dates if _is_date(values[0]) else for_numbers
    if not right:
        return f"{left} {left_value}, and should be {f'{relation} {right_value}'.lstrip()}"
    both = f"{left} {left_value}, and {right} {right_value}"
    return f"{both}: the first should be {relation} the second" if relation else both


def _subject_and_verb(tree: Tree[Any], variable: str | None, value: Any) -> str:
    """Such as `the total is`. Empty for a constant."""
    subjects = list(dict.fromkeys(_subjects(tree, variable)))
    if not subjects:
        return ""
    if len(subjects) == 2 and isinstance(value, timedelta):
        return f"the time from {subjects[1]} to {subjects[0]} is"
    terms = [_name(term, variable) for term in _terms(tree)]
    if all(terms) and (len(terms) > 1 or any(_sums_in(tree))):
        return f"{listed(terms)} add up to"
    if all(terms):
        return f"{terms[0]} is"
    return f"{_formula(tree, variable) or f'the figure from {listed(subjects)}'} comes to"


def _terms(tree: Tree[Any]) -> list[Tree[Any]]:
    """What an expression adds up. Any other is its own only term."""
    tree = _bare(tree)
    if tree.data == "addition" and tree.children[0].data == "addition_add":
        return [*_terms(tree.children[0].children[0]), *_terms(tree.children[1])]
    return [tree]


def _formula(tree: Tree[Any], variable: str | None) -> str:
    """Arithmetic in words. Empty if it has more than names, numbers and the four operations."""
    tree = _bare(tree)
    if tree.data == "literal":
        return _shown(literal(tree.children[0]))  # type: ignore[arg-type]
    if tree.data not in ("addition", "multiplication"):
        return _name(tree, variable)
    operator, right = tree.children
    [left] = operator.children
    first, second = _formula(left, variable), _formula(right, variable)
    if not (first and second and operator.data in _OPERATORS):
        return ""
    if _bare(left).data == "addition" != tree.data:
        first = f"({first})"
    if _bare(right).data in ("addition", tree.data):
        second = f"({second})"
    return f"{first} {_OPERATORS[operator.data]} {second}"


def _name(tree: Tree[Any], variable: str | None) -> str:
    """Of a field, a list's sum or a length, as in `the unit price`. Empty for anything else."""
    function, arguments = _as_call(_bare(tree))
    if function == "sum":
        calls = (_as_call(inner) for inner in arguments[0].iter_subtrees())
        # A `map` with three arguments after its list has a filter too.
        is_filtered = any(
            name == "filter" or (name == "map" and len(rest) > 3) for name, rest in calls
        )
        return "some of the lines" if is_filtered else "the lines"
    if function == "size":
        counted = _name(arguments[0], variable)
        return counted and f"the length of {counted}"
    keys = _keys(_bare(tree))
    named = [in_words(key) for key in keys if key not in (ROOT, variable)]
    return f"the {' '.join(named) or 'value'}" if keys else ""


def _subjects(tree: Tree[Any], variable: str | None) -> Iterator[str]:
    """The names of the fields that an expression reads."""
    function, arguments = _as_call(tree)
    if name := _name(tree, variable):
        yield name
    elif function in MACROS:
        yield from _subjects(arguments[0], variable)
    else:
        for child in tree.children:
            if isinstance(child, Tree):
                yield from _subjects(child, variable)


def _bare(tree: Tree[Any]) -> Tree[Any]:
    function, arguments = _as_call(_unwrapped(tree))
    return _bare(arguments[0]) if function in _PASSED_THROUGH else _unwrapped(tree)


def _keys(tree: Tree[Any]) -> list[str]:
    """The names in a path such as `supplier.name`. Empty for any other expression."""
    tree = _unwrapped(tree)
    match tree.data, tree.children:
        case "ident", [name]:
            return [str(name)]
        case "member_dot", [owner, name] if keys := _keys(owner):
            return [*keys, str(name)]
        case "member_index", [owner, index] if _unwrapped(index).data == "literal":
            key = literal(_unwrapped(index).children[0])  # type: ignore[arg-type]
            return [*_keys(owner), str(key + 1 if isinstance(key, Decimal) else key)]
    return []


def _as_comparison(whole: Tree[Any]) -> Comparison | None:
    tree = _unwrapped(whole)
    function, arguments = _as_call(tree)
    if function == "approx":
        return Comparison(whole, arguments[0], _EQUAL, arguments[1])
    if tree.data != "relation" or tree.children[0].data not in _SHOULD_BE:
        return None
    operator, right = tree.children
    [left] = operator.children
    # `abs(a - b) < 0.01` is `approx` written out.
    function, arguments = _as_call(_unwrapped(left))
    if function == "abs" and operator.data in ("relation_lt", "relation_le"):
        difference = _unwrapped(arguments[0])
        if difference.data == "addition" and difference.children[0].data == "addition_sub":
            minuend, subtrahend = difference.children[0].children[0], difference.children[1]
            return Comparison(whole, minuend, _EQUAL, subtrahend)
    return Comparison(whole, left, str(operator.data), right)


def _as_call(tree: Tree[Any]) -> tuple[str | None, list[Any]]:
    """The function and arguments of `f(x, y)` or `x.f(y)`."""
    match tree.data, tree.children:
        case "ident_arg", [name, arguments]:
            return str(name), arguments.children
        case "member_dot_arg", [owner, name]:
            return str(name), [owner]
        case "member_dot_arg", [owner, name, arguments]:
            return str(name), [owner, *arguments.children]
    return None, []


def _sums_in(tree: Tree[Any]) -> Iterator[Tree[Any]]:
    """Those inside a macro are left out, since they depend on its variable."""
    function, _ = _as_call(tree)
    if function == "sum":
        yield tree
    elif function not in MACROS:
        for child in tree.children:
            if isinstance(child, Tree):
                yield from _sums_in(child)


def _unwrapped(tree: Tree[Any]) -> Tree[Any]:
    """For looking at. cel-python can evaluate a name or a call only inside its wrapper."""
    while tree.data in _WRAPPERS:
        tree = tree.children[0]
    return tree


def _is_date(value: Any) -> bool:
    try:
        as_datetime(value)
    except ValueError:
        return False
    return True


def _shown(value: Any) -> str:
    """Empty for a value that is unknown, or that has no short form."""
    match value:
        case bool():
            return "yes" if value else "no"
        case Decimal():
            return amounts(value)[0]
        case datetime():
            return value.date().isoformat() if value.time() == time() else f"{value:%Y-%m-%d %H:%M}"
        case timedelta():
            return f"{value / timedelta(days=1):g} days"
        case str():
            return value if _is_date(value) else f"“{value[:_LONGEST_TEXT]}”"
    return ""


def _sentence(clause: str) -> str:
    return f"{clause[0].upper()}{clause[1:]}."
