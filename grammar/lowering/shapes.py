"""Shapes: the part of JSON Schema that a token mask can enforce.

A `Shapes` table maps a rule number to its alternatives. Shapes refer to each other by number,
which is how recursion is written.
"""

from dataclasses import dataclass, replace
from typing import TypeAlias

from goodform.regular.language import Language


@dataclass(frozen=True)
class Exactly:
    text: str
    """A scalar, as JSON."""


@dataclass(frozen=True)
class Text:
    language: Language
    """Of the string's value, before any escaping."""
    format: str | None = None
    copied: bool = False
    """Whether it must also be a part of the document."""


@dataclass(frozen=True)
class Number:
    language: Language
    """Its spellings. They keep to the bounds, but not to `step`."""
    integer: bool
    low: float | None = None
    high: float | None = None
    step: int | None = None


@dataclass(frozen=True)
class Array:
    prefix: tuple[int, ...]
    rest: int | None
    min_items: int
    max_items: int | None
    distinct: tuple[str, ...] | None = None
    """Where set, the items are these scalars, and none of them comes twice."""


@dataclass(frozen=True)
class Property:
    name: str
    rule: int
    required: bool


@dataclass(frozen=True)
class Others:
    """Undeclared keys of one kind. No key is of two kinds."""

    keys: Language
    rule: int


@dataclass(frozen=True)
class Object:
    properties: tuple[Property, ...]
    others: tuple[Others, ...] = ()
    min_keys: int = 0
    max_keys: int | None = None
    mixed: bool = False
    """Whether undeclared keys may stand between the declared ones, and not only after them."""


Shape: TypeAlias = Exactly | Text | Number | Array | Object
Shapes: TypeAlias = dict[int, list[Shape]]

ROOT = 0
NULL = Exactly("null")


def needed_rules(shape: Shape) -> list[int]:
    """The rules without which this shape has no value."""
    if isinstance(shape, Object):
        return [item.rule for item in shape.properties if item.required]
    if isinstance(shape, Array):
        beyond_prefix = shape.min_items > len(shape.prefix)
        rest = [shape.rest] if beyond_prefix and shape.rest is not None else []
        return [*shape.prefix[: shape.min_items], *rest]
    return []


def has_free_keys(shapes: Shapes) -> bool:
    return any(isinstance(s, Object) and s.others for options in shapes.values() for s in options)


def living_rules(shapes: Shapes) -> set[int]:
    """Those that some finite value satisfies."""
    alive: set[int] = set()
    size = -1
    while size != len(alive):
        size = len(alive)
        for rule in sorted(shapes.keys() - alive, reverse=True):
            if any(_pruned(shape, alive) for shape in shapes[rule]):
                alive.add(rule)
    return alive


def without_dead_ends(shapes: Shapes) -> Shapes:
    """Keep the rules and alternatives that some value of the root can use."""
    alive = living_rules(shapes)
    kept: Shapes = {}
    pending = [ROOT] if ROOT in alive else []
    while pending:
        if (rule := pending.pop()) not in kept:
            kept[rule] = list(
                dict.fromkeys(filter(None, (_pruned(s, alive) for s in shapes[rule])))
            )
            pending += (inner for shape in kept[rule] for inner in _used_rules(shape))
    return dict(sorted(kept.items()))


def _used_rules(shape: Shape) -> list[int]:
    if isinstance(shape, Object):
        return [item.rule for item in shape.properties] + [kind.rule for kind in shape.others]
    if isinstance(shape, Array):
        return [*shape.prefix, *([] if shape.rest is None else [shape.rest])]
    return []


def _pruned(shape: Shape, alive: set[int]) -> Shape | None:
    if not alive.issuperset(needed_rules(shape)):
        return None
    if isinstance(shape, Object):
        kept = tuple(item for item in shape.properties if item.rule in alive)
        others = tuple(kind for kind in shape.others if kind.rule in alive)
        enough = others or len(kept) >= shape.min_keys
        mixed = shape.mixed and bool(kept and others)
        return replace(shape, properties=kept, others=others, mixed=mixed) if enough else None
    if isinstance(shape, Array):
        dead = [index for index, rule in enumerate(shape.prefix) if rule not in alive]
        rest = shape.rest if shape.rest in alive and not dead else None
        return replace(shape, prefix=shape.prefix[: dead[0] if dead else None], rest=rest)
    return shape
