"""The final validation: an answer against the schema as its author wrote it."""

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

MAX_SECONDS = 5.0

_MAX_ERRORS = 5
_STOCK = jsonschema.Draft7Validator.VALIDATORS | jsonschema.Draft202012Validator.VALIDATORS
# jsonschema knows these better than a pattern does. For the rest it is lax, or needs slow imports.
_STOCK_FORMATS = ("date", "date-time", "time", "duration", "ipv4", "ipv6", "json-pointer")

_deadline: contextvars.ContextVar[float] = contextvars.ContextVar("deadline")

_Faults = Iterator[ValidationError]


class Validator:
    """Takes the keywords of every draft, since a keyword from another one is meant all the same."""

    def __init__(self, document: SchemaDocument) -> None:
        self._document = document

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
        """A pointer for each fault."""
        _deadline.set(time.monotonic() + MAX_SECONDS)
        try:
            faults = list(self._validator.iter_errors(value))
        except (TimeoutError, RecursionError):
            return [""]
        return [json_pointer.join(best_match([fault]).absolute_path) for fault in faults]

    @functools.cached_property
    def _validator(self) -> Any:
        """On a copy whose references are absolute, so that no `$id` or dialect is needed."""
        twins: dict[int, Any] = {}
        root = copy.deepcopy(self._document.root, twins)
        targets: dict[str, Any] = {}
        for node in self._document.nodes:
            twin = twins[id(node)]
            if "$ref" in node and self._document.ignores_ref_siblings:
                twin.clear()
            for keyword in ("$schema", "$id", *REFERENCES):
                twin.pop(keyword, None)
            if isinstance(twin.get("items"), list):
                twin["prefixItems"] = twin.pop("items")
                if "additionalItems" in twin:
                    twin["items"] = twin.pop("additionalItems")
            for target in self._document.targets(node):
                # Errors quote it, so it shows where the target stands.
                place = self._document.pointer(target) if isinstance(target, dict) else target
                name = f"schema:{quote(str(place))}"
                targets[name] = twins.get(id(target), target)
                if "$ref" in twin:
                    twin["allOf"] = [*twin.get("allOf", ()), {"$ref": twin["$ref"]}]
                twin["$ref"] = name
        registry = Registry().with_resources((n, Resource.opaque(t)) for n, t in targets.items())
        return _dialect(self._document.draft == "draft-04")(root, registry=registry)


def has_format(name: str, value: str) -> bool:
    if name == "regex":
        try:
            return bool(parse(value))
        except ConstraintError:
            return False
    if name in _STOCK_FORMATS:
        stock = jsonschema.Draft202012Validator.FORMAT_CHECKER
        return not value.endswith("\n") and bool(stock.conforms(value, name))
    known = format_pattern(name)
    return known is None or known.matches(value)


def is_multiple(value: float, step: float) -> bool:
    # In binary floating point, 19.99 is no multiple of 0.01.
    return not Fraction(str(value)) % Fraction(str(step))


def _describe(fault: ValidationError) -> str:
    message = fault.message
    if len(message) > 200:
        message = f"{message[:80]} ... {message[-110:]}"
    return f"{json_pointer.join(fault.absolute_path) or '/'}: {message} ({fault.validator})"


@functools.cache
def _dialect(is_draft_4: bool) -> Any:
    own: dict[str, Callable[..., Any]] = {
        "$ref": _in_time(_STOCK["$ref"]),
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
        "exclusiveMinimum": _unless_switch("exclusiveMinimum"),
        "exclusiveMaximum": _unless_switch("exclusiveMaximum"),
    }
    base = jsonschema.Draft4Validator if is_draft_4 else jsonschema.Draft202012Validator
    keywords = {name: check for name, check in _STOCK.items() if name != "additionalItems"}
    create: Any = jsonschema.validators.create
    return create({}, keywords | own, type_checker=base.TYPE_CHECKER)


def _seconds_left() -> float:
    if (left := _deadline.get() - time.monotonic()) <= 0:
        raise TimeoutError(f"it takes over {MAX_SECONDS:g} seconds")
    return left


def _in_time(check: Callable[..., Any]) -> Callable[..., Any]:
    """References can make a small schema take exponential time."""
    return lambda *arguments: _seconds_left() and check(*arguments)


