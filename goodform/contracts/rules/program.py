"""One rule: parsed and checked once, then run on any number of records."""

import decimal
from typing import Any, Literal

from celpy.celparser import CELParseError, CELParser
from lark import Tree

from goodform.contracts.options import Rule
from goodform.contracts.rules import explanation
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
_MISTAKEN_OPERATORS = {"=": "==", "and ": "&&", "or ": "||", "&": "&&", "|": "||"}


class RuleProgram:
    """Raises ContractError for a rule that can't be used with this schema."""

    def __init__(self, rule: Rule, schema: SchemaDocument) -> None:
        self._rule = rule
        self._check = one_line(rule.check)
        try:
            self._tree = _parse(rule.check)
            read = fields_read(self._tree, schema)
        except RecursionError:
            raise ContractError("it is too long or nested too deeply") from None
        for pointer in rule.fields:
            refuse_undeclared(pointer, schema)
        self.read = read
        """The fields that it reads, with `*` for any index."""
        self.fields = rule.fields or read
        """The fields to flag if the rule fails, with `*` for any index."""
        self._sum = explanation.find_sum(self._tree)
        self.summed = fields_read(self._sum.call, schema) if self._sum else ()
        """If it compares a list's sum with something, the fields that it adds up."""

    def run(self, data: Any) -> tuple[Literal["passed", "failed", "skipped"], str]:
        """How the rule fared on this data and, unless it passed, why."""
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

    def explain(self, data: Any) -> str:
        """Why the rule fails on this data, in a sentence for a reviewer."""
        if self._rule.message:
            return self._rule.message
        with decimal.localcontext(_ARITHMETIC):
            return explanation.explain_failure(self._rule.name, self._tree, data)

    def explain_sum(self, data: Any) -> tuple[str, bool] | None:
        """The sum and what it is compared with, in a sentence, and whether the two agree."""
        if not self._sum:
            return None
        with decimal.localcontext(_ARITHMETIC):
            return explanation.explain_comparison(self._sum.comparison, data)


def _parse(text: str) -> Tree[Any]:
    try:
        return _flattened(CELParser().parse(text))
    except CELParseError as cause:
        line, column = cause.line or 1, cause.column or 1
        rest = text.split("\n")[line - 1][column - 1 :]
        position = f"line {line}, column {column}" if "\n" in text.strip() else f"column {column}"
        unexpected_token = getattr(cause.__context__, "token", None)
        if getattr(unexpected_token, "type", "") == "$END":
            raise ContractError(f"syntax error at {position}: it ends too soon") from None
        raise ContractError(
            f"syntax error at {position}, near {rest[:20]!r}{_hint(rest)}"
        ) from None


def _hint(rest: str) -> str:
    for written, meant in _MISTAKEN_OPERATORS.items():
        if rest.lower().startswith(written):
            return f"; write {meant}"
    return ""


def _flattened(tree: Tree[Any]) -> Tree[Any]:
    """Drops the nodes that only pass a value up, since visiting them would be most of the work."""
    while tree.data in _PRECEDENCE_LEVELS and len(tree.children) == 1:
        tree = tree.children[0]
    tree.children = [
        _flattened(child) if isinstance(child, Tree) else child for child in tree.children
    ]
    return tree
