"""Shapes: the part of JSON Schema that a token mask can enforce.

A `Shapes` table maps a rule number to its alternatives. Shapes refer to each other by number,
which is how recursion is written. For example, nested lists of nulls are
`{0: [Exactly("null"), Array(prefix=(), rest=0, min_items=0, max_items=None)]}`.
"""

import itertools
from dataclasses import dataclass, replace
from typing import TypeAlias

from goodform.regular.language import Language


@dataclass(frozen=True)
class Exactly:
    """One scalar."""

    text: str
    """As JSON."""


@dataclass(frozen=True)
class Text:
    """A string."""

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
    """`prefix` has a rule for each of the first items, and `rest` one for any later items."""

    prefix: tuple[int, ...]
    rest: int | None
    min_items: int
    max_items: int | None
    distinct: tuple[str, ...] | None = None
    """Where set, the items are these scalars, and none of them comes twice."""


@dataclass(frozen=True)
class Property:
    """A declared key, and the rule for its value."""

    name: str
    rule: int
    required: bool


@dataclass(frozen=True)
class OtherKeys:
    """Undeclared keys of one kind. No key is of two kinds."""

    keys: Language
    rule: int


@dataclass(frozen=True)
class Object:
    """Its declared keys come in the order of `properties`."""

    properties: tuple[Property, ...]
    others: tuple[OtherKeys, ...] = ()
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
    """Whether some object may have keys that the schema does not declare."""
    every_shape = itertools.chain.from_iterable(shapes.values())
    return any(isinstance(shape, Object) and shape.others for shape in every_shape)


def living_rules(shapes: Shapes) -> set[int]:
    """Those that some finite value satisfies."""
    alive: set[int] = set()
    changed = True
    while changed:
        changed = False
        # A rule mostly needs those with higher numbers, so this order takes the fewest passes.
        for rule in sorted(shapes.keys() - alive, reverse=True):
            if any(_pruned(shape, alive) for shape in shapes[rule]):
                alive.add(rule)
                changed = True
    return alive


def without_dead_ends(shapes: Shapes) -> Shapes:
    """Keep the rules and alternatives that some value of the root can use."""
    alive = living_rules(shapes)
    kept: Shapes = {}
    pending = [ROOT] if ROOT in alive else []
    while pending:
        rule = pending.pop()
        if rule in kept:
            continue
        pruned = (_pruned(shape, alive) for shape in shapes[rule])
        kept[rule] = list(dict.fromkeys(shape for shape in pruned if shape))
        for shape in kept[rule]:
            pending += _used_rules(shape)
    return dict(sorted(kept.items()))


def _used_rules(shape: Shape) -> list[int]:
    if isinstance(shape, Object):
        return [item.rule for item in shape.properties] + [kind.rule for kind in shape.others]
    if isinstance(shape, Array):
        return [*shape.prefix] if shape.rest is None else [*shape.prefix, shape.rest]
    return []


def _pruned(shape: Shape, alive: set[int]) -> Shape | None:
    """The shape without the keys and items that can have no value. None if it needs them."""
    if not alive.issuperset(needed_rules(shape)):
        return None
    if isinstance(shape, Object):
        kept = tuple(item for item in shape.properties if item.rule in alive)
        others = tuple(kind for kind in shape.others if kind.rule in alive)
        if not others and len(kept) < shape.min_keys:
            return None
        mixed = shape.mixed and bool(kept and others)
        return replace(shape, properties=kept, others=others, mixed=mixed)
    if isinstance(shape, Array):
        # An array ends before its first item that can have no value.
        prefix = tuple(itertools.takewhile(lambda rule: rule in alive, shape.prefix))
        reaches_rest = len(prefix) == len(shape.prefix) and shape.rest in alive
        return replace(shape, prefix=prefix, rest=shape.rest if reaches_rest else None)
    return shape
