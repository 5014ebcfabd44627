"""Shapes: the part of JSON Schema that a token mask can enforce.

A `Shapes` table maps a rule number to its alternatives. Shapes refer to each other by number,
which is how recursion is written.
"""

from dataclasses import dataclass
from typing import TypeAlias


@dataclass(frozen=True)
class Exactly:
    text: str


@dataclass(frozen=True)
class Text:
    min_length: int = 0
    max_length: int | None = None
    format: str | None = None
    pattern: str | None = None


@dataclass(frozen=True)
class Number:
    integer: bool
    bounds: tuple[tuple[str, float], ...] = ()
    """Pairs such as ("minimum", 0), in the words of draft 2020-12."""


@dataclass(frozen=True)
class Array:
    prefix: tuple[int, ...]
    rest: int | None
    min_items: int
    max_items: int | None


@dataclass(frozen=True)
class Property:
    name: str
    rule: int
    required: bool


@dataclass(frozen=True)
class Object:
    properties: tuple[Property, ...]
    extra: int | None
    """The rule for the values of undeclared keys, or None where there may be none."""


Shape: TypeAlias = Exactly | Text | Number | Array | Object
Shapes: TypeAlias = dict[int, list[Shape]]

ROOT = 0
MASKED_FORMATS = ("date", "time", "date-time", "uuid")


def needed_rules(shape: Shape) -> list[int]:
    """The rules without which this shape has no value."""
    if isinstance(shape, Object):
        return [item.rule for item in shape.properties if item.required]
    if isinstance(shape, Array):
        beyond_prefix = shape.min_items > len(shape.prefix)
        rest = [shape.rest] if beyond_prefix and shape.rest is not None else []
        return [*shape.prefix[: shape.min_items], *rest]
    return []


def without_dead_ends(shapes: Shapes) -> Shapes:
    """Drop every rule and alternative that no finite value can complete."""
    alive: set[int] = set()
    size = -1
    while size != len(alive):
        size = len(alive)
        for rule in sorted(shapes.keys() - alive, reverse=True):
            if any(alive.issuperset(needed_rules(shape)) for shape in shapes[rule]):
                alive.add(rule)
    return {
        rule: [_pruned(s, alive) for s in shapes[rule] if alive.issuperset(needed_rules(s))]
        for rule in sorted(alive)
    }


def _pruned(shape: Shape, alive: set[int]) -> Shape:
    if isinstance(shape, Object):
        kept = tuple(item for item in shape.properties if item.rule in alive)
        return Object(kept, shape.extra if shape.extra in alive else None)
    if isinstance(shape, Array):
        dead = [index for index, rule in enumerate(shape.prefix) if rule not in alive]
        rest = shape.rest if shape.rest in alive and not dead else None
        prefix = shape.prefix[: dead[0]] if dead else shape.prefix
        return Array(prefix, rest, shape.min_items, shape.max_items)
    return shape
