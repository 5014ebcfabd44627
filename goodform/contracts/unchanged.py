"""Which fields two versions of a contract define alike."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from goodform.contracts.contract import Contract
from goodform.schema import json_pointer
from goodform.schema.document import SchemaDocument
from goodform.schema.keywords import REFERENCES
from goodform.schema.walker import SchemaNode, reachable
from goodform.settings import OnAbsent

_NO_MEANING = {"$schema", "$id", "$defs", "definitions", "$comment", "$anchor"}
_OF_A_PLAIN_OBJECT = {"type", "properties", "required", "additionalProperties"}
_ANNOTATIONS = {"title", "description", "examples", "default"}
_NESTING = (
    "properties",
    "additionalProperties",
    "items",
    "prefixItems",
    *("anyOf", "oneOf", "allOf"),
)
_MOST_DEPTH = 16


@dataclass(frozen=True)
class ContractInUse:
    contract: Contract
    on_absent: OnAbsent


def unchanged_fields(old: ContractInUse, new: ContractInUse) -> list[str]:
    """The pointers of the largest parts of the data whose definitions are the same.

    An object that has changed may have members that have not. A list changes as a whole.
    """
    roots = (SchemaNode.root(SchemaDocument(each.contract.json_schema)) for each in (old, new))
    return list(_unchanged(old, new, *roots))


def _unchanged(
    old: ContractInUse, new: ContractInUse, before: SchemaNode, after: SchemaNode
) -> Iterator[str]:
    pointer = after.pointer
    has_same_options = _options(old, pointer) == _options(new, pointer)
    is_read_alike = old.contract.locale == new.contract.locale or not _has_figures(after)
    if (
        has_same_options
        and is_read_alike
        and _is_same(_parts(before), _parts(after), before, after, set())
    ):
        yield pointer
        return
    before, after = before.of_type("object"), after.of_type("object")
    # An object's description says whose its members are, such as the seller's or the buyer's.
    means_the_same = not pointer or all(
        before.values(key) == after.values(key) for key in ("title", "description")
    )
    if (
        _is_plain(before)
        and _is_plain(after)
        and means_the_same
        and pointer.count("/") < _MOST_DEPTH
    ):
        for name in after.property_names():
            is_newly_required = after.requires(name) and not before.requires(name)
            if name in before.property_names() and not is_newly_required:
                yield from _unchanged(old, new, before.member(name), after.member(name))


def _has_figures(node: SchemaNode) -> bool:
    """Whether a locale bears on how it is read: it has a number or a date in it."""
    parts = (part for branch in node.branches for part in branch.parts)
    schemas = (each for part in parts for each in reachable(node.document, part, _NESTING))
    return any(
        each.get("format") in ("date", "date-time")
        or "number" in str(each.get("type"))
        or "integer" in str(each.get("type"))
        for each in schemas
    )


def _options(terms: ContractInUse, pointer: str) -> list[Any]:
    """Those at or below a pointer that shape what the model writes."""
    contract = terms.contract
    inside = [pattern for pattern in contract.fields if json_pointer.is_under(pattern, pointer)]
    found = []
    for place in sorted({pointer, *inside}):
        options = contract.options(place)
        verbatim = options.verbatim if "verbatim" in options.model_fields_set else None
        is_forced = contract.mode(place, terms.on_absent) == "force"
        if place == pointer or verbatim is not None or options.on_absent:
            found.append((place, verbatim, is_forced))
    return found


def _is_plain(node: SchemaNode) -> bool:
    """Whether it is an object whose members don't constrain one another."""
    allowed = {*_NO_MEANING, *_OF_A_PLAIN_OBJECT, *_ANNOTATIONS, *REFERENCES, "anyOf", "allOf"}
    return len(node.branches) == 1 and all(
        part.keys() <= allowed for part in node.branches[0].parts
    )


def _parts(node: SchemaNode) -> list[list[Any]]:
    return [list(branch.parts) for branch in node.branches]


def _is_same(
    one: Any, other: Any, before: SchemaNode, after: SchemaNode, assumed: set[tuple[int, int]]
) -> bool:
    """References are followed. `assumed` has the pairs under way, so that a recursion ends."""
    if isinstance(one, list | tuple) and isinstance(other, list | tuple):
        return len(one) == len(other) and all(
            _is_same(a, b, before, after, assumed) for a, b in zip(one, other, strict=True)
        )
    if not (isinstance(one, dict) and isinstance(other, dict)):
        return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)
    if (id(one), id(other)) in assumed:
        return True
    assumed.add((id(one), id(other)))
    keys = _meaningful_keys(one, before)
    if keys != _meaningful_keys(other, after):
        return False
    values = [[each[key] for key in sorted(keys, key=str)] for each in (one, other)]
    targets = before.document.targets(one), after.document.targets(other)
    return _is_same([values[0], targets[0]], [values[1], targets[1]], before, after, assumed)


def _meaningful_keys(mapping: dict[Any, Any], node: SchemaNode) -> set[Any]:
    """A mapping that is no schema, such as `properties`, may have any name as a key."""
    is_schema = any(mapping is schema for schema in node.document.nodes)
    return mapping.keys() - {*_NO_MEANING, *REFERENCES} if is_schema else set(mapping)
