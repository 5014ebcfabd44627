"""A JSON Schema that has been checked, with its references resolved."""

import graphlib
import re
from collections.abc import Iterator
from typing import Any

import jsonschema
import regex
from jsonschema.exceptions import best_match
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import specification_with

from goodform import jsontext
from goodform.errors import ConstraintError, one_line

MAX_DEPTH = 128

# Without `$schema`, the first of these that can read the schema is used.
_DRAFTS = (jsonschema.Draft202012Validator, jsonschema.Draft7Validator, jsonschema.Draft4Validator)
_OLD_DRAFTS = (jsonschema.Draft4Validator, jsonschema.Draft6Validator, jsonschema.Draft7Validator)

_MAPS_IN_PLACE = ("dependentSchemas", "dependencies")
_MAPS = ("properties", "patternProperties", "$defs", "definitions", *_MAPS_IN_PLACE)
_IN_PLACE = ("allOf", "anyOf", "oneOf", "not", "if", "then", "else", *_MAPS_IN_PLACE)
_SUBSCHEMAS = (
    *_MAPS,
    *_IN_PLACE,
    *("items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"),
    *("additionalProperties", "unevaluatedProperties", "propertyNames"),
)


class SchemaDocument:
    """Raises ConstraintError for a schema that is malformed or refers outside itself."""

    def __init__(self, schema: Any) -> None:
        self.root = _own_copy(schema)
        self._pointers = {
            id(node): at for at, node in jsontext.walk(self.root) if isinstance(node, dict)
        }
        if max((at.count("/") for at in self._pointers.values()), default=0) > MAX_DEPTH:
            raise ConstraintError(f"the schema is nested more than {MAX_DEPTH} levels deep")
        self.draft = _draft_of(self.root)
        self.ignores_ref_siblings = self.draft in _OLD_DRAFTS
        self._targets: dict[int, Any] = {}
        self._refuse_cycles(self._resolve_references())

    def pointer(self, node: Any, keyword: str | None = None) -> str:
        return jsontext.pointer([keyword] if keyword else [], self._pointers.get(id(node), ""))

    def target(self, node: dict[str, Any]) -> Any:
        """The schema that this node's `$ref` names."""
        return self._targets[id(node)]

    def error(self, node: Any, keyword: str, reason: str) -> ConstraintError:
        return ConstraintError(reason, keyword=keyword, pointer=self.pointer(node, keyword))

    def _resolve_references(self) -> list[dict[str, Any]]:
        """Visit every subschema once, and return them all."""
        specification = specification_with(self.draft.ID_OF(self.draft.META_SCHEMA))
        # An empty registry retrieves nothing, so no reference reaches the network or the disk.
        resolver = Registry().resolver_with_root(specification.create_resource(self.root))
        seen: dict[int, dict[str, Any]] = {}
        nested: list[tuple[Any, Any]] = [(self.root, resolver)]
        referenced: list[tuple[Any, Any]] = []
        while nested or referenced:
            unchecked = not nested
            node, resolver = (nested or referenced).pop()
            if not isinstance(node, dict) or id(node) in seen:
                continue
            # A reference can lead where the metaschema never looks, such as `components`.
            if unchecked and (fault := _metaschema_fault(self.draft, node, self.pointer(node))):
                raise fault
            seen[id(node)] = node
            self._check_patterns(node)
            for keyword in ("$ref", "$dynamicRef"):
                if keyword in node:
                    found = self._look_up(node, keyword, resolver)
                    self._targets.setdefault(id(node), found.contents)
                    referenced.append((found.contents, found.resolver))
            for child in subschemas(node):
                try:
                    scope = resolver.in_subresource(specification.create_resource(child))
                except (ValueError, AttributeError) as cause:
                    raise self.error(child, "$id", one_line(cause)) from None
                nested.append((child, scope))
        return list(seen.values())

    def _look_up(self, node: dict[str, Any], keyword: str, resolver: Any) -> Any:
        try:
            found = resolver.lookup(node[keyword])
        except (Unresolvable, ValueError, TypeError, AttributeError):
            reason = f"{node[keyword]!r} is not in this schema, and references are never fetched"
            raise self.error(node, keyword, reason) from None
        if not isinstance(found.contents, dict | bool):
            raise self.error(node, keyword, f"{node[keyword]!r} does not lead to a schema")
        return found

    def _check_patterns(self, node: dict[str, Any]) -> None:
        keyword = "pattern"
        try:
            regex.compile(node.get(keyword, ""))
            keyword = "patternProperties"
            for pattern in node.get(keyword, ()):
                re.compile(pattern)
        except (regex.error, re.error, OverflowError, TypeError) as cause:
            raise self.error(node, keyword, f"not a regular expression ({cause})") from None

    def _refuse_cycles(self, nodes: list[dict[str, Any]]) -> None:
        graph = {id(node): [id(child) for child in subschemas(node, _IN_PLACE)] for node in nodes}
        for source, target in self._targets.items():
            graph[source].append(id(target))
        try:
            graphlib.TopologicalSorter(graph).prepare()
        except graphlib.CycleError as cycle:
            culprit = next(n for n in nodes if id(n) in cycle.args[1] and id(n) in self._targets)
            raise self.error(
                culprit, "$ref", "it leads back to itself with no value between"
            ) from None


def subschemas(node: dict[str, Any], keywords: tuple[str, ...] = _SUBSCHEMAS) -> Iterator[Any]:
    for keyword, value in node.items():
        if keyword in keywords:
            if keyword in _MAPS and isinstance(value, dict):
                value = list(value.values())
            children = value if isinstance(value, list) else [value]
            yield from (child for child in children if isinstance(child, dict))


def _own_copy(schema: Any) -> Any:
    try:
        copy = jsontext.loads(jsontext.dumps(schema))
    except (TypeError, ValueError, RecursionError) as cause:
        raise ConstraintError(f"the schema is not JSON: {one_line(cause)}") from None
    if not isinstance(copy, dict | bool):
        raise ConstraintError(f"a schema is an object, not {jsontext.TYPE_NAMES[type(copy)]}")
    return copy


def _draft_of(root: Any) -> Any:
    declared = root.get("$schema") if isinstance(root, dict) else None
    drafts: list[Any] = list(_DRAFTS)
    if isinstance(declared, str):
        known = (*_OLD_DRAFTS, jsonschema.Draft201909Validator, jsonschema.Draft202012Validator)
        named = [d for d in known if _bare(d.META_SCHEMA["$schema"]) == _bare(declared)]
        drafts = named or drafts
    faults = []
    for draft in drafts:
        if not (fault := _metaschema_fault(draft, root, "")):
            return draft
        faults.append(fault)
    raise faults[0]


def _bare(uri: str) -> str:
    return uri.partition("://")[2].rstrip("#")


def _metaschema_fault(draft: Any, schema: Any, base: str) -> ConstraintError | None:
    try:
        fault = best_match(draft(draft.META_SCHEMA).iter_errors(schema))
    except RecursionError:
        return ConstraintError("the schema is nested too deeply")
    if fault is None:
        return None
    # "Not valid under any of the given schemas" helps nobody. The first option is the usual one.
    while fault.context:
        fault = fault.context[0]
    path = fault.absolute_path
    keyword = next((step for step in reversed(path) if isinstance(step, str)), "$schema")
    pointer = jsontext.pointer(path, base)
    return ConstraintError(fault.message[:200], keyword=keyword, pointer=pointer)
