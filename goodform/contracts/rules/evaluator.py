"""cel-python's interpreter, on plain values, aware of absent fields and bounded in its work."""

from collections.abc import Callable, Iterable
from decimal import Decimal, DecimalException
from functools import partial
from typing import Any

from celpy import evaluation
from lark import Token, Tree

from goodform.contracts.rules import values
from goodform.contracts.rules.functions import FUNCTIONS, LENIENT_FUNCTIONS, MACROS, ROOT
from goodform.contracts.rules.values import Absent, Fault, as_boolean, why_unknown
from goodform.errors import one_line

MAX_STEPS = 500_000
"""Steps and not seconds, so that a record has the same outcome on a busy machine."""

_CHARACTERS_PER_STEP = 100
_ITEMS_PER_STEP = 10
_LENIENT = values.LENIENT_OPERATORS | LENIENT_FUNCTIONS
_OPERATIONS = _LENIENT | values.OPERATORS | FUNCTIONS
_COST_GROWS_WITH_SIZE = {"_==_", "_!=_", "_in_", "_+_"} | (FUNCTIONS.keys() - {"size"})


class TooMuchWorkError(Exception):
    """A rule has used up its steps on one record."""


def literal(token: Token) -> Any:
    """The value of a literal. Every number is a decimal."""
    if token.type.endswith("STRING_LIT"):
        return str(evaluation.celstr(token))
    if token.type.endswith("INT_LIT"):
        return Decimal(int(token.rstrip("uU"), 16 if "x" in token else 10))
    if token.type == "FLOAT_LIT":
        return +Decimal(token)
    return {"true": True, "false": False, "null": None}[str(token)]


class RuleEvaluator(evaluation.Evaluator):
    """Runs one rule on one record.

    The public methods override cel-python's, most of which are named for a node of its grammar.
    The evaluator also serves as the "activation", in which cel-python looks up operators.
    """

    def __init__(self, tree: Tree[Any], data: Any) -> None:
        activation: Any = self
        super().__init__(tree, activation)
        self._data = values.from_json(data, "the answer")
        self._variables: dict[str, Any] = {ROOT: self._data}
        self._steps = 0

    def visit(self, tree: Tree[Any]) -> Any:
        self._spend(1)
        return getattr(self, tree.data)(tree)

    def visit_children(self, tree: Tree[Any]) -> list[Any]:
        return [self.visit(child) if isinstance(child, Tree) else child for child in tree.children]

    def resolve_function(self, name: str) -> Callable[..., Any]:
        return partial(self._call, name)

    def ident_value(self, name: str, root_scope: bool = False) -> Any:
        return self._variables[name] if name in self._variables else values.member(self._data, name)

    def function_eval(self, name_token: Token, exprlist: Iterable[Any] | None = None) -> Any:
        return self._call(name_token.value, *(exprlist or ()))

    def macro_has_eval(self, exprlist: Tree[Any]) -> Any:
        [value] = self.visit_children(exprlist)
        return value if isinstance(value, Fault) else not isinstance(value, Absent)

    def literal(self, tree: Tree[Any]) -> Any:
        return literal(tree.children[0])  # type: ignore[arg-type]

    def exprlist(self, tree: Tree[Any]) -> Any:
        items = self.visit_children(tree)
        if faults := _faults_in(items):
            return faults[0]
        return values.ListLiteral(items)

    def mapinits(self, tree: Tree[Any]) -> Any:
        keys_and_members = self.visit_children(tree)
        keys, members = keys_and_members[::2], keys_and_members[1::2]
        # A member may be absent, but a key may not.
        if reason := why_unknown([*keys, *_faults_in(members)]):
            return reason
        return dict(zip(keys, members, strict=True))

    def member_dot(self, tree: Tree[Any]) -> Any:
        owner, name = self.visit_children(tree)
        return values.member(owner, name.value)

    def member_dot_arg(self, tree: Tree[Any]) -> Any:
        owner, name, *rest = tree.children
        arguments = rest[0].children if rest else []
        subject = self.visit(owner)
        if name not in MACROS:
            return self._call(str(name), subject, *map(self.visit, arguments))
        if reason := why_unknown([subject]):
            return reason
        if not isinstance(subject, list | dict):
            return Fault(f"{name} needs a list, not {values.kind(subject)}")
        self._spend(len(subject) // _ITEMS_PER_STEP)
        variable, *bodies = arguments
        variable_name = str(variable.children[0].children[0])
        return self._macro(str(name), values.as_list(list(subject)), variable_name, bodies)

    def _macro(self, name: str, items: list[Any], variable: str, bodies: list[Any]) -> Any:
        """`map` may have two bodies: a test that filters the items, and then what each becomes."""
        results = (self.visit_with(bodies[0], variable, item) for item in items)
        if name == "all":
            return values.all_true(results)
        if name == "exists":
            return values.any_true(results)
        if name == "map" and len(bodies) == 1:
            mapped = list(results)
            faults = _faults_in(mapped)
            return faults[0] if faults else mapped
        tests = list(map(as_boolean, results))
        kept = [item for item, test in zip(items, tests, strict=True) if test is True]
        if name == "exists_one" and len(kept) > 1:
            return False
        if reason := why_unknown(tests):
            return reason
        if name == "exists_one":
            return len(kept) == 1
        if name == "map":
            return self._macro("map", kept, variable, bodies[1:])
        return kept

    def visit_with(self, body: Tree[Any], variable: str, value: Any) -> Any:
        """Evaluates the body of a macro for one item."""
        outer_variables = self._variables
        self._variables = {**outer_variables, variable: value}
        result = self.visit(body)
        self._variables = outer_variables
        return result

    def _call(self, name: str, *arguments: Any) -> Any:
        if name not in _LENIENT and (reason := why_unknown(arguments)):
            return reason
        if name in _COST_GROWS_WITH_SIZE:
            self._spend_by_size(arguments)
        try:
            return _OPERATIONS[name](*arguments)
        except DecimalException:
            return Fault("a number is out of range")
        except (TypeError, ValueError, OverflowError) as cause:
            return Fault(one_line(cause))

    def _spend_by_size(self, arguments: Iterable[Any]) -> None:
        for value in arguments:
            if isinstance(value, str):
                self._spend(len(value) // _CHARACTERS_PER_STEP)
            elif isinstance(value, list | dict):
                self._spend(len(value))
                self._spend_by_size(value.values() if isinstance(value, dict) else value)

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > MAX_STEPS:
            raise TooMuchWorkError


def _faults_in(results: list[Any]) -> list[Fault]:
    return [result for result in results if isinstance(result, Fault)]
