"""The final validation: an answer against the schema as its author wrote it.

It is jsonschema's validation with some keywords replaced, so that the drafts can be mixed, patterns
have ECMA-262's meaning, decimal multiples are exact, and a validation that is too slow gives up.
"""

import contextvars
import copy
import functools
import itertools
import time
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import Any
from urllib.parse import quote

import jsonschema
from jsonschema.exceptions import ValidationError, best_match
from referencing import Registry, Resource

from goodform import jsontext
from goodform.errors import ConstraintError, one_line, unreadable
from goodform.jsontext import identity
from goodform.regular.pattern import pattern
from goodform.regular.syntax import parse
from goodform.schema import json_pointer
from goodform.schema.conjunction import declared_for, items_of
from goodform.schema.document import SchemaDocument
from goodform.schema.formats import format_pattern
from goodform.schema.keywords import DEPENDENCIES, REFERENCES
from goodform.schema.walker import SchemaNode

MAX_SECONDS = 5.0

_MAX_ERRORS = 5
_STOCK = jsonschema.Draft7Validator.VALIDATORS | jsonschema.Draft202012Validator.VALIDATORS
# jsonschema knows these better than a pattern does. For the rest it is lax, or needs slow imports.
_STOCK_FORMATS = ("date", "date-time", "time", "duration", "ipv4", "ipv6", "json-pointer")

_deadline: contextvars.ContextVar[float] = contextvars.ContextVar("deadline")

_Faults = Iterator[ValidationError]
_KeywordCheck = Callable[[Any, Any, Any, Any], _Faults]
"""Takes the validator, the keyword's value, the value to check and the keyword's schema."""


class Validator:
    """Checks values against a schema. The keywords of every draft apply, whichever it names."""

    def __init__(self, document: SchemaDocument) -> None:
        self._document = document
        self._copies: dict[int, Any] = {}

    def text_errors(self, text: str) -> list[str]:
        try:
            value = jsontext.loads(text)
        except ValueError as cause:
            return [unreadable(cause)]
        return self.errors(value)

    def errors(self, value: Any) -> list[str]:
        try:
            validator = self._validator
            _deadline.set(time.monotonic() + MAX_SECONDS)
            faults = itertools.islice(validator.iter_errors(value), _MAX_ERRORS)
            return [_describe(best_match([fault])) for fault in faults]
        except Exception as cause:
            # What could not be checked is not known to be valid.
            return [f"validation could not finish: {one_line(cause)}"]

    def faulty_places(self, value: Any) -> list[str]:
        """For each error, the pointer to the value that has it."""
        _deadline.set(time.monotonic() + MAX_SECONDS)
        try:
            faults = list(self._validator.iter_errors(value))
        except (TimeoutError, RecursionError):
            return [""]
        return [json_pointer.join(best_match([fault]).absolute_path) for fault in faults]

    def first_fault(self, value: Any) -> ValidationError | None:
        _deadline.set(time.monotonic() + MAX_SECONDS)
        try:
            return next(self._validator.iter_errors(value), None)
        except (TimeoutError, RecursionError):
            return ValidationError("validation could not finish")

    def fault_at(self, node: SchemaNode, value: Any) -> ValidationError | None:
        """Checks one value of an answer by itself, against a node of this validator's schema.

        What depends on the rest of the answer, such as `uniqueItems`, is not checked.
        """
        validator = self._validator
        _deadline.set(time.monotonic() + MAX_SECONDS)
        faults = []
        try:
            for branch in node.branches:
                parts = [
                    self._copies[id(part)] for part in branch.parts if id(part) in self._copies
                ]
                fault = next(validator.evolve(schema={"allOf": parts}).iter_errors(value), None)
                if fault is None:
                    return None
                faults.append(fault)
        except (TimeoutError, RecursionError):
            return ValidationError("validation could not finish")
        return ValidationError("no branch allows it", context=faults)

    @functools.cached_property
    def _validator(self) -> Any:
        """It works on a copy whose references are absolute, so that it needs no `$id` or draft."""
        document = self._document
        copies: dict[int, Any] = {}
        root = copy.deepcopy(document.root, copies)
        resources: dict[str, Resource[Any]] = {}
        for node in document.nodes:
            node_copy = copies[id(node)]
            if "$ref" in node and document.ignores_ref_siblings:
                node_copy.clear()
            for keyword in ("$schema", "$id", *REFERENCES):
                node_copy.pop(keyword, None)
            _use_prefix_items(node_copy)
            for target in document.targets(node):
                # Errors quote the address, so it shows where the target stands.
                location = document.pointer(target) if isinstance(target, dict) else str(target)
                address = f"schema:{quote(location)}"
                resources[address] = Resource.opaque(copies.get(id(target), target))
                _add_reference(node_copy, address)
        registry = Registry().with_resources(resources.items())
        # Two threads may both get here, and either one's copies suit the other's registry.
        self._copies = copies
        return _dialect(document.draft == "draft-04")(root, registry=registry)


