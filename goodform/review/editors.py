"""Chooses the editor for each field of a record, and the blank that a new item starts as."""

import functools
from typing import Any

from goodform import jsontext
from goodform.records.run_folder import Json
from goodform.schema import json_pointer
from goodform.schema.document import SchemaDocument
from goodform.schema.walker import SchemaNode

# A recursive schema would otherwise have an endless blank.
_BLANK_DEPTH = 3


class Editors:
    """What the schema says of the values in one record's data."""

    def __init__(self, document: SchemaDocument, data: Any) -> None:
        self._data = data
        self._nodes = {"": SchemaNode.root(document)}
        # The items of a list share their nodes.
        self._step = functools.cache(_step)

    def at(self, pointer: str) -> Json:
        node = self.node(pointer)
        not_null = node.where(
            lambda branch: branch.types() != ["null"] and branch.literals() != [None]
        )
        choices = []
        if not_null and all(branch.literals() for branch in not_null.branches):
            kind = "enum"
            choices = [jsontext.dumps(value) for value in not_null.choices() if value is not None]
        else:
            kind = _editor_type(not_null, json_pointer.find(self._data, pointer))
        descriptions = node.values("description")
        return {
            "type": kind,
            "choices_json": list(dict.fromkeys(choices)),
            "description": descriptions[0] if descriptions else None,
        }

    def is_member(self, pointer: str) -> bool:
        """Whether it is in an object, and not an item of a list or the whole answer."""
        parent = json_pointer.find(self._data, json_pointer.parent(pointer))
        return pointer != "" and isinstance(parent, dict)

    def may_be_left_out(self, pointer: str) -> bool:
        if not self.is_member(pointer):
            return False
        holder = self.node(json_pointer.parent(pointer)).of_type("object")
        return not holder.requires(json_pointer.steps(pointer)[-1])

    def blank(self, pointer: str) -> Any:
        """What a new item or object starts as."""
        return _blank(self.node(pointer), _BLANK_DEPTH)

    def node(self, pointer: str) -> SchemaNode:
        if pointer not in self._nodes:
            parent, name = json_pointer.parent(pointer), json_pointer.steps(pointer)[-1]
            above = self.node(parent)
            # An object's key may look like an index, so the data decides.
            is_index = json_pointer.is_index(name) and not self.is_member(pointer)
            step = min(int(name), above.prefix_length()) if is_index else name
            self._nodes[pointer] = self._step(above, step)
        return self._nodes[pointer]


def _step(node: SchemaNode, step: str | int) -> SchemaNode:
    if isinstance(step, int):
        return node.of_type("array").item(step)
    objects = node.of_type("object")
    declaring = objects.where(lambda branch: step in branch.property_names())
    return (declaring or objects).member(step)


def _blank(node: SchemaNode, depth: int) -> Any:
    """Follows the first branch that allows more than null."""
    not_null = node.where(lambda branch: branch.types() != ["null"])
    if not not_null or depth == 0:
        return None
    first = not_null.only(not_null.branches[0])
    if len(choices := first.choices()) == 1:
        return choices[0]
    kind = _editor_type(first, None)
    if kind == "list":
        return []
    if kind != "object":
        return None
    members: Json = {}
    for name in first.property_names():
        member = first.member(name)
        if member.allows_null():
            members[name] = None
        elif first.requires(name):
            members[name] = _blank(member, depth - 1)
    return members


def _editor_type(node: SchemaNode, value: Any) -> str:
    types = _intended_types(node)
    if isinstance(value, list) or types == {"array"}:
        return "list"
    if types == {"string"}:
        is_date = all("date" in branch.values("format") for branch in node.branches)
        return "date" if is_date else "text"
    if types == {"boolean"}:
        return "boolean"
    if types == {"integer"}:
        return "integer"
    if types and types <= {"integer", "number"}:
        return "number"
    if "string" in types and types <= {"string", "integer", "number"}:
        return "number_or_text"
    if types == {"object"} and value is None:
        has_properties = all(branch.property_names() for branch in node.branches)
        return "object" if has_properties else "json"
    return "json"


def _intended_types(node: SchemaNode) -> set[str]:
    """Without null. Where `type` is left out, `properties` or `items` tells what was meant."""
    types: set[str] = set()
    for branch in node.branches:
        if not branch.values("type") and branch.present("properties", "items"):
            types.add("object" if branch.values("properties") else "array")
        else:
            types.update(branch.types())
    return types - {"null"}
