"""One rule: parsed and checked once, then run on any number of records."""

import decimal
from typing import Any, Literal

from celpy.celparser import CELParseError, CELParser
from lark import Tree

from goodform.contracts.options import Rule
from goodform.contracts.rules.evaluator import RuleEvaluator, TooMuchWorkError
from goodform.contracts.rules.names import fields_read, refuse_undeclared
from goodform.contracts.rules.values import Absent, Fault, kind
from goodform.errors import ContractError, one_line
from goodform.schema.document import SchemaDocument

_ARITHMETIC = decimal.Context(prec=60, Emax=999, Emin=-999)
_PRECEDENCE_LEVELS = {
    *("expr", "conditionalor", "conditionaland", "relation"),
    *("addition", "multiplication", "unary", "member"),
}


class RuleProgram:
    def __init__(self, rule: Rule, schema: SchemaDocument) -> None:
        self._check = one_line(rule.check)
        try:
            self._tree = _parse(rule.check)
            read = fields_read(self._tree, schema)
        except RecursionError:
            raise ContractError("it is too long or nested too deeply") from None
        for pointer in rule.fields:
            refuse_undeclared(pointer, schema)
        self.fields = rule.fields or read

    def run(self, data: Any) -> tuple[Literal["passed", "failed", "skipped"], str]:
        try:
            with decimal.localcontext(_ARITHMETIC):
                result = RuleEvaluator(self._tree, data).visit(self._tree)
        except (TooMuchWorkError, RecursionError):
            result = Fault("it takes too many steps on this record")
        except Exception as cause:
            # No record, however odd, may end a job.
            result = Fault(one_line(cause))
        if result is True:
            return "passed", ""
        if result is False:
            return "failed", f"{self._check} is false"
        if isinstance(result, Absent):
            return "skipped", f"{result.name} has no value"
        if isinstance(result, Fault):
            return "failed", f"{self._check} can't be worked out: {result.reason}"
        return "failed", f"{self._check} gives {kind(result)}, not true or false"


def _parse(text: str) -> Tree[Any]:
    try:
        return _flattened(CELParser().parse(text))
    except CELParseError as cause:
        line, column = cause.line or 1, cause.column or 1
        rest = text.split("\n")[line - 1][column - 1 :]
        place = f"line {line}, column {column}" if "\n" in text.strip() else f"column {column}"
        if getattr(getattr(cause.__context__, "token", None), "type", "") == "$END":
            raise ContractError(f"syntax error at {place}: it ends too soon") from None
        raise ContractError(f"syntax error at {place}, near {rest[:20]!r}{_hint(rest)}") from None


def _hint(rest: str) -> str:
    for written, meant in {"=": "==", "and ": "&&", "or ": "||", "&": "&&", "|": "||"}.items():
        if rest.lower().startswith(written):
            return f"; write {meant}"
    return ""


def _flattened(tree: Tree[Any]) -> Tree[Any]:
    """Without the levels of the grammar that do nothing, which are most of the work of a run."""
    while tree.data in _PRECEDENCE_LEVELS and len(tree.children) == 1:
        tree = tree.children[0]
    tree.children = [_flattened(x) if isinstance(x, Tree) else x for x in tree.children]
    return tree