def has_format(name: str, value: str) -> bool:
    if name == "regex":
        try:
            parse(value)
        except ConstraintError:
            return False
        return True
    if name in _STOCK_FORMATS:
        stock = jsonschema.Draft202012Validator.FORMAT_CHECKER
        return not value.endswith("\n") and bool(stock.conforms(value, name))
    known = format_pattern(name)
    return known is None or known.matches(value)


def is_multiple(value: float, step: float) -> bool:
    # In binary floating point, 19.99 is no multiple of 0.01.
    return Fraction(str(value)) % Fraction(str(step)) == 0


def _use_prefix_items(schema: dict[str, Any]) -> None:
    """Rewrite a tuple of the older drafts in the keywords of 2020-12."""
    if isinstance(schema.get("items"), list):
        schema["prefixItems"] = schema.pop("items")
        if "additionalItems" in schema:
            schema["items"] = schema.pop("additionalItems")


def _add_reference(schema: dict[str, Any], address: str) -> None:
    if "$ref" in schema:
        schema["allOf"] = [*schema.get("allOf", ()), {"$ref": schema["$ref"]}]
    schema["$ref"] = address


def _describe(fault: ValidationError) -> str:
    message = fault.message
    if len(message) > 200:
        message = f"{message[:80]} ... {message[-110:]}"
    return f"{json_pointer.join(fault.absolute_path) or '/'}: {message} ({fault.validator})"


@functools.cache
def _dialect(is_draft_4: bool) -> Any:
    """The validator class. In draft 4 alone, 1.0 is not an integer."""
    replacements: dict[str, _KeywordCheck] = {
        "$ref": _reference,
        "type": _type,
        "format": _format,
        "pattern": _pattern,
        "multipleOf": _multiple_of,
        "items": _items,
        "uniqueItems": _unique_items,
        "patternProperties": _pattern_properties,
        "additionalProperties": _additional_properties,
        "unevaluatedProperties": _unevaluated_properties,
        "minimum": _bound("minimum", "exclusiveMinimum"),
        "maximum": _bound("maximum", "exclusiveMaximum"),
        "exclusiveMinimum": _exclusive_bound("exclusiveMinimum"),
        "exclusiveMaximum": _exclusive_bound("exclusiveMaximum"),
    }
    base = jsonschema.Draft4Validator if is_draft_4 else jsonschema.Draft202012Validator
    keywords = {name: check for name, check in _STOCK.items() if name != "additionalItems"}
    create: Any = jsonschema.validators.create
    return create({}, keywords | replacements, type_checker=base.TYPE_CHECKER)


def _seconds_left() -> float:
    """Raises TimeoutError once there are none."""
    left = _deadline.get() - time.monotonic()
    if left <= 0:
        raise TimeoutError(f"it takes over {MAX_SECONDS:g} seconds")
    return left


def _check_deadline() -> None:
    _seconds_left()


def _reference(validator: Any, address: str, value: Any, schema: Any) -> _Faults:
    # References can make a small schema take exponential time.
    _check_deadline()
    faults: _Faults = _STOCK["$ref"](validator, address, value, schema)
    return faults


def _bound(inclusive: str, exclusive: str) -> _KeywordCheck:
    """In draft 4, `"exclusiveMinimum": true` makes the `minimum` beside it exclusive."""

    def check(validator: Any, limit: float, value: Any, schema: Any) -> _Faults:
        keyword = exclusive if schema.get(exclusive) is True else inclusive
        yield from _STOCK[keyword](validator, limit, value, schema)

    return check


