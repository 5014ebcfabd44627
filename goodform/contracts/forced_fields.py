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
from goodform.schema.keywords import DEPENDENCIES
from goodform.schema.walker import reachable

DESCRIBING_IN_PLACE = ("allOf", "anyOf", "oneOf", "then", "else", *DEPENDENCIES)
"""Their subschemas describe the same value as the schema that holds them."""

_MAX_USES = 100_000
_NOT_NULL = ("object", "array", "string", "number", "boolean")

_Schema = dict[str, Any]


@dataclass(frozen=True)
class Forcing:
    """Says at which pointers `on_absent: force` holds."""

    is_forced: Callable[[str], bool]
    patterns: Sequence[str]
    """Where `is_forced` may differ from what holds above."""

    def changes_below(self, pointer: str) -> bool:
        return any(json_pointer.steps_beyond(pointer, pattern) for pattern in self.patterns)


@dataclass(frozen=True)
class _ChildSchema:
    """The subschema for some members of an object or items of a list, and how it is written."""

    step: str
    """In a pointer to the data: a key, an index or `*`."""
    schema: Any
    keyword: str
    key: str | int | None = None
    """Where `schema` stands in the keyword's map or list."""
    siblings: _Schema = field(default_factory=dict)
    """The keywords, left empty, without which this one would apply to more than it did."""

    def parent_applying(self, schema: _Schema) -> _Schema:
        """A schema for the parent, which applies the given one to just these members or items."""
        if self.key is None:
            return {**self.siblings, self.keyword: schema}
        if isinstance(self.key, int):
            earlier_items: list[_Schema] = [{} for _ in range(self.key)]
            return {self.keyword: [*earlier_items, schema]}
        return {self.keyword: {self.key: schema}}


@dataclass(frozen=True)
class _SchemaUse:
    """One pointer at which a subschema applies. A shared definition has many."""

    pointer: str
    path: tuple[_ChildSchema, ...]
    recurs: bool
    """Whether the walk ends here, because the same subschema applies further up."""

    @property
    def schema(self) -> Any:
        return self.path[-1].schema

    def ban_on_null(self) -> _Schema:
        """A schema for the root, which forbids null at this pointer alone."""
        ban: _Schema = {"type": list(_NOT_NULL)}
        for child in reversed(self.path):
            ban = child.parent_applying(ban)
        return ban


def plan_forcing(
    document: SchemaDocument, forcing: Forcing, fields_in: Callable[[Any], list[_Schema]]
) -> tuple[set[int], list[_Schema]]:
    """The ids of the fields to leave as they are, and schemas to add to the root.

    `fields_in` lists the fields below a subschema that would be made nullable. A definition that
    is forced at only some of its pointers is made nullable, and the added schemas forbid null
    at those pointers.
    """
    uses = list(itertools.islice(_uses(document, forcing, "", ()), _MAX_USES + 1))
    if len(uses) > _MAX_USES:
        raise ContractError(f"`on_absent` can't force only some of over {_MAX_USES:,} fields")
    # Where the walk ended at a recursion, that use stands for every field below it too.
    recurring = {id(use.schema): use.schema for use in uses if use.recurs}
    ids_below = {key: set(map(id, fields_in(schema))) for key, schema in recurring.items()}

    def field_ids(some_uses: list[_SchemaUse]) -> set[int]:
        ids = set()
        for use in some_uses:
            ids.add(id(use.schema))
            if use.recurs:
                ids |= ids_below[id(use.schema)]
        return ids

    forced = [use for use in uses if forcing.is_forced(use.pointer)]
    unforced = [use for use in uses if not forcing.is_forced(use.pointer)]
    nullable_ids = field_ids(unforced) & set(map(id, fields_in(document.root)))
    for use in forced:
        if use.recurs and ids_below[id(use.schema)] & nullable_ids:
            raise ContractError(
                f"`on_absent` can't force {use.pointer} and all below it, since that recursive "
                "definition is not forced elsewhere; force single fields, or all of it"
            )
    shared = [use for use in forced if id(use.schema) in nullable_ids]
    # The root holds the bans, so a reference to it would carry them to other pointers.
    if shared and _refers_to_root(document):
        raise ContractError(
            f"`on_absent` can't force {shared[0].pointer} alone in a schema that refers to its own "
            "root; move the root into `$defs`"
        )
    bans = [use.ban_on_null() for use in shared]
    distinct_bans = {jsontext.dumps(ban): ban for ban in bans}
    return field_ids(forced) - nullable_ids, list(distinct_bans.values())


def _refers_to_root(document: SchemaDocument) -> bool:
    targets = (target for schema in document.nodes for target in document.targets(schema))
    return any(target is document.root for target in targets)


def _uses(
    document: SchemaDocument, forcing: Forcing, pointer: str, path: tuple[_ChildSchema, ...]
) -> Iterator[_SchemaUse]:
    """Every use of a subschema below the end of `path`."""
    ancestors = {id(child.schema) for child in path}
    start = path[-1].schema if path else document.root
    for schema in reachable(document, start, DESCRIBING_IN_PLACE):
        for child in _children(schema):
            if not isinstance(child.schema, dict):
                continue
            child_pointer = json_pointer.join([child.step], pointer)
            recurs = id(child.schema) in ancestors and not forcing.changes_below(child_pointer)
            yield _SchemaUse(child_pointer, (*path, child), recurs)
            if not recurs:
                yield from _uses(document, forcing, child_pointer, (*path, child))


def _children(schema: _Schema) -> Iterator[_ChildSchema]:
    yield from _member_schemas(schema)
    yield from _item_schemas(schema)


def _member_schemas(schema: _Schema) -> Iterator[_ChildSchema]:
    for name, member in schema.get("properties", {}).items():
        yield _ChildSchema(name, member, "properties", name)
    for source, member in schema.get("patternProperties", {}).items():
        yield _ChildSchema("*", member, "patternProperties", source)
    declared: _Schema = {}
    for keyword in ("properties", "patternProperties"):
        if keyword in schema:
            declared[keyword] = {key: {} for key in schema[keyword]}
    others = schema.get("additionalProperties", schema.get("unevaluatedProperties"))
    yield _ChildSchema("*", others, "additionalProperties", siblings=declared)


def _item_schemas(schema: _Schema) -> Iterator[_ChildSchema]:
    # A tuple keeps the keywords of the draft that it was written in, for other validators' sake.
    if isinstance(schema.get("items"), list):
        prefix_keyword, rest_keyword = "items", "additionalItems"
    else:
        prefix_keyword, rest_keyword = "prefixItems", "items"
    prefix, rest = items_of(schema)
    for index, item in enumerate(prefix):
        yield _ChildSchema(str(index), item, prefix_keyword, index)
    if rest is True:
        rest = schema.get("unevaluatedItems")
    declared: _Schema = {prefix_keyword: [{} for _ in prefix]} if prefix_keyword in schema else {}
    yield _ChildSchema("*", rest, rest_keyword, siblings=declared)
