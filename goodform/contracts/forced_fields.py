"""Works out which fields stay without null, where `on_absent: force` holds for only some."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from goodform import jsontext
from goodform.errors import ContractError
from goodform.schema import json_pointer
from goodform.schema.conjunction import items_of
from goodform.schema.document import SchemaDocument
from goodform.schema.keywords import DEPENDENCIES, subschemas

DESCRIBING_IN_PLACE = ("allOf", "anyOf", "oneOf", "then", "else", *DEPENDENCIES)

_MOST_PLACES = 100_000
_NOT_NULL = ("object", "array", "string", "number", "boolean")

_Schema = dict[str, Any]


@dataclass(frozen=True)
class Forcing:
    is_forced: Callable[[str], bool]
    pointers: Sequence[str]
    """Where `is_forced` may differ from what holds above."""

    def changes_below(self, at: str) -> bool:
        return any(json_pointer.steps_beyond(at, pattern) for pattern in self.pointers)


@dataclass(frozen=True)
class _Step:
    """From a list or object to some of what is in it."""

    name: str
    schema: Any
    keyword: str
    key: str | int | None = None
    """Where `schema` stands in the keyword's map or list."""
    beside: _Schema = field(default_factory=dict)
    """What keeps the keyword from applying to more than it did."""

    def holding(self, schema: _Schema) -> _Schema:
        if isinstance(self.key, int):
            return {self.keyword: [*({} for _ in range(self.key)), schema]}
        return {**self.beside, self.keyword: schema if self.key is None else {self.key: schema}}


@dataclass(frozen=True)
class _Place:
    pointer: str
    path: tuple[_Step, ...]
    recurs: bool
    """Whether the walk ends here, because it has come round to a definition again."""

    @property
    def schema(self) -> Any:
        return self.path[-1].schema

    def ban_on_null(self) -> _Schema:
        ban: _Schema = {"type": list(_NOT_NULL)}
        for step in reversed(self.path):
            ban = step.holding(ban)
        return ban


def settle(
    document: SchemaDocument, forcing: Forcing, fields_in: Callable[[Any], list[_Schema]]
) -> tuple[set[int], list[_Schema]]:
    """The ids of the fields to leave as they are, and schemas to add to the root.

    A definition that is forced in only some places is widened, and these forbid null there.
    """
    places = list(itertools.islice(_places(document, forcing, "", ()), _MOST_PLACES + 1))
    if len(places) > _MOST_PLACES:
        raise ContractError(f"`on_absent` can't force only some of over {_MOST_PLACES:,} fields")
    recurring = {id(place.schema): place.schema for place in places if place.recurs}
    inside = {key: set(map(id, fields_in(schema))) for key, schema in recurring.items()}

    def fields_at(place: _Place) -> set[int]:
        return {id(place.schema), *(inside[id(place.schema)] if place.recurs else ())}

    forced = [place for place in places if forcing.is_forced(place.pointer)]
    free = {key for p in places if not forcing.is_forced(p.pointer) for key in fields_at(p)}
    free &= set(map(id, fields_in(document.root)))
    for place in forced:
        if place.recurs and inside[id(place.schema)] & free:
            raise ContractError(
                f"`on_absent` can't force {place.pointer} and all below it, since that recursive "
                "definition is not forced elsewhere; force single fields, or all of it"
            )
    shared = [place for place in forced if id(place.schema) in free]
    # The root holds the bans, so a reference to it would carry them to other places.
    if shared and any(t is document.root for n in document.nodes for t in document.targets(n)):
        raise ContractError(
            f"`on_absent` can't force {shared[0].pointer} alone in a schema that refers to its own "
            "root; move the root into `$defs`"
        )
    bans = (place.ban_on_null() for place in shared)
    kept = {key for place in forced for key in fields_at(place)} - free
    return kept, list({jsontext.dumps(ban): ban for ban in bans}.values())


def reached(document: SchemaDocument, start: Any, keywords: Sequence[str]) -> list[_Schema]:
    """`start`, and each subschema that these keywords and references lead to."""
    found: dict[int, _Schema] = {}
    pending = [start]
    while pending:
        node = pending.pop()
        if isinstance(node, dict) and id(node) not in found:
            found[id(node)] = node
            pending += subschemas(node, keywords)
            pending += document.targets(node)
    return list(found.values())


def _places(
    document: SchemaDocument, forcing: Forcing, at: str, path: tuple[_Step, ...]
) -> Iterator[_Place]:
    above = {id(step.schema) for step in path}
    for node in reached(document, path[-1].schema if path else document.root, DESCRIBING_IN_PLACE):
        for step in _steps(node):
            if isinstance(step.schema, dict):
                here = json_pointer.join([step.name], at)
                recurs = id(step.schema) in above and not forcing.changes_below(here)
                yield _Place(here, (*path, step), recurs)
                if not recurs:
                    yield from _places(document, forcing, here, (*path, step))


def _steps(node: _Schema) -> Iterator[_Step]:
    for name, schema in node.get("properties", {}).items():
        yield _Step(name, schema, "properties", name)
    for source, schema in node.get("patternProperties", {}).items():
        yield _Step("*", schema, "patternProperties", source)
    named: _Schema = {
        k: {n: {} for n in node[k]} for k in ("properties", "patternProperties") if k in node
    }
    others = node.get("additionalProperties", node.get("unevaluatedProperties"))
    yield _Step("*", others, "additionalProperties", beside=named)
    # A tuple keeps the spelling of its own draft, for other validators' sake.
    is_old = isinstance(node.get("items"), list)
    first, later = ("items", "additionalItems") if is_old else ("prefixItems", "items")
    prefix, rest = items_of(node)
    for index, schema in enumerate(prefix):
        yield _Step(str(index), schema, first, index)
    rest = node.get("unevaluatedItems") if rest is True else rest
    yield _Step("*", rest, later, beside={first: [{} for _ in prefix]} if first in node else {})
