"""JSON Pointers (RFC 6901), and patterns: pointers in which `*` stands for any list index."""

from collections.abc import Iterable, Iterator
from typing import Any

import jsonpointer

MISSING: Any = object()
"""Stands for no value, where None would mean null."""

_MOST_INDEX_DIGITS = 18


def join(steps: Iterable[str | int], base: str = "") -> str:
    return base + "".join(f"/{jsonpointer.escape(str(step))}" for step in steps)


def steps(pointer: str) -> list[str]:
    return [jsonpointer.unescape(step) for step in pointer.split("/")[1:]]


def parent(pointer: str) -> str:
    return pointer.rpartition("/")[0]


def ancestors(pointer: str) -> Iterator[str]:
    """The pointer itself, and then each above it up to the root."""
    yield pointer
    while pointer:
        pointer = parent(pointer)
        yield pointer


def enclosing_item(data: Any, pointer: str) -> str | None:
    """The pointer of the innermost list item that is, or holds, this value."""
    for above in ancestors(pointer):
        if above and isinstance(find(data, parent(above)), list):
            return above
    return None


def is_index(step: str) -> bool:
    is_number = step.isascii() and step.isdecimal() and len(step) <= _MOST_INDEX_DIGITS
    return is_number and str(int(step)) == step


def is_under(pointer: str, above: str) -> bool:
    """Whether a pointer is at or below another."""
    return f"{pointer}/".startswith(f"{above}/")


def overlap(one: str, other: str) -> bool:
    return is_under(one, other) or is_under(other, one)


def pattern_of(pointer: str) -> str:
    return "/".join("*" if step.isdecimal() else step for step in pointer.split("/"))


def is_within(pointer: str, pattern: str) -> bool:
    """Whether a pointer is at or below a pattern."""
    given, wanted = pointer.split("/"), pattern.split("/")
    return len(given) >= len(wanted) and all(
        step == wanted_step or (wanted_step == "*" and step.isdecimal())
        for step, wanted_step in zip(given, wanted, strict=False)
    )


def steps_beyond(pointer: str, pattern: str) -> list[str]:
    """The rest of a pattern that leads through a pointer. Empty for any other pattern."""
    depth, wanted = pointer.count("/") + 1, pattern.split("/")
    rest = wanted[depth:]
    return rest if rest and is_within(pointer, "/".join(wanted[:depth])) else []


def find(data: Any, pointer: str, default: Any = None) -> Any:
    # jsonpointer's own look-up would also step into a string, and past the end of a list.
    for step in steps(pointer):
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
    above, step = parent(pointer), steps(pointer)[-1]
    holder = find(data, above)
    if isinstance(holder, list):
        index = int(step)
        return put(data, above, [*holder[:index], value, *holder[index + 1 :]])
    members = (holder or {}) | {step: value}
    if value is MISSING:
        del members[step]
    return put(data, above, members)


def walk(value: Any, pointer: str = "") -> Iterator[tuple[str, Any]]:
    """Yield `value` and every value inside it with its pointer, parents first."""
    yield pointer, value
    if isinstance(value, dict):
        for key, item in value.items():
            yield from walk(item, join([key], pointer))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from walk(item, f"{pointer}/{index}")
