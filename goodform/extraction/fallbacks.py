"""The ladder's last means: a looser schema, and a valid value made of an answer that is not."""

from collections.abc import Iterator
from typing import Any

from goodform import jsontext
from goodform.grammar.checking import Checker
from goodform.schema import json_pointer
from goodform.schema.document import SchemaDocument
from goodform.schema.validation import Validator

_LIMITS = (
    *("pattern", "format", "minLength", "maxLength", "multipleOf", "not", "if", "then", "else"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minProperties"),
    *("maxProperties", "minItems", "maxItems", "uniqueItems", "contains", "propertyNames"),
    *("minContains", "maxContains", "dependentRequired", "dependentSchemas", "dependencies"),
)
_MOST_REPAIRS = 100
_MISSING = object()


def loosened(schema: Any) -> Any:
    """Only the structure, types and choices are left."""
    document = SchemaDocument(schema)
    for node in document.nodes:
        for keyword in _LIMITS:
            node.pop(keyword, None)
    return document.root


def salvaged(
    value: Any, validator: Validator, checker: Checker
) -> tuple[Any, frozenset[str]] | None:
    """A valid value that keeps all it can of this one, and the pointers of what was replaced."""
    opening = "{" if isinstance(value, dict) else "["
    ending = checker.close(opening)
    least = dict(json_pointer.walk(jsontext.loads(opening + ending.text))) if ending else {}
    changed: set[str] = set()
    for _ in range(_MOST_REPAIRS):
        if not (faults := validator.faulty_places(value)):
            return value, frozenset(changed)
        repairs = (
            (repaired, places)
            for repaired, places in _repairs(value, faults[0], least)
            if validator.faulty_places(repaired).count(faults[0]) < faults.count(faults[0])
        )
        if not (found := next(repairs, None)):
            return None
        value = found[0]
        changed.update(found[1])
    return None


def _repairs(value: Any, at: str, least: dict[str, Any]) -> Iterator[tuple[Any, list[str]]]:
    """The smallest change comes first."""
    own, usual = dict(json_pointer.walk(value))[at], least.get(at, _MISSING)
    if isinstance(own, dict):
        if lacking := {
            k: v for k, v in (usual if isinstance(usual, dict) else {}).items() if k not in own
        }:
            places = [json_pointer.join([key], at) for key in lacking]
            yield json_pointer.put(value, at, own | lacking), places
        for key in own:
            rest = {name: item for name, item in own.items() if name != key}
            yield json_pointer.put(value, at, rest), [json_pointer.join([key], at)]
    if at:
        yield json_pointer.put(value, at, None), [at]
        if usual is not _MISSING:
            yield json_pointer.put(value, at, usual), [at]
