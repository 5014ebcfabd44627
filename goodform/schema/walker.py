"""Walks a schema in step with its data: from an object to a member, and from a list to an item."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

from goodform.schema import json_pointer
from goodform.schema.conjunction import Conjunction, branches
from goodform.schema.document import SchemaDocument
from goodform.schema.keywords import subschemas


@dataclass(frozen=True, slots=True)
class SchemaNode:
    """What a schema says of the value at one pointer: the branches, of which one must hold.

    A node without branches allows no value, and is false. A step goes through every branch, so
    narrow the node first, as in `node.of_type("object").member("total")`.
    """

    document: SchemaDocument
    branches: tuple[Conjunction, ...]
    pointer: str = ""
    """Into the data, with `*` for any index or key."""

    @classmethod
    def root(cls, document: SchemaDocument) -> Self:
        return cls.of(document, [document.root])

    @classmethod
    def of(cls, document: SchemaDocument, schemas: Iterable[Any]) -> Self:
        """A value that must satisfy all of these subschemas of the document."""
        return cls(document, tuple(branches(document, schemas)))

    def __bool__(self) -> bool:
        return bool(self.branches)

    # Narrowing

    def where(self, test: Callable[[Conjunction], object]) -> "SchemaNode":
        return SchemaNode(self.document, tuple(filter(test, self.branches)), self.pointer)

    def of_type(self, name: str) -> "SchemaNode":
        """The branches that allow this JSON type. One without `type` allows them all."""
        return self.where(lambda branch: name in branch.types())

    def only(self, branch: Conjunction) -> "SchemaNode":
        return SchemaNode(self.document, (branch,), self.pointer)

    def alternatives(self) -> list["SchemaNode"]:
        """A node for each branch."""
        return [self.only(branch) for branch in self.branches]

    # Questions

    def values(self, keyword: str) -> list[Any]:
        """Every value that the branches give this keyword."""
        return [value for branch in self.branches for value in branch.values(keyword)]

    def types(self) -> set[str]:
        return {name for branch in self.branches for name in branch.types()}

    def choices(self) -> list[Any]:
        """The values that `const` and `enum` list."""
        return [value for branch in self.branches for value in branch.literals() or ()]

    def is_closed(self) -> bool:
        """Whether it allows nothing but its choices."""
        return all(branch.literals() is not None for branch in self.branches)

    def allows_null(self) -> bool:
        return any(branch.allows_null() for branch in self.branches)

    def descriptions(self) -> list[str]:
        return list(dict.fromkeys(map(str, self.values("description"))))

    def property_names(self) -> list[str]:
        """The keys that any branch declares, in the schema's order."""
        names = [name for branch in self.branches for name in branch.property_names()]
        return list(dict.fromkeys(names))

    def has_free_keys(self) -> bool:
        """Whether it declares no keys, or expressly allows others."""
        others = self.values("additionalProperties") + self.values("patternProperties")
        return not self.property_names() or any(other is not False for other in others)

    def requires(self, name: str) -> bool:
        """Whether an object must have this key, whichever branch it takes."""
        return bool(self.branches) and all(name in branch.required for branch in self.branches)

    def prefix_length(self) -> int:
        """How many items at the start of a list have schemas of their own, as in a tuple."""
        return max((branch.prefix_length() for branch in self.branches), default=0)

    # Steps

    def step(self, name: str | int, schemas_of: Callable[[Conjunction], list[Any]]) -> "SchemaNode":
        """One level down, where each branch applies the schemas that `schemas_of` finds in it."""
        below: list[Conjunction] = []
        for branch in self.branches:
            below += branches(self.document, schemas_of(branch))
        return SchemaNode(self.document, tuple(below), json_pointer.join([name], self.pointer))

    def member(self, name: str) -> "SchemaNode":
        """The value of this key, whether or not the schema declares it."""
        return self.step(name, lambda branch: branch.property_schemas(name))

    def additional_member(self) -> "SchemaNode":
        """The value of a key that only `additionalProperties` describes."""
        return self.step("*", lambda branch: branch.values("additionalProperties"))

    def item(self, index: int) -> "SchemaNode":
        return self.step(index, lambda branch: branch.item_schemas(index))

    def rest_item(self) -> "SchemaNode":
        """Any item after those of a tuple. In a plain list, that is any item."""
        return self.step("*", lambda branch: branch.item_schemas(branch.prefix_length()))

    def items(self) -> list["SchemaNode"]:
        """Each item of a tuple, and then the rest."""
        return [*map(self.item, range(self.prefix_length())), self.rest_item()]

    def any_item(self) -> "SchemaNode":
        """An item whose index is not known, so that it may be any of `items()`."""
        items = [item for alternative in self.alternatives() for item in alternative.items()]
        below = tuple(branch for item in items for branch in item.branches)
        return SchemaNode(self.document, below, f"{self.pointer}/*")

    def at(self, pattern: str) -> "SchemaNode":
        """Follows a pointer, in which `*` is a list index. False unless the schema declares it."""
        node = self
        for step in json_pointer.steps(pattern):
            node = node._declared(step)
        return node

    def _declared(self, step: str) -> "SchemaNode":
        return self.step(step, lambda branch: declared_schemas(branch, step))


def declared_schemas(branch: Conjunction, step: str) -> list[Any]:
    """The schemas that a branch declares for one step of a pointer, or `[False]` if it has none."""
    if "object" in branch.types() and (
        step in branch.property_names()
        or branch.values("patternProperties")
        or any(branch.values("additionalProperties"))
    ):
        return branch.property_schemas(step)
    if declares_item(branch, step):
        index = branch.prefix_length() if step == "*" else int(step)
        return branch.item_schemas(index)
    return [False]


def declares_item(branch: Conjunction, step: str) -> bool:
    """Whether a branch describes a list, and this step of a pointer is an index within it."""
    types = branch.types()
    # A branch that allows almost anything is not taken for a list, unless it describes items.
    if "array" not in types or not (branch.present("items", "prefixItems") or len(types) < 3):
        return False
    if step == "*":
        return True
    _, max_items = branch.counts("Items")
    return json_pointer.is_index(step) and (max_items is None or int(step) < max_items)


def reachable(
    document: SchemaDocument, start: Any, keywords: Sequence[str]
) -> list[dict[str, Any]]:
    """`start`, and each subschema that these keywords and any references lead to, as written."""
    found: dict[int, dict[str, Any]] = {}
    pending = [start]
    while pending:
        schema = pending.pop()
        if isinstance(schema, dict) and id(schema) not in found:
            found[id(schema)] = schema
            pending += subschemas(schema, keywords)
            pending += document.targets(schema)
    return list(found.values())
