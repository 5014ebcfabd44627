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
class Outcome:
    state: Literal["passed", "failed", "skipped"]
    pointers: tuple[str, ...]
    message: str = ""


class RuleSet:
    """Raises ContractError for a rule that can't be used with this schema."""

    def __init__(self, rules: Sequence[Rule], schema: Any) -> None:
        self._programs: dict[str, RuleProgram] = {}
        if not rules:
            return
        from goodform.contracts.rules import program

        document = SchemaDocument(schema)
        for rule in rules:
            if rule.name in self._programs:
                raise ContractError(f"two rules are named '{rule.name}'")
            try:
                self._programs[rule.name] = program.RuleProgram(rule, document)
            except ContractError as cause:
                raise ContractError(f"rule '{rule.name}': {one_line(cause)}") from None

    def check(self, data: Any) -> dict[str, Outcome]:
        outcomes = {}
        for name, program in self._programs.items():
            state, message = program.run(data)
            outcomes[name] = Outcome(state, _pointers(program.fields, data), message)
        return outcomes


def _pointers(patterns: Iterable[str], data: Any) -> tuple[str, ...]:
    found = (at for pattern in patterns for at in _expand(json_pointer.steps(pattern), data, ""))
    return tuple(dict.fromkeys(found))


def _expand(steps: list[str], value: Any, at: str) -> Iterator[str]:
    """Where the way down ends early, as at a null or an empty list, that place stands in."""
    if not steps:
        yield at
        return
    step, rest = steps[0], steps[1:]
    inside: list[tuple[str | int, Any]] = []
    if isinstance(value, dict):
        inside = [(step, value.get(step))]
    elif isinstance(value, list):
        inside = [(n, item) for n, item in enumerate(value) if step in ("*", str(n))]
    if not inside:
        yield at
    for name, item in inside:
        yield from _expand(rest, item, json_pointer.join([name], at))