def _exclusive_bound(keyword: str) -> _KeywordCheck:
    """As a boolean, the keyword is draft 4's switch, which `_bound` has dealt with."""

    def check(validator: Any, limit: float, value: Any, schema: Any) -> _Faults:
        if not isinstance(limit, bool):
            yield from _STOCK[keyword](validator, limit, value, schema)

    return check


def _type(validator: Any, names: Any, value: Any, schema: Any) -> _Faults:
    if not (value is None and schema.get("nullable")):
        yield from _STOCK["type"](validator, names, value, schema)


def _format(_: Any, name: str, value: Any, __: Any) -> _Faults:
    if not isinstance(value, str):
        return
    _check_deadline()
    if not has_format(name, value):
        yield ValidationError(f"{value!r} is not a {name!r}")


def _pattern(_: Any, source: str, value: Any, __: Any) -> _Faults:
    if isinstance(value, str) and not pattern(source).matches(value, _seconds_left()):
        yield ValidationError(f"{value!r} does not match {source!r}")


def _multiple_of(validator: Any, step: float, value: Any, _: Any) -> _Faults:
    if validator.is_type(value, "number") and not is_multiple(value, step):
        yield ValidationError(f"{value!r} is not a multiple of {step}")


def _items(validator: Any, _: Any, value: Any, schema: Any) -> _Faults:
    if not isinstance(value, list):
        return
    prefix, rest = items_of(schema)
    for index in range(len(prefix), len(value)):
        yield from _member_faults(validator, value[index], rest, index)


def _unique_items(_: Any, unique: bool, value: Any, __: Any) -> _Faults:
    if unique and isinstance(value, list) and len(set(map(identity, value))) < len(value):
        yield ValidationError(f"{value!r} has an item twice")


def _pattern_properties(validator: Any, patterns: Any, value: Any, _: Any) -> _Faults:
    if not isinstance(value, dict):
        return
    for key, item in value.items():
        for source, schema in patterns.items():
            if pattern(source).matches(key, _seconds_left()):
                yield from _member_faults(validator, item, schema, key)


def _additional_properties(validator: Any, rest: Any, value: Any, schema: Any) -> _Faults:
    if not isinstance(value, dict):
        return
    for key, item in value.items():
        _check_deadline()
        if not declared_for(schema, key):
            yield from _member_faults(validator, item, rest, key)


def _unevaluated_properties(validator: Any, rest: Any, value: Any, schema: Any) -> _Faults:
    """jsonschema's check would run the user's patterns through `re`, with no time limit."""
    if isinstance(value, dict):
        beside = {k: v for k, v in schema.items() if k != "unevaluatedProperties"}
        for key in value.keys() - _evaluated_keys(validator, value, beside):
            yield from _member_faults(validator, value[key], rest, key)


def _evaluated_keys(validator: Any, value: dict[str, Any], schema: Any) -> set[str]:
    """The keys that this schema, or a subschema that the whole object satisfies, applies to."""

    def holds(subschema: Any) -> bool:
        _check_deadline()
        return bool(validator.evolve(schema=subschema).is_valid(value))

    if isinstance(schema, bool):
        return set()
    if "additionalProperties" in schema or "unevaluatedProperties" in schema:
        return set(value)
    applied = [*schema.get("allOf", ()), *schema.get("anyOf", ()), *schema.get("oneOf", ())]
    for keyword in DEPENDENCIES:
        for key, demand in schema.get(keyword, {}).items():
            if key in value and not isinstance(demand, list):
                applied.append(demand)
    if "$ref" in schema:
        applied.append(validator._registry.contents(schema["$ref"]))
    if "if" in schema:
        outcome = "then" if holds(schema["if"]) else "else"
        applied += [schema["if"], schema.get(outcome, True)]
    keys = {key for key in value if declared_for(schema, key)}
    for subschema in applied:
        if holds(subschema):
            keys |= _evaluated_keys(validator, value, subschema)
    return keys


def _member_faults(validator: Any, item: Any, schema: Any, step: str | int) -> _Faults:
    if schema is False:
        kind = "key" if isinstance(step, str) else "item at"
        yield ValidationError(f"the {kind} {step!r} is not allowed")
    else:
        yield from validator.descend(item, schema, path=step)