def _bound(plain: str, strict: str) -> Callable[..., Any]:
    return lambda validator, limit, value, schema: _STOCK[
        strict if schema.get(strict) is True else plain
    ](validator, limit, value, schema)


def _unless_switch(strict: str) -> Callable[..., Any]:
    return lambda validator, limit, *rest: (
        () if isinstance(limit, bool) else _STOCK[strict](validator, limit, *rest)
    )


def _type(validator: Any, names: Any, value: Any, schema: Any) -> _Faults:
    if not (value is None and schema.get("nullable")):
        yield from _STOCK["type"](validator, names, value, schema)


def _format(_: Any, name: str, value: Any, __: Any) -> _Faults:
    if isinstance(value, str) and _seconds_left() and not has_format(name, value):
        yield ValidationError(f"{value!r} is not a {name!r}")


def _pattern(_: Any, source: str, value: Any, __: Any) -> _Faults:
    if isinstance(value, str) and not pattern(source).matches(value, _seconds_left()):
        yield ValidationError(f"{value!r} does not match {source!r}")


def _multiple_of(validator: Any, step: float, value: Any, _: Any) -> _Faults:
    if validator.is_type(value, "number") and not is_multiple(value, step):
        yield ValidationError(f"{value!r} is not a multiple of {step}")


def _items(validator: Any, _: Any, value: Any, schema: Any) -> _Faults:
    prefix, rest = items_of(schema)
    for index, item in enumerate(value if isinstance(value, list) else ()):
        if index >= len(prefix):
            yield from _member_faults(validator, item, rest, index)


def _unique_items(_: Any, unique: bool, value: Any, __: Any) -> _Faults:
    if unique and isinstance(value, list) and len(set(map(identity, value))) < len(value):
        yield ValidationError(f"{value!r} has an item twice")


def _pattern_properties(validator: Any, patterns: Any, value: Any, _: Any) -> _Faults:
    for key, item in value.items() if isinstance(value, dict) else ():
        for source, schema in patterns.items():
            if pattern(source).matches(key, _seconds_left()):
                yield from _member_faults(validator, item, schema, key)


def _additional_properties(validator: Any, rest: Any, value: Any, schema: Any) -> _Faults:
    for key, item in value.items() if isinstance(value, dict) else ():
        if _seconds_left() and not declared_for(schema, key):
            yield from _member_faults(validator, item, rest, key)


def _unevaluated_properties(validator: Any, rest: Any, value: Any, schema: Any) -> _Faults:
    """jsonschema's own would run the user's patterns through `re`, with no time limit."""
    if isinstance(value, dict):
        beside = {k: v for k, v in schema.items() if k != "unevaluatedProperties"}
        for key in value.keys() - _evaluated_keys(validator, value, beside):
            yield from _member_faults(validator, value[key], rest, key)


def _evaluated_keys(validator: Any, value: dict[str, Any], schema: Any) -> set[str]:
    def holds(subschema: Any) -> bool:
        return bool(_seconds_left() and validator.evolve(schema=subschema).is_valid(value))

    if isinstance(schema, bool):
        return set()
    if "additionalProperties" in schema or "unevaluatedProperties" in schema:
        return set(value)
    applied = [s for keyword in ("allOf", "anyOf", "oneOf") for s in schema.get(keyword, ())]
    for keyword in DEPENDENCIES:
        demands = schema.get(keyword, {}).items()
        applied += [s for key, s in demands if key in value and not isinstance(s, list)]
    if "$ref" in schema:
        applied.append(validator._registry.contents(schema["$ref"]))
    if "if" in schema:
        applied += [schema["if"], schema.get("then" if holds(schema["if"]) else "else", True)]
    keys = {key for key in value if declared_for(schema, key)}
    return keys.union(*(_evaluated_keys(validator, value, s) for s in applied if holds(s)))


def _member_faults(validator: Any, item: Any, schema: Any, step: str | int) -> _Faults:
    if schema is False:
        kind = "key" if isinstance(step, str) else "item at"
        yield ValidationError(f"the {kind} {step!r} is not allowed")
    else:
        yield from validator.descend(item, schema, path=step)
