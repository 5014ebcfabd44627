"""Which keywords hold subschemas, and what each keyword's value must be.

One table serves every draft, since real schemas mix them. Annotations are not checked.
"""

import math
from collections.abc import Callable, Container, Iterator
from typing import Any

from goodform import jsontext

TYPES = ("string", "number", "integer", "boolean", "null", "array", "object")
REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
DEPENDENCIES = ("dependencies", "dependentRequired", "dependentSchemas")
IN_PLACE = ("allOf", "anyOf", "oneOf", "not", "if", "then", "else", *DEPENDENCIES)
"""Their subschemas apply to the same value as the schema that holds them."""

_MAPS = ("properties", "patternProperties", *DEPENDENCIES)
_SINGLE = (
    "not",
    "if",
    "then",
    "else",
    "additionalItems",
    "unevaluatedItems",
    "contains",
    "additionalProperties",
    "unevaluatedProperties",
    "propertyNames",
)
_APPLIED = frozenset((*_MAPS, *IN_PLACE, *_SINGLE, "items", "prefixItems"))
_COUNTS = [f"{end}{of}" for end in ("min", "max") for of in ("Length", "Items", "Properties")]


def subschemas(
    node: dict[str, Any], keywords: Container[str] = _APPLIED
) -> Iterator[dict[str, Any]]:
    """The subschemas directly under these keywords, apart from `true` and `false`.

    By default that is every keyword but the definitions, which apply only through a reference.
    """
    for keyword, value in node.items():
        if keyword in keywords:
            if keyword in _MAPS:
                value = list(value.values())
            children = value if isinstance(value, list) else [value]
            yield from (child for child in children if isinstance(child, dict))


def fault(keyword: str, value: Any) -> str | None:
    """What is wrong with this keyword's value, if anything."""
    if keyword not in _EXPECTED:
        return None
    check, expected = _EXPECTED[keyword]
    return None if check(value) else f"it must be {expected}"


def _is_schema(value: Any) -> bool:
    return isinstance(value, dict | bool)


def _is_number(value: Any) -> bool:
    return type(value) is int or (type(value) is float and math.isfinite(value))


def _is_json(value: Any) -> bool:
    try:
        jsontext.dumps(value)
    except ValueError:
        return False
    return True


def _is_count(value: Any) -> bool:
    return _is_number(value) and value >= 0 and value == int(value)


def _is_a(*kinds: type) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, kinds)


def _list_of(check: Callable[[Any], bool], fewest: int = 0) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, list) and len(value) >= fewest and all(map(check, value))


def _map_of(check: Callable[[Any], bool]) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, dict) and all(map(check, value.values()))


def _is_type_name(value: Any) -> bool:
    return value in TYPES


def _either(one: Callable[[Any], bool], other: Callable[[Any], bool]) -> Callable[[Any], bool]:
    return lambda value: one(value) or other(value)


_are_names = _list_of(_is_a(str))
_are_schemas = _list_of(_is_schema)
# For each keyword, a check of its value and the words for what the check expects.
_EXPECTED: dict[str, tuple[Callable[[Any], bool], str]] = {
    keyword: (check, expected)
    for keywords, check, expected in (
        (_SINGLE, _is_schema, "a schema"),
        (
            ("allOf", "anyOf", "oneOf"),
            _list_of(_is_schema, fewest=1),
            "a list of one or more schemas",
        ),
        (("prefixItems",), _are_schemas, "a list of schemas"),
        (("items",), _either(_is_schema, _are_schemas), "a schema or a list of schemas"),
        (
            ("properties", "patternProperties", "dependentSchemas"),
            _map_of(_is_schema),
            "an object whose values are schemas",
        ),
        (("$defs", "definitions"), _is_a(dict), "an object"),
        (("dependentRequired",), _map_of(_are_names), "an object whose values are lists of keys"),
        (
            ("dependencies",),
            _map_of(_either(_is_schema, _are_names)),
            "an object whose values are schemas or lists of keys",
        ),
        (("required",), _either(_are_names, _is_a(bool)), "a list of keys"),
        (("enum",), lambda v: isinstance(v, list) and _is_json(v), "a list of JSON values"),
        (("const",), _is_json, "a JSON value"),
        (
            ("type",),
            _either(_is_type_name, _list_of(_is_type_name, fewest=1)),
            f"one of {', '.join(TYPES)}, or a list of them",
        ),
        ((*_COUNTS, "minContains", "maxContains"), _is_count, "a whole number, 0 or more"),
        (("minimum", "maximum"), _is_number, "a number"),
        (
            ("exclusiveMinimum", "exclusiveMaximum"),
            _either(_is_a(bool), _is_number),
            "a number",
        ),
        (("multipleOf",), lambda v: _is_number(v) and v > 0, "a number above 0"),
        (("uniqueItems", "nullable"), _is_a(bool), "true or false"),
        (("pattern", "format", *REFERENCES), _is_a(str), "a string"),
    )
    for keyword in keywords
}
