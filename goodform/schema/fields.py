"""Lists the fields of an answer, with what the user's own schema says of each."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from goodform.schema import json_pointer
from goodform.schema.conjunction import Conjunction
from goodform.schema.document import SchemaDocument
from goodform.schema.walker import SchemaNode


@dataclass(frozen=True)
class Field:
    """One value of an answer, and what the schema expects of it."""

    pointer: str
    value: Any
    """None also for a declared field that was left out."""
    choices: tuple[Any, ...]
    """The values that the schema lists. A document may put one of them in other words."""
    needs_value: bool
    """Whether the schema both requires it and forbids null."""
    pattern: str = ""
    """The pointer with `*` for each list index."""
    item: str | None = None
    """The pointer of the innermost list item that holds it, which may be the field itself."""
    description: str = ""
    types: frozenset[str] = frozenset()
    is_date: bool = False

    @property
    def name(self) -> str:
        return " ".join(step for step in json_pointer.steps(self.pattern) if step != "*")

    @property
    def is_numeric(self) -> bool:
        return bool(self.types) and self.types <= {"integer", "number"}

    @property
    def is_whole(self) -> bool:
        return self.types == {"integer"}


def list_fields(schema: SchemaDocument, data: Any) -> list[Field]:
    """Every leaf and list of `data`, and every declared field that it leaves out."""
    return list(_fields(SchemaNode.root(schema), data))


def list_pointers(schema: SchemaDocument, data: Any, under: str = "") -> list[str]:
    """The pointers of `list_fields` at or below `under`. It is far quicker on a long list."""
    member = functools.cache(SchemaNode.member)
    pointers: list[str] = []

    def visit(node: SchemaNode, value: Any, pointer: str) -> None:
        if not json_pointer.overlap(pointer, under):
            return
        if isinstance(value, dict):
            objects = _object_branches(node, value)
            if names := _member_names(objects, value):
                for name in names:
                    visit(
                        member(objects, name), value.get(name), json_pointer.join([name], pointer)
                    )
                return
        if json_pointer.is_under(pointer, under):
            pointers.append(pointer)
        if isinstance(value, list):
            for index, item_node in enumerate(_item_nodes(node, len(value))):
                visit(item_node, value[index], f"{pointer}/{index}")

    visit(SchemaNode.root(schema), data, "")
    return pointers


def in_schema_order(schema: SchemaDocument, data: Any) -> Any:
    """`data` with its keys in the order in which the mask allows them."""
    return _ordered(SchemaNode.root(schema), data)


def _fields(
    node: SchemaNode,
    value: Any,
    pointer: str = "",
    pattern: str = "",
    item: str | None = None,
    required: bool = True,
) -> Iterator[Field]:
    if isinstance(value, dict):
        objects = _object_branches(node, value)
        if names := _member_names(objects, value):
            for name in names:
                step = json_pointer.join([name])
                yield from _fields(
                    objects.member(name),
                    value.get(name),
                    pointer + step,
                    pattern + step,
                    item,
                    objects.requires(name),
                )
            return
    yield Field(
        pointer,
        value,
        choices=tuple(node.choices()),
        needs_value=required and not node.allows_null(),
        pattern=pattern,
        item=item,
        description=_titles_and_descriptions(node),
        types=frozenset(node.types() - {"null"}),
        is_date=any(name in ("date", "date-time") for name in node.values("format")),
    )
    if isinstance(value, list):
        for index, item_node in enumerate(_item_nodes(node, len(value))):
            item_pointer = f"{pointer}/{index}"
            yield from _fields(item_node, value[index], item_pointer, f"{pattern}/*", item_pointer)


def _ordered(node: SchemaNode, value: Any) -> Any:
    if isinstance(value, dict):
        objects = _object_branches(node, value)
        names = [name for name in _member_names(objects, value) if name in value]
        return {name: _ordered(objects.member(name), value[name]) for name in names}
    if isinstance(value, list):
        return list(map(_ordered, _item_nodes(node, len(value)), value))
    return value


def _object_branches(node: SchemaNode, value: dict[str, Any]) -> SchemaNode:
    """The branches of a union that this object took, or all those for objects if none fits."""
    objects = node.of_type("object")
    if len(objects.branches) < 2:
        return objects
    return objects.where(lambda branch: _fits(objects, branch, value)) or objects


def _fits(objects: SchemaNode, branch: Conjunction, value: dict[str, Any]) -> bool:
    """Whether the object has this branch's keys, and no value outside the branch's choices."""
    if not branch.required <= value.keys() <= set(branch.property_names()):
        return False
    for name, member in value.items():
        choice_lists = [inner.literals() for inner in objects.only(branch).member(name).branches]
        if member is not None and all(listed and member not in listed for listed in choice_lists):
            return False
    return True


def _member_names(objects: SchemaNode, value: dict[str, Any]) -> list[str]:
    """The keys that the first branch declares, and then any others that the object has."""
    declared = objects.branches[0].property_names() if objects else []
    return list(dict.fromkeys([*declared, *value]))


def _item_nodes(node: SchemaNode, count: int) -> list[SchemaNode]:
    """A node for each of a list's items. Those that share a schema share a node."""
    arrays = node.of_type("array")
    nodes = [arrays.item(index) for index in range(min(count, arrays.prefix_length()))]
    if count > len(nodes):
        nodes += [arrays.rest_item()] * (count - len(nodes))
    return nodes


def _titles_and_descriptions(node: SchemaNode) -> str:
    texts: list[Any] = []
    for branch in node.branches:
        texts += branch.values("title") + branch.values("description")
    return " ".join(dict.fromkeys(map(str, texts)))
