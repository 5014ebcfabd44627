"""A contract's business rules, which are CEL expressions over the extracted data."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from goodform.contracts.options import Rule
from goodform.errors import ContractError, one_line
from goodform.schema import json_pointer
from goodform.schema.document import SchemaDocument

if TYPE_CHECKING:
    from goodform.contracts.rules.program import RuleProgram


@dataclass(frozen=True)
class RuleResult:
    """How one rule fared on one record."""

    state: Literal["passed", "failed", "skipped"]
    pointers: tuple[str, ...]
    """The fields that the rule concerns."""
    message: str = ""
    read: tuple[str, ...] = ()
    """Of a skipped rule, the fields that it reads. What it lacked is among them."""


@dataclass(frozen=True)
class SumCheck:
    """The sum of a list's items, beside the value that it should match."""

    column: str | None
    """The field that is added up, with `*` for the index. None if the sum is of several."""
    words: str
    matches: bool | None
    """None if it is not known whether the two should be equal."""


class RuleSet:
    """Raises ContractError for a rule that can't be used with this schema."""

    def __init__(self, rules: Sequence[Rule], schema: Any) -> None:
        self._programs: dict[str, RuleProgram] = {}
        if not rules:
            return
        # Imported late, so that a contract without rules does not load cel-python.
        from goodform.contracts.rules import program

        document = SchemaDocument(schema)
        for rule in rules:
            if rule.name in self._programs:
                raise ContractError(f"two rules are named '{rule.name}'")
            try:
                self._programs[rule.name] = program.RuleProgram(rule, document)
            except ContractError as cause:
                raise ContractError(f"rule '{rule.name}': {one_line(cause)}") from None

    def check(self, data: Any) -> dict[str, RuleResult]:
        outcomes = {}
        for name, program in self._programs.items():
            state, message = program.run(data)
            read = _pointers(program.read, data) if state == "skipped" else ()
            outcomes[name] = RuleResult(state, _pointers(program.fields, data), message, read)
        return outcomes

    def read_by(self, name: str) -> tuple[str, ...]:
        """The fields that a rule reads, with `*` for any index."""
        return self._programs[name].read

    def explain(self, name: str, data: Any) -> str:
        """Why this rule fails, in a sentence for a reviewer."""
        return self._programs[name].explain(data)

    def sum_of(self, list_pointer: str, data: Any) -> SumCheck | None:
        """By the first rule that adds up this list and has the values that it needs."""
        for program in self._programs.values():
            summed = [each for each in program.summed if each.startswith(f"{list_pointer}/*")]
            if summed and (explained := program.explain_sum(data)):
                return SumCheck(summed[0] if len(summed) == 1 else None, *explained)
        return None


def _pointers(patterns: Iterable[str], data: Any) -> tuple[str, ...]:
    found: list[str] = []
    for pattern in patterns:
        found += _expand(json_pointer.steps(pattern), data, "")
    return tuple(dict.fromkeys(found))


def _expand(steps: list[str], value: Any, pointer: str) -> Iterator[str]:
    """The pointers that match these steps. One ends early at a null or an empty list."""
    if not steps:
        yield pointer
        return
    step, *rest = steps
    children: list[tuple[str | int, Any]] = []
    if isinstance(value, dict):
        children = [(step, value.get(step))]
    elif isinstance(value, list):
        children = [(index, item) for index, item in enumerate(value) if step in ("*", str(index))]
    if not children:
        yield pointer
    for name, child in children:
        yield from _expand(rest, child, json_pointer.join([name], pointer))
