"""A contract: the schema to extract, with instructions, examples, rules and field options."""

import importlib
import sys
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, ValidationError

from goodform import datafile
from goodform.contracts.calibration import Calibration
from goodform.contracts.forced_fields import Forcing
from goodform.contracts.learnt import Learnt
from goodform.contracts.locales import of_locale
from goodform.contracts.nullable import make_nullable
from goodform.contracts.options import Example, FieldOptions, RetryOptions, Rule
from goodform.contracts.rules.rule_set import RuleSet
from goodform.contracts.schema_paths import check_pointer
from goodform.errors import ConstraintError, ContractError, StorageError, one_line
from goodform.grammar.lowering.json_schema import lower
from goodform.schema import json_pointer
from goodform.schema.document import SchemaDocument
from goodform.schema.validation import Validator
from goodform.schema.walker import SchemaNode
from goodform.settings import OnAbsent, Prompting, Settings
from goodform.storage import storage_path

_DESCRIBES_VALUES = {"type", "properties", "items", "enum", "$ref", "allOf", "anyOf", "oneOf"}
_MASK_OPTIONS = {"verbatim", "on_absent"}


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
    learnt: Learnt | None = Field(None, exclude_if=lambda learnt: learnt is None)

    @property
    def with_adapter(self) -> Learnt | None:
        """Its `learnt` section, if that has an adapter."""
        return self.learnt if self.learnt and self.learnt.adapter else None

    def prompting(self, setting: Prompting) -> Prompting:
        """Under `auto`, a learnt contract is read in the way that it was learnt."""
        return self.learnt.prompting if self.learnt and setting == "auto" else setting

    def options(self, pointer: str) -> FieldOptions:
        """The options for one field. Those of a list or object hold for all inside it."""
        given: dict[str, Any] = {}
        # A deeper pattern overrides one above it, and an index overrides `*`.
        for pattern in sorted(self.fields, key=lambda key: (key.count("/"), -key.count("*"))):
            if json_pointer.is_within(pointer, pattern):
                options = self.fields[pattern]
                given |= {name: getattr(options, name) for name in options.model_fields_set}
        return FieldOptions(**given)

    def run_schema(self, on_absent: OnAbsent) -> Any:
        """The schema that every record's data satisfies."""
        overrides = {
            pattern: options.on_absent
            for pattern, options in self.fields.items()
            if options.on_absent
        }
        modes = {on_absent, *overrides.values()}
        if modes == {"force"}:
            return self.json_schema
        if "force" not in modes:
            return self.nullable_schema()
        forcing = Forcing(lambda pointer: self.mode(pointer, on_absent) == "force", list(overrides))
        return make_nullable(self.json_schema, forcing)

    def nullable_schema(self) -> Any:
        return make_nullable(self.json_schema)

    def scoring(self, settings: Settings) -> Calibration:
        """The contract's calibration, with the threshold of the settings if they give one."""
        if settings.risk_threshold is None:
            return self.calibration
        return self.calibration.model_copy(update={"threshold": settings.risk_threshold})

    def mode(self, pointer: str, on_absent: OnAbsent) -> OnAbsent:
        """What happens where one field is absent, given what holds for the whole run."""
        return self.options(pointer).on_absent or on_absent


def load_contract(path: Path | str) -> Contract:
    """`path` may be an s3:// URL."""
    values = _read(path, "contract")
    if not isinstance(values, dict):
        raise ContractError(f"the contract {path} must be a mapping with a `schema`")
    if "schema" not in values and values.keys() & {"type", "properties", "$schema"}:
        raise ContractError(f"{path} looks like a JSON Schema: pass it with --schema")
    if isinstance(named := values.get("schema"), str):
        may_import = "learnt" not in values and not _is_in_s3(path)
        values["schema"] = _named_schema(named, path, may_import=may_import)
    if isinstance(named := values.get("calibration"), str):
        values["calibration"] = _read(_beside(path, named), "calibration")
    contract = validated_contract({"name": Path(path).stem, **values}, f"the contract {path}")
    if not contract.learnt:
        return contract
    folder = str(path).rpartition("/")[0] if _is_in_s3(path) else str(Path(path).parent.resolve())
    return contract.model_copy(update={"learnt": contract.learnt.located_in(folder)})


def contract_from_schema(path: Path | str) -> Contract:
    """`path` is a file, or a pydantic class as `module:Class`."""
    if names_a_class(path):
        schema = _schema_of_class(str(path), [Path.cwd()])
        name = str(path).partition(":")[2]
        return validated_contract({"name": name, "schema": schema}, str(path))
    schema = _read(path, "schema")
    if looks_like_a_contract(schema):
        raise ContractError(f"{path} looks like a contract: pass it with --contract")
    return validated_contract(
        {"name": Path(path).name.split(".")[0] or "schema", "schema": schema}, str(path)
    )


def names_a_class(argument: Path | str) -> bool:
    """Whether it reads as `module:Class`, and no file has that name."""
    module, _, attribute = str(argument).partition(":")
    names = [*module.split("."), attribute]
    return all(name.isidentifier() for name in names) and not Path(argument).exists()


def looks_like_a_contract(values: Any) -> bool:
    return isinstance(values, dict) and "schema" in values and "properties" not in values


def _is_in_s3(path: Path | str) -> bool:
    return str(path).startswith("s3://")


def _beside(path: Path | str, name: str) -> Path | str:
    if _is_in_s3(path):
        return f"{str(path).rpartition('/')[0]}/{name}"
    return Path(path).parent / name


def _read(path: Path | str, what: str) -> Any:
    if not _is_in_s3(path):
        return datafile.read(Path(path), what, ContractError)
    try:
        found = storage_path(str(path)).read()
    except StorageError as cause:
        raise ContractError(f"can't read the {what}: {cause}") from None
    if found is None:
        raise ContractError(f"can't read the {what} {path}: there is no such file")
    return datafile.parse(found[0], str(path), what, ContractError)


def _named_schema(name: str, contract: Path | str, *, may_import: bool) -> Any:
    """`name` is a file, or a pydantic class as `module:Class`."""
    if not name.partition(":")[2].isidentifier():
        return _read(_beside(contract, name), "schema")
    if not may_import:
        raise ContractError(
            f"{contract} names the class {name}, but a learnt contract, or one in S3, runs no "
            "code; write the schema out"
        )
    return _schema_of_class(name, [Path(contract).parent.resolve(), Path.cwd()])


def _schema_of_class(name: str, folders: list[Path]) -> Any:
    """Its module is looked for first in these folders."""
    module, _, attribute = name.partition(":")
    import_paths = [str(folder) for folder in folders]
    sys.path[:0] = import_paths
    try:
        return getattr(importlib.import_module(module), attribute).model_json_schema()
    except Exception as cause:
        raise ContractError(f"can't load the pydantic class {name}: {one_line(cause)}") from None
    finally:
        for import_path in import_paths:
            sys.path.remove(import_path)


def validated_contract(values: dict[str, Any], origin: str) -> Contract:
    """Builds a contract, or raises a ContractError that starts with `origin`."""
    # Some results are dropped: building them is the check.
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
        check_pointer(document, pointer, sorted(options.model_fields_set & _MASK_OPTIONS))
        types = SchemaNode.root(document).at(pointer).types()
        if (options.verbatim or options.require_evidence) and types <= {"boolean", "null"}:
            raise ContractError(f"{pointer} is a boolean, which can't be found in a text")
