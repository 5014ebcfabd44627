"""Puts a schema's objection in words for a reviewer, who knows neither JSON Schema nor regexes."""

from collections.abc import Iterator
from typing import Any

from jsonschema.exceptions import ValidationError

from goodform import jsontext
from goodform.regular.pattern import pattern
from goodform.regular.search import Reader
from goodform.schema import json_pointer
from goodform.wording import counted, in_words, listed

A_DATE = "a date such as 2026-01-12"
A_NUMBER = "a number such as 1234.50"

_MOST_CHOICES = 8
_LONGEST_EXAMPLE = 40
_TYPES = {
    "string": "text",
    "number": A_NUMBER,
    "integer": "a whole number",
    "boolean": "yes or no",
    "array": "a list",
    "object": "a group of fields",
}
_FORMATS = {
    "date": A_DATE,
    "date-time": "a date and time such as 2026-01-12T14:30:00Z",
    "time": "a time such as 14:30:00Z",
    "duration": "a duration such as P30D, for 30 days",
    "email": "an email address such as name@example.com",
    "uri": "a web address such as https://example.com",
    "hostname": "a host name such as example.com",
}
_BOUNDS = {
    "minimum": "it can't be less than the minimum, {}",
    "maximum": "it can't be more than the maximum, {}",
    "exclusiveMinimum": "it must be more than {}",
    "exclusiveMaximum": "it must be less than {}",
    "multipleOf": "it must be in steps of {}",
}
_COUNTS = {
    "minLength": ("enter at least {}", "character"),
    "maxLength": ("enter at most {}", "character"),
    "minItems": ("the list needs at least {}", "item"),
    "maxItems": ("the list can have at most {}", "item"),
}


def field_name(data: Any, pointer: str) -> list[str]:
    """Its steps, with items counted from 1. Digits are an index, unless they are a key."""
    name = []
    for step in json_pointer.steps(pointer):
        is_index = json_pointer.is_index(step) and not isinstance(data, dict)
        name.append(str(int(step) + 1) if is_index else step)
        data = json_pointer.find(data, json_pointer.join([step]))
    return name


def one_of(choices: list[Any]) -> str:
    named = [choice if isinstance(choice, str) else jsontext.dumps(choice) for choice in choices]
    if len(named) > _MOST_CHOICES:
        return f"one of the choices, such as {named[0]}"
    return listed(named, "or")


def objection(fault: ValidationError) -> str:
    """A fault inside the value that was validated is named."""
    fault = max(_causes(fault), key=_specificity)
    steps = [
        f"item {step + 1}" if isinstance(step, int) else in_words(step)
        for step in fault.absolute_path
    ]
    return f"{', '.join(steps)}: {_words(fault)}" if steps else _words(fault)


def _causes(fault: ValidationError) -> Iterator[ValidationError]:
    """Of a union, the fault of each option."""
    if not fault.context:
        yield fault
    for cause in fault.context:
        yield from _causes(cause)


def _specificity(fault: ValidationError) -> tuple[int, bool, bool]:
    """The option that the value came closest to is the one that was meant."""
    return len(fault.absolute_path), fault.validator != "type", fault.validator_value != "null"


def _words(fault: ValidationError) -> str:
    keyword, demand = str(fault.validator), fault.validator_value
    if fault.instance is None:
        return "it needs a value, and can't be absent"
    if keyword in _BOUNDS:
        return _BOUNDS[keyword].format(demand)
    if keyword in _COUNTS:
        words, noun = _COUNTS[keyword]
        return words.format(counted(int(str(demand)), noun))
    return _other_words(keyword, demand, fault.instance, fault.schema)


def _other_words(keyword: str, demand: Any, value: Any, schema: Any) -> str:
    match keyword:
        case "format" if demand in _FORMATS:
            return f"enter {_FORMATS[demand]}"
        case "type" if schema.get("format") in _FORMATS:
            return f"enter {_FORMATS[schema['format']]}"
        case "type":
            names = [demand] if isinstance(demand, str) else demand
            if wanted := [_TYPES[name] for name in names if name in _TYPES]:
                return f"enter {listed(wanted, 'or')}"
        case "enum" | "const":
            choices = demand if keyword == "enum" else [demand]
            return f"enter {one_of([choice for choice in choices if choice is not None])}"
        case "pattern" | "format":
            example = _example(schema)
            return f"enter a value in the form of {example}" if example else "it has the wrong form"
        case "required":
            missing = [in_words(name) for name in demand if name not in value]
            return f"it needs a value for {listed(missing)}"
        case "uniqueItems":
            return "the list has the same item twice"
        case "additionalProperties" | "unevaluatedProperties":
            return "it holds a field that this kind of document does not have"
    return "this kind of document can't have that value here"


def _example(schema: Any) -> str | None:
    """One that the schema gives, or else the shortest text that its pattern matches."""
    examples = [example for example in schema.get("examples", ()) if isinstance(example, str)]
    if examples:
        return examples[0]
    if "pattern" not in schema:
        return None
    wanted = pattern(schema["pattern"])
    text = Reader().shortest(wanted.language)
    if not isinstance(text, str) or len(text) > _LONGEST_EXAMPLE or not text.isprintable():
        return None
    return text if text.strip() and wanted.matches(text) else None
