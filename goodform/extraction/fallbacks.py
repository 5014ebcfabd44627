"""What is left when retries fail: a looser schema, and salvaging an invalid answer for review."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from goodform import jsontext
from goodform.extraction.answer_checker import AnswerChecker
from goodform.extraction.parsing import Parsed
from goodform.grammar.checking import Checker
from goodform.grammar.constraints import JsonSchema
from goodform.schema import json_pointer
from goodform.schema.document import SchemaDocument
from goodform.schema.json_pointer import MISSING
from goodform.schema.validation import Validator

_LIMITS = (
    *("pattern", "format", "minLength", "maxLength", "multipleOf", "not", "if", "then", "else"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minProperties"),
    *("maxProperties", "minItems", "maxItems", "uniqueItems", "contains", "propertyNames"),
    *("minContains", "maxContains", "dependentRequired", "dependentSchemas", "dependencies"),
)
_MOST_FIXES = 100


def loosened(schema: Any) -> Any:
    """A copy with only the structure, types and choices."""
    document = SchemaDocument(schema)
    for node in document.nodes:
        for keyword in _LIMITS:
            node.pop(keyword, None)
    return document.root


@dataclass(frozen=True)
class Salvaged:
    value: Any
    replaced: frozenset[str]
    """The pointers of the values that are not the model's."""


def salvage(
    parsed: Parsed | None, written: str, checker: AnswerChecker, text: str
) -> Salvaged | None:
    """A valid value that keeps all it can of an invalid answer.

    `parsed` is the last answer that was JSON. Without one, the cut-off text `written` is closed.
    """
    closer = Checker(JsonSchema(checker.schema))
    value: Any = {}
    replaced: set[str] = set()
    if parsed:
        value = parsed.value
    elif ending := closer.close(written):
        value = jsontext.loads(written + ending.text)
        replaced.update(ending.fields)
    for pointer in checker.uncopied(value, text):
        value = json_pointer.put(value, pointer, None)
        replaced.add(pointer)
    fixed = _made_valid(value, checker.validator, _smallest_values(value, closer))
    if not fixed or checker.uncopied(fixed.value, text):
        return None
    # With nothing to point at, the whole answer is in doubt.
    return Salvaged(fixed.value, fixed.replaced.union(replaced) or frozenset([""]))


def _smallest_values(like: Any, closer: Checker) -> dict[str, Any]:
    """By pointer, the values in the shortest valid answer of the same type."""
    opening = "{" if isinstance(like, dict) else "["
    ending = closer.close(opening)
    return dict(json_pointer.walk(jsontext.loads(opening + ending.text))) if ending else {}


def _made_valid(value: Any, validator: Validator, smallest: dict[str, Any]) -> Salvaged | None:
    replaced: frozenset[str] = frozenset()
    for _ in range(_MOST_FIXES):
        faults = validator.faulty_places(value)
        if not faults:
            return Salvaged(value, replaced)
        pointer = faults[0]
        for fix in _fixes(value, pointer, smallest.get(pointer, MISSING)):
            if validator.faulty_places(fix.value).count(pointer) < faults.count(pointer):
                value, replaced = fix.value, replaced | fix.replaced
                break
        else:
            return None
    return None


def _fixes(value: Any, pointer: str, smallest: Any) -> Iterator[Salvaged]:
    """Changes that may cure a fault at this pointer. The smallest comes first."""

    def fix(new: Any, *replaced: str) -> Salvaged:
        return Salvaged(json_pointer.put(value, pointer, new), frozenset(replaced))

    faulty = json_pointer.find(value, pointer)
    if isinstance(faulty, dict):
        required = smallest if isinstance(smallest, dict) else {}
        lacking = {key: item for key, item in required.items() if key not in faulty}
        if lacking:
            yield fix(faulty | lacking, *(json_pointer.join([key], pointer) for key in lacking))
        for key in faulty:
            rest = {name: item for name, item in faulty.items() if name != key}
            yield fix(rest, json_pointer.join([key], pointer))
    if pointer:
        yield fix(None, pointer)
        if smallest is not MISSING:
            yield fix(smallest, pointer)
