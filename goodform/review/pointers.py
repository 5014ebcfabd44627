"""Reads and writes a record's data by JSON Pointer."""

from typing import Any

from goodform import jsontext
from goodform.schema.conjunction import identity

MISSING: Any = object()


def is_index(step: str) -> bool:
    return step.isascii() and step.isdecimal() and len(step) < 10 and str(int(step)) == step


def find(data: Any, pointer: str, default: Any = None) -> Any:
    for step in jsontext.steps(pointer):
        if isinstance(data, dict) and step in data:
            data = data[step]
        elif isinstance(data, list) and is_index(step) and int(step) < len(data):
            data = data[int(step)]
        else:
            return default
    return data


def put(data: Any, pointer: str, value: Any) -> Any:
    """A copy of `data`, which shares all that is off the pointer's path. MISSING removes a key."""
    if not pointer:
        return value
    above, step = parent(pointer), jsontext.steps(pointer)[-1]
    holder = find(data, above)
    if isinstance(holder, list):
        return put(data, above, [*holder[: int(step)], value, *holder[int(step) + 1 :]])
    members = (holder or {}) | {step: value}
    return put(data, above, {name: item for name, item in members.items() if item is not MISSING})


def parent(pointer: str) -> str:
    return pointer.rpartition("/")[0]


def is_under(pointer: str, above: str) -> bool:
    """At it, or below."""
    return f"{pointer}/".startswith(f"{above}/")


def overlap(one: str, other: str) -> bool:
    return is_under(one, other) or is_under(other, one)


def pattern(pointer: str) -> str:
    return "/".join("*" if step.isdecimal() else step for step in pointer.split("/"))


def same(one: Any, other: Any) -> bool:
    return bool(identity(one) == identity(other))
