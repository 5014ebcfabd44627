"""Strict JSON text, and JSON Pointers into its values."""

import json
import math
from collections.abc import Iterable, Iterator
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


def dumps(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False)


def dumps_line(value: Any) -> str:
    """For line-based formats. Some readers, such as `str.splitlines`, also break at these."""
    text = dumps(value)
    for character in "\x85\u2028\u2029":
        text = text.replace(character, f"\\u{ord(character):04x}")
    return text


def loads(text: str | bytes) -> Any:
    """Parse JSON, raising ValueError for what other parsers would read differently."""
    try:
        value = json.loads(
            text, object_pairs_hook=unique_keys, parse_constant=_refuse, parse_float=_finite
        )
        dumps(value).encode()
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


def _finite(digits: str) -> float:
    if math.isinf(number := float(digits)):
        _refuse(digits)
    return number


def pointer(steps: Iterable[str | int], base: str = "") -> str:
    return base + "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in steps)


def steps(pointer: str) -> list[str]:
    return [step.replace("~1", "/").replace("~0", "~") for step in pointer.split("/")[1:]]


def is_within(pointer: str, pattern: str) -> bool:
    """Whether a pointer is at or below a pattern, in which `*` stands for any list index."""
    own, wanted = pointer.split("/"), pattern.split("/")
    pairs = zip(own, wanted, strict=False)
    return len(own) >= len(wanted) and all(a == b or (b == "*" and a.isdecimal()) for a, b in pairs)


def steps_beyond(pointer: str, pattern: str) -> list[str]:
    """The rest of a pattern that leads through a pointer. Empty for any other pattern."""
    depth, wanted = pointer.count("/") + 1, pattern.split("/")
    rest = wanted[depth:]
    return rest if rest and is_within(pointer, "/".join(wanted[:depth])) else []


def replaced(value: Any, pointer: str, new: Any) -> Any:
    """A copy of `value` with `new` at a place that it has."""
    if not pointer:
        return new
    first, slash, rest = pointer[1:].partition("/")
    [step] = steps(f"/{first}")
    copy = value.copy()
    key = int(step) if isinstance(value, list) else step
    copy[key] = replaced(value[key], slash + rest, new)
    return copy


def walk(value: Any, at: str = "") -> Iterator[tuple[str, Any]]:
    """Yield every value inside `value` with its pointer, parents first."""
    yield at, value
    if isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from walk(item, pointer([step], at))


def levels(root: Any) -> list[list[Any]]:
    """The objects and arrays at each depth."""
    found, level = [], [root]
    while level := [node for node in level if isinstance(node, dict | list)]:
        found.append(level)
        level = [x for node in level for x in (node.values() if isinstance(node, dict) else node)]
    return found
