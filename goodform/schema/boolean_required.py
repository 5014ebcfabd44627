"""Rewrites draft 3's `"required": true` on a property as its object's list of required keys.

Generators of tool definitions still write it. The mask and the final validation both read the
rewritten schema, so they agree.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from goodform.schema.keywords import subschemas

Node = dict[str, Any]

DRAFT_3_ONLY = {"extends": "allOf", "disallow": "not", "divisibleBy": "multipleOf"}
"""Its other keywords, which nothing enforces, and what later drafts call them."""


def has_boolean_required(node: Node) -> bool:
    return isinstance(node.get("required"), bool)


def move_required_to_objects(nodes: Sequence[Node], targets: Callable[[Node], list[Any]]) -> None:
    """Edits the nodes in place. `targets` gives the schemas that a node's references name."""
    required_ids = _required_ids(nodes, targets)
    for node in nodes:
        if has_boolean_required(node):
            del node["required"]
        properties = node.get("properties", {})
        names = [name for name, field in properties.items() if id(field) in required_ids]
        if names:
            node["required"] = list(dict.fromkeys([*node.get("required", ()), *names]))


def _required_ids(nodes: Sequence[Node], targets: Callable[[Node], list[Any]]) -> set[int]:
    """Of the nodes that say `"required": true`, themselves or through a reference or `allOf`."""
    users: dict[int, list[int]] = defaultdict(list)
    for node in nodes:
        for part in (*targets(node), *subschemas(node, ("allOf",))):
            users[id(part)].append(id(node))
    pending = [id(node) for node in nodes if node.get("required") is True]
    found = set(pending)
    while pending:
        new_users = set(users[pending.pop()]) - found
        found |= new_users
        pending += new_users
    return found
