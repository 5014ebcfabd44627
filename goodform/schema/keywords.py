"""Which keywords hold subschemas, and what each keyword's value must be.

One table serves every draft, since real schemas mix them. Annotations are not checked.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

from goodform import jsontext

TYPES = ("string", "number", "integer", "boolean", "null", "array", "object")
REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
DEPENDENCIES = ("dependencies", "dependentRequired", "dependentSchemas")
IN_PLACE = ("allOf", "anyOf", "oneOf", "not", "if", "then", "else", *DEPENDENCIES)
"""Their subschemas apply to the same value as the schema that holds them."""

_MAPS = ("properties", "patternProperties", *DEPENDENCIES)
_SINGLE = (
    *("not", "if", "then", "else", "additionalItems", "unevaluatedItems", "contains"),
    *("additionalProperties", "unevaluatedProperties", "propertyNames"),
)
_APPLIED = frozenset((*_MAPS, *IN_PLACE, *_SINGLE, "items", "prefixItems"))
_COUNTS = [f"{end}{of}" for end in ("min", "max") for of in ("Length", "Items", "Properties")]


def subschemas(node: dict[str, Any], keywords: Any = _APPLIED) -> Iterator[dict[str, Any]]:
    """Those that apply. A definition applies only where a reference leads to it."""
    for keyword, value in node.items():
        if keyword in keywords:
            if keyword in _MAPS:
                value = list(value.values())
            children = value if isinstance(value, list) else [value]
            yield from (child for child in children if isinstance(child, dict))


def fault(keyword: str, value: Any) -> str | None:
    """What is wrong with this keyword's value, if anything."""
    if keyword in _EXPECTED and not _EXPECTED[keyword][0](value):
        return f"it must be {_EXPECTED[keyword][1]}"
    return None


def _is_schema(value: Any) -> bool:
    return isinstance(value, dict | bool)


def _is_number(value: Any) -> bool:
    return type(value) is int or (type(value) is float and math.isfinite(value))


def _is_json(value: Any) -> bool:
    try:
        return bool(jsontext.dumps(value))
    except ValueError:
        return False


def _is_count(value: Any) -> bool:
    return _is_number(value) and value >= 0 and value == int(value)


def _is_a(*kinds: type) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, kinds)


def _list_of(check: Callable[[Any], bool], fewest: int = 0) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, list) and len(value) >= fewest and all(map(check, value))


def _map_of(check: Callable[[Any], bool]) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, dict) and all(map(check, value.values()))


_are_names = _list_of(_is_a(str))
_are_schemas = _list_of(_is_schema)
_EXPECTED: dict[str, tuple[Callable[[Any], bool], str]] = {
    keyword: (check, expected)
    for keywords, check, expected in (
        (_SINGLE, _is_schema, "a schema"),
        (("allOf", "anyOf", "oneOf"), _list_of(_is_schema, 1), "a list of one or more schemas"),
        (("prefixItems",), _are_schemas, "a list of schemas"),
        (("items",), lambda v: _is_schema(v) or _are_schemas(v), "a schema or a list of schemas"),
        (
            ("properties", "patternProperties", "dependentSchemas"),
            _map_of(_is_schema),
            "an object whose values are schemas",
        ),
        (("$defs", "definitions"), _is_a(dict), "an object"),
        (("dependentRequired",), _map_of(_are_names), "an object whose values are lists of keys"),
        (
            ("dependencies",),
            _map_of(lambda v: _is_schema(v) or _are_names(v)),
            "an object whose values are schemas or lists of keys",
        ),
        (("required",), _are_names, "a list of keys"),
        (("enum",), lambda v: isinstance(v, list) and _is_json(v), "a list of JSON values"),
        (("const",), _is_json, "a JSON value"),
        (
            ("type",),
            lambda v: v in TYPES or _list_of(TYPES.__contains__, 1)(v),
            f"one of {', '.join(TYPES)}, or a list of them",
        ),
        ((*_COUNTS, "minContains", "maxContains"), _is_count, "a whole number, 0 or more"),
        (("minimum", "maximum"), _is_number, "a number"),
        (
            ("exclusiveMinimum", "exclusiveMaximum"),
            lambda v: isinstance(v, bool) or _is_number(v),
            "a number",
        ),
        (("multipleOf",), lambda v: _is_number(v) and v > 0, "a number above 0"),
        (("uniqueItems", "nullable"), _is_a(bool), "true or false"),
        (("pattern", "format", *REFERENCES), _is_a(str), "a string"),
    )
    for keyword in keywords
}
