"""What `goodform check` finds out about a schema or a contract."""

import time
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

from goodform import datafile
from goodform.contracts.contract import (
    Contract,
    contract_from_schema,
    load_contract,
    looks_like_a_contract,
    names_a_class,
)
from goodform.contracts.diff import changes
from goodform.contracts.lint_warnings import LintWarning, find_warnings
from goodform.contracts.schema_diff import ContractChange
from goodform.errors import ConstraintError, ContractError, one_line
from goodform.grammar import Compiler, JsonSchema
from goodform.grammar.planning import make_plan

_MASK_LIBRARIES = ("transformers", "xgrammar")


@dataclass(frozen=True)
class LintReport:
    """Its fields are the keys of the command's JSON output."""

    file: str
    kind: Literal["schema", "contract"]
    name: str
    version: int | None
    backend: str
    deferred: tuple[str, ...]
    """The keywords that are checked after generation, and not by the mask."""
    compile_seconds: float
    measured: str
    """What `compile_seconds` covers."""
    rules: list[str]
    warnings: list[LintWarning]
    against: str | None
    """The older file that `changes` compares this one with."""
    changes: list[ContractChange]

    @property
    def breaking(self) -> list[ContractChange]:
        return [change for change in self.changes if change.breaks]


@dataclass(frozen=True)
class _TimedCompile:
    backend: str
    deferred: tuple[str, ...]
    seconds: float
    measured: str


def lint_file(path: Path, against: Path | None = None, model: str | None = None) -> LintReport:
    """A schema is compiled as it is written, and a contract as extraction would."""
    contract, is_contract = _load(path)
    found: list[ContractChange] = []
    if against:
        older, was_contract = _load(against)
        try:
            found = changes(older, contract, versioned=is_contract and was_contract)
        except RecursionError:
            raise ContractError(f"{path} is nested too deeply to compare") from None
    schema = contract.json_schema
    if is_contract:
        schema = contract.run_schema(contract.on_absent or "allow")
    try:
        compiled = _compile(schema, model)
    except ConstraintError as cause:
        raise ContractError(f"{path}: {one_line(cause)}") from None
    return LintReport(
        file=str(path),
        kind="contract" if is_contract else "schema",
        name=contract.name,
        version=contract.version if is_contract else None,
        backend=compiled.backend,
        deferred=compiled.deferred,
        compile_seconds=round(compiled.seconds, 6),
        measured=compiled.measured,
        rules=[rule.name for rule in contract.rules],
        warnings=find_warnings(contract),
        against=str(against) if against else None,
        changes=found,
    )


def _load(path: Path) -> tuple[Contract, bool]:
    """The file as a contract, and whether it was written as one and not as a bare schema."""
    if names_a_class(path):
        return contract_from_schema(path), False
    values = datafile.read(path, "file", ContractError)
    if not isinstance(values, dict):
        raise ContractError(f"{path} is neither a JSON Schema with fields nor a contract")
    if looks_like_a_contract(values):
        return load_contract(path), True
    return contract_from_schema(path), False


def _compile(schema: Any, model: str | None) -> _TimedCompile:
    constraint = JsonSchema(schema)
    if not model:
        return _compile_grammar_only(constraint, "add --model to include the token masks")
    if missing := [name for name in _MASK_LIBRARIES if not find_spec(name)]:
        hint = f"the token masks need {' and '.join(missing)}: install goodform[cpu]"
        return _compile_grammar_only(constraint, hint)
    compiler = Compiler.for_model(model)
    started = time.perf_counter()
    grammar = compiler.compile(constraint)
    seconds = time.perf_counter() - started
    measured = f"grammar and token masks for {model}"
    return _TimedCompile(grammar.backend, grammar.deferred, seconds, measured)


def _compile_grammar_only(constraint: JsonSchema, hint: str) -> _TimedCompile:
    started = time.perf_counter()
    plan = make_plan(constraint)
    seconds = time.perf_counter() - started
    return _TimedCompile(plan.backend, plan.deferred, seconds, f"grammar only; {hint}")
