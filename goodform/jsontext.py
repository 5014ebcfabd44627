"""Strict JSON text, and the comparison of JSON values."""

import json
import math
import re
from typing import Any, NoReturn

TYPE_NAMES = {
    dict: "an object",
    list: "an array",
    str: "a string",
    int: "a number",
    float: "a number",
    bool: "a boolean",
    type(None): "null",
}
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")


def dumps(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False)


def dumps_line(value: Any) -> str:
    """JSON for one line. It also escapes the characters at which `str.splitlines` breaks."""
    text = dumps(value)
    for character in "\x85\u2028\u2029":
        text = text.replace(character, f"\\u{ord(character):04x}")
    return text


def loads(text: str | bytes) -> Any:
    """Parse JSON, raising ValueError for what other parsers would read differently."""
    try:
        if isinstance(text, bytes):
            text = text.decode(json.detect_encoding(text), "surrogatepass")
        value = json.loads(
            text,
            object_pairs_hook=unique_keys,
            parse_constant=_refuse,
            parse_float=_finite,
            parse_int=_integer,
        )
        # This fails on a lone surrogate, which may be written as an escape.
        (dumps(value) if _SURROGATE_ESCAPE.search(text) else text).encode()
    except UnicodeEncodeError:
        raise ValueError("a string holds half of a surrogate pair") from None
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    return value


def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    value: dict[str, Any] = {}
    for key, item in pairs:
        if key in value:
            raise ValueError(f"the key {json.dumps(key)} appears twice")
        value[key] = item
    return value


def _refuse(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON number")


def _integer(digits: str) -> int:
    """Unlike the parser's own code, this lets other threads run between millions of numbers."""
    return int(digits)


def _finite(digits: str) -> float:
    number = float(digits)
    if math.isinf(number):
        _refuse(digits)
    return number


def identity(value: Any) -> Any:
    """A hashable form of a JSON value, in which 1 equals 1.0 but not true."""
    if isinstance(value, dict):
        return frozenset((key, identity(item)) for key, item in value.items())
    if isinstance(value, list):
        return tuple(map(identity, value))
    return isinstance(value, bool), value


def same(one: Any, other: Any) -> bool:
    """Equality as JSON Schema defines it."""
    return bool(identity(one) == identity(other))


def levels(root: Any) -> list[list[Any]]:
    """The objects and arrays at each depth."""
    found = []
    values = [root]
    while containers := [value for value in values if isinstance(value, dict | list)]:
        found.append(containers)
        values = []
        for container in containers:
            values += container.values() if isinstance(container, dict) else container
    return found
