"""cel-python's interpreter, on plain values, aware of absent fields and bounded in its work."""

from collections.abc import Callable, Iterable
from decimal import Decimal, DecimalException
from functools import partial
from typing import Any

from celpy import evaluation
from lark import Token, Tree

from goodform.contracts.rules import values
from goodform.contracts.rules.functions import FUNCTIONS, LENIENT_FUNCTIONS, MACROS, ROOT
from goodform.contracts.rules.values import Absent, Fault, as_boolean, short_circuit, why_unknown
from goodform.errors import one_line

MAX_STEPS = 500_000
"""Steps and not seconds, so that a record has the same outcome on a busy machine."""

_CHARACTERS_A_STEP = 100
_LENIENT = values.LENIENT_OPERATORS | LENIENT_FUNCTIONS
_ALL = _LENIENT | values.OPERATORS | FUNCTIONS
_LOOK_INSIDE = {"_==_", "_!=_", "_in_", "_+_"} | FUNCTIONS.keys() - {"size"}


class TooMuchWorkError(Exception):
    pass


def literal(token: Token) -> Any:
    if token.type.endswith("STRING_LIT"):
        return str(evaluation.celstr(token))
    if token.type.endswith("INT_LIT"):
        return Decimal(int(token.rstrip("uU"), 16 if "x" in token else 10))
    if token.type == "FLOAT_LIT":
        return +Decimal(token)
    return {"true": True, "false": False, "null": None}[str(token)]


class RuleEvaluator(evaluation.Evaluator):
    """For one run of one rule. It serves as its own activation, where operators are looked up."""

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
        return [self.visit(x) if isinstance(x, Tree) else x for x in tree.children]

    def resolve_function(self, name: str) -> Callable[..., Any]:
        return partial(self._call, name)

    def ident_value(self, name: str, root_scope: bool = False) -> Any:
        return self._variables[name] if name in self._variables else values.member(self._data, name)

    def function_eval(self, name_token: Token, exprlist: Iterable[Any] | None = None) -> Any:
        return self._call(name_token.value, *exprlist or ())

    def macro_has_eval(self, exprlist: Tree[Any]) -> Any:
        [value] = self.visit_children(exprlist)
        return value if isinstance(value, Fault) else not isinstance(value, Absent)

    def literal(self, tree: Tree[Any]) -> Any:
        return literal(tree.children[0])  # type: ignore[arg-type]

    def exprlist(self, tree: Tree[Any]) -> Any:
        found = self.visit_children(tree)
        return why_unknown(x for x in found if isinstance(x, Fault)) or values.ListLiteral(found)

    def mapinits(self, tree: Tree[Any]) -> Any:
        found = self.visit_children(tree)
        faults = why_unknown([*found[::2], *(x for x in found if isinstance(x, Fault))])
        return faults or dict(zip(found[::2], found[1::2], strict=True))

    def member_dot(self, tree: Tree[Any]) -> Any:
        owner, name = self.visit_children(tree)
        return values.member(owner, name.value)

    def member_dot_arg(self, tree: Tree[Any]) -> Any:
        owner, name, *rest = tree.children
        arguments = rest[0].children if rest else []
        subject = self.visit(owner)
        if name not in MACROS:
            return self._call(str(name), subject, *map(self.visit, arguments))
        if not isinstance(subject, list | dict):
            return why_unknown([subject]) or Fault(
                f"{name} needs a list, not {values.kind(subject)}"
            )
        self._spend(len(subject) // 10)
        return self._macro(str(name), values.as_list(list(subject)), *arguments)

    def _macro(self, name: str, items: list[Any], variable: Any, *bodies: Any) -> Any:
        bound = str(variable.children[0].children[0])

        def each(body: Tree[Any], item: Any) -> Any:
            outer, self._variables = self._variables, {**self._variables, bound: item}
            result = self.visit(body)
            self._variables = outer
            return result

        results = (each(bodies[0], item) for item in items)
        if name in ("all", "exists"):
            return short_circuit(results, by=name == "exists")
        if name == "map" and len(bodies) == 1:
            mapped = list(results)
            return why_unknown(x for x in mapped if isinstance(x, Fault)) or mapped
        tests = list(map(as_boolean, results))
        kept = [item for item, test in zip(items, tests, strict=True) if test is True]
        if name == "exists_one":
            return len(kept) < 2 and (why_unknown(tests) or len(kept) == 1)
        return why_unknown(tests) or (
            self._macro("map", kept, variable, bodies[1]) if name == "map" else kept
        )

    def _call(self, name: str, *arguments: Any) -> Any:
        if name not in _LENIENT and (reason := why_unknown(arguments)):
            return reason
        if name in _LOOK_INSIDE:
            self._weigh(arguments)
        try:
            return _ALL[name](*arguments)
        except DecimalException:
            return Fault("a number is out of range")
        except (TypeError, ValueError, OverflowError) as cause:
            return Fault(one_line(cause))

    def _weigh(self, arguments: Iterable[Any]) -> None:
        for value in arguments:
            if isinstance(value, str):
                self._spend(len(value) // _CHARACTERS_A_STEP)
            elif isinstance(value, list | dict):
                self._spend(len(value))
                self._weigh(value.values() if isinstance(value, dict) else value)

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > MAX_STEPS:
            raise TooMuchWorkError
