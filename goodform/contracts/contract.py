"""A contract: the schema to extract, with instructions, examples, rules and field options."""

import importlib
import sys
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, ValidationError

from goodform import datafile
from goodform.contracts.calibration import Calibration
from goodform.contracts.forced_fields import Forcing
from goodform.contracts.locales import of_locale
from goodform.contracts.nullable import make_nullable
from goodform.contracts.options import Example, FieldOptions, RetryOptions, Rule
from goodform.contracts.rules.rule_set import RuleSet
from goodform.contracts.schema_paths import check_pointer
from goodform.errors import ConstraintError, ContractError, one_line
from goodform.grammar.lowering.json_schema import lower
from goodform.schema import json_pointer
from goodform.schema.document import SchemaDocument
from goodform.schema.validation import Validator
from goodform.schema.walker import SchemaNode
from goodform.settings import OnAbsent, Settings

_DESCRIBES_VALUES = {"type", "properties", "items", "enum", "$ref", "allOf", "anyOf", "oneOf"}
_MASKING = {"verbatim", "on_absent"}


class Contract(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, serialize_by_alias=True)

    format: Literal[1] = 1
    name: str = Field(min_length=1)
    version: PositiveInt = 1
    json_schema: dict[str, Any] = Field(alias="schema")
    model: str | None = None
    instructions: str = ""
    examples: tuple[Example, ...] = ()
    on_absent: OnAbsent | None = None
    locale: str | None = None
    rules: tuple[Rule, ...] = ()
    fields: dict[str, FieldOptions] = {}
    ladder: RetryOptions = RetryOptions()
    calibration: Calibration = Calibration()
    mask: bool = True
    canary: float | None = Field(None, ge=0, le=1)
    """The share of requests without a version that this one gets, while it is on trial."""

    def options(self, pointer: str) -> FieldOptions:
        """For one place in the data. Those of a list or object hold for all inside it."""
        patterns = sorted(self.fields, key=lambda p: (p.count("/"), -p.count("*")))
        given = (self.fields[p] for p in patterns if json_pointer.is_within(pointer, p))
        return FieldOptions(**{k: getattr(o, k) for o in given for k in o.model_fields_set})

    def run_schema(self, on_absent: OnAbsent) -> Any:
        """The schema that every record's data satisfies."""
        given = {at: options.on_absent for at, options in self.fields.items() if options.on_absent}
        forced = {mode == "force" for mode in (on_absent, *given.values())}
        if len(forced) == 1:
            return self.json_schema if on_absent == "force" else self.nullable_schema()
        forcing = Forcing(lambda at: self.mode(at, on_absent) == "force", list(given))
        return make_nullable(self.json_schema, forcing)

    def nullable_schema(self) -> Any:
        return make_nullable(self.json_schema)

    def scoring(self, settings: Settings) -> Calibration:
        if settings.risk_threshold is None:
            return self.calibration
        return self.calibration.model_copy(update={"threshold": settings.risk_threshold})

    def mode(self, pointer: str, on_absent: OnAbsent) -> OnAbsent:
        return self.options(pointer).on_absent or on_absent


def load_contract(path: Path) -> Contract:
    values = datafile.read(path, "contract", ContractError)
    if not isinstance(values, dict):
        raise ContractError(f"the contract {path} must be a mapping with a `schema`")
    if "schema" not in values and values.keys() & {"type", "properties", "$schema"}:
        raise ContractError(f"{path} looks like a JSON Schema: pass it with --schema")
    if isinstance(named := values.get("schema"), str):
        values["schema"] = _named_schema(named, path.parent)
    if isinstance(named := values.get("calibration"), str):
        values["calibration"] = datafile.read(path.parent / named, "calibration", ContractError)
    return checked({"name": path.stem, **values}, f"the contract {path}")


def contract_from_schema(path: Path) -> Contract:
    schema = datafile.read(path, "schema", ContractError)
    if looks_like_a_contract(schema):
        raise ContractError(f"{path} looks like a contract: pass it with --contract")
    return checked({"name": path.name.split(".")[0] or "schema", "schema": schema}, str(path))


def looks_like_a_contract(values: Any) -> bool:
    return isinstance(values, dict) and "schema" in values and "properties" not in values


def _named_schema(name: str, folder: Path) -> Any:
    module, _, attribute = name.partition(":")
    if not attribute.isidentifier():
        return datafile.read(folder / name, "schema", ContractError)
    places = [str(folder.resolve()), str(Path.cwd())]
    sys.path[:0] = places
    try:
        return getattr(importlib.import_module(module), attribute).model_json_schema()
    except Exception as cause:
        raise ContractError(f"can't load the pydantic class {name}: {one_line(cause)}") from None
    finally:
        for place in places:
            sys.path.remove(place)


def checked(values: dict[str, Any], origin: str) -> Contract:
    try:
        contract = Contract.model_validate(values)
        document = SchemaDocument(contract.json_schema)
        lower(document)
        nullable = Validator(SchemaDocument(contract.nullable_schema()))
        RuleSet(contract.rules, contract.json_schema)
        _check_pointers(contract, document)
        if contract.fields:
            contract.run_schema(contract.on_absent or "allow")
        if contract.locale:
            of_locale(contract.locale)
    except (ValidationError, ConstraintError, ContractError) as cause:
        raise ContractError(f"{origin}: {one_line(cause)}") from None
    if not document.root.keys() & _DESCRIBES_VALUES:
        raise ContractError(f"{origin}: the schema has no `type` or `properties`, so no fields")
    for number, example in enumerate(contract.examples, 1):
        if errors := nullable.errors(example.data):
            raise ContractError(f"{origin}: example {number} breaks the schema at {errors[0]}")
    return contract


def _check_pointers(contract: Contract, document: SchemaDocument) -> None:
    for pointer, options in contract.fields.items():
        if not pointer.startswith("/"):
            raise ContractError(f"`fields` takes JSON Pointers, such as /{pointer}")
        check_pointer(document, pointer, sorted(options.model_fields_set & _MASKING))
        types = SchemaNode.root(document).at(pointer).types()
        if (options.verbatim or options.require_evidence) and types <= {"boolean", "null"}:
            raise ContractError(f"{pointer} is a boolean, which can't be found in a text")
