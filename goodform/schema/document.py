"""A JSON Schema that has been checked, with its references resolved.

The schema stays the plain dictionaries that its author wrote, except that a boolean `required` is
rewritten, and a node is known by its identity.
In `{"items": {"$ref": "#/$defs/a"}, "$defs": {"a": {}}}`, the node under `items` has the pointer
"/items", and its one target is the node under `a`.
"""

import contextlib
import functools
import graphlib
import json
from collections.abc import Iterator
from typing import Any

from referencing import Registry, Specification
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT4, DRAFT6, DRAFT7, DRAFT201909, DRAFT202012

from goodform import jsontext
from goodform.errors import ConstraintError, one_line
from goodform.regular.pattern import pattern
from goodform.schema import json_pointer
from goodform.schema.boolean_required import (
    DRAFT_3_ONLY,
    has_boolean_required,
    move_required_to_objects,
)
from goodform.schema.keywords import IN_PLACE, REFERENCES, fault, subschemas

MAX_CHARACTERS = 4_000_000
MAX_DEPTH = 128
MAX_SUBSCHEMAS = 20_000
MAX_ENUM_VALUES = 25_000
MAX_PATTERN_CHARACTERS = 50_000

_DRAFTS = {
    "draft-04": DRAFT4,
    "draft-06": DRAFT6,
    "draft-07": DRAFT7,
    "2019-09": DRAFT201909,
    "2020-12": DRAFT202012,
}
_LOOKUP_ERRORS = (Unresolvable, ValueError, TypeError, AttributeError, KeyError)


class SchemaDocument:
    """Raises ConstraintError for a schema that is malformed, too large or refers outside itself."""

    def __init__(self, schema: Any) -> None:
        self.root = _checked_copy(schema)
        declared = str(self.root.get("$schema")) if isinstance(self.root, dict) else ""
        self.draft = next((name for name in _DRAFTS if name in declared), None)
        self.ignores_ref_siblings = self.draft in ("draft-04", "draft-06", "draft-07")
        self._targets: dict[int, list[Any]] = {}
        self.nodes = self._visit()
        """Every subschema that applies to some value."""
        self._refuse_cycles()
        self._check_patterns()
        if any(map(has_boolean_required, self.nodes)):
            self._refuse_rest_of_draft_3()
            move_required_to_objects(self.nodes, self.targets)

    def pointer(self, node: Any, keyword: str | None = None) -> str:
        """The pointer to a node of this schema, or to one of its keywords."""
        steps: list[str | int] = [keyword] if keyword else []
        while (parent := self._parents.get(id(node))) is not None:
            children = parent.items() if isinstance(parent, dict) else enumerate(parent)
            steps.append(next(step for step, child in children if child is node))
            node = parent
        return json_pointer.join(reversed(steps))

    def targets(self, node: dict[str, Any]) -> list[Any]:
        """The schemas that this node's references name."""
        return self._targets.get(id(node), [])

    def error(self, node: Any, keyword: str, reason: str) -> ConstraintError:
        return ConstraintError(reason, keyword=keyword, pointer=self.pointer(node, keyword))

    @functools.cached_property
    def _objects(self) -> list[dict[str, Any]]:
        """Every JSON object in the document, whether or not it is a schema. The root is first."""
        return [
            node for level in jsontext.levels(self.root) for node in level if isinstance(node, dict)
        ]

    @functools.cached_property
    def _parents(self) -> dict[int, Any]:
        """The container of each object and array, by its id."""
        parents: dict[int, Any] = {}
        for level in jsontext.levels(self.root):
            for node in level:
                children = node.values() if isinstance(node, dict) else node
                parents |= {id(child): node for child in children if isinstance(child, dict | list)}
        return parents

    def _visit(self) -> list[dict[str, Any]]:
        # The drafts differ in how they name a subschema, so without `$schema` each gets a try.
        *earlier, last = [_DRAFTS[self.draft]] if self.draft else [DRAFT202012, DRAFT7, DRAFT4]
        for specification in earlier:
            try:
                return self._visit_as(specification)
            except ConstraintError as refusal:
                # Only a reference that was not found may fare better under another draft.
                if not isinstance(refusal.__context__, _LOOKUP_ERRORS):
                    raise
        return self._visit_as(last)

    def _visit_as(self, specification: Specification[Any]) -> list[dict[str, Any]]:
        """Check every subschema that the root leads to, and record the targets of references."""
        self._targets.clear()
        root = self._root_resolver(specification)
        seen: dict[int, dict[str, Any]] = {}
        pending: list[tuple[Any, Any]] = [(self.root, root)]
        enum_values = nullable_nodes = 0
        while pending:
            node, resolver = pending.pop()
            if not isinstance(node, dict) or id(node) in seen:
                continue
            seen[id(node)] = node
            self._check_keywords(node)
            # Extraction adds null to each field, which must not put a schema over a limit.
            values = node.get("enum", ())
            enum_values += len(values) - (None in values)
            nullable_nodes += _nodes_that_add_null(node)
            if enum_values > MAX_ENUM_VALUES:
                raise self.error(node, "enum", f"the schema has over {MAX_ENUM_VALUES:,} values")
            for keyword in REFERENCES:
                if keyword in node:
                    found = self._look_up(node, keyword, resolver, root)
                    self._targets.setdefault(id(node), []).append(found.contents)
                    pending.append((found.contents, found.resolver))
            for child in subschemas(node):
                scope = resolver
                if "$id" in child or "id" in child:
                    with contextlib.suppress(*_LOOKUP_ERRORS):
                        scope = resolver.in_subresource(specification.create_resource(child))
                pending.append((child, scope))
            counted = len(seen) - min(nullable_nodes, 2 * MAX_SUBSCHEMAS)
            if counted + len(pending) > 2 * MAX_SUBSCHEMAS or counted > MAX_SUBSCHEMAS:
                raise ConstraintError(f"the schema has over {MAX_SUBSCHEMAS:,} subschemas")
        return list(seen.values())

    def _root_resolver(self, specification: Specification[Any]) -> Any:
        # An empty registry retrieves nothing, so no reference reaches the network or the disk.
        resource = specification.create_resource(self.root)
        # A malformed id makes a later step fail, and the simpler resolver before it is kept.
        resolver = Registry().with_resource("", resource).resolver()
        with contextlib.suppress(*_LOOKUP_ERRORS):
            resolver = Registry().resolver_with_root(resource)
            if any("$anchor" in node or "$id" in node for node in self._objects[1:]):
                # Without a crawl, each look-up would search the whole schema again.
                base = resource.id() or ""
                resolver = Registry().with_resource(base, resource).crawl().resolver(base)
        return resolver

    def _check_keywords(self, node: dict[str, Any]) -> None:
        for keyword, value in node.items():
            if reason := fault(keyword, value):
                raise self.error(node, keyword, f"{reason}, not {json.dumps(value)[:60]}")
        if "prefixItems" in node and isinstance(node.get("items"), list):
            raise self.error(node, "items", "it can't be a list beside prefixItems")

    def _look_up(self, node: dict[str, Any], keyword: str, resolver: Any, root: Any) -> Any:
        reference = node[keyword]
        try:
            try:
                found = resolver.lookup(reference)
            except _LOOKUP_ERRORS:
                # Some tools give subschemas ids, and still mean `#` to be the whole document.
                found = root.lookup(reference)
        except _LOOKUP_ERRORS:
            reason = f"{reference[:200]!r} is not in this schema, and references are never fetched"
            raise self.error(node, keyword, reason) from None
        if not isinstance(found.contents, dict | bool):
            raise self.error(node, keyword, f"{reference[:200]!r} does not lead to a schema")
        return found if keyword == "$ref" else self._outermost(node, keyword, found, root)

    def _outermost(self, node: dict[str, Any], keyword: str, found: Any, root: Any) -> Any:
        """Where a dynamic reference leads, if that is the same by every path to it."""
        anchor = keyword.replace("Ref", "Anchor")
        fragment = node[keyword].partition("#")[2]
        # A `$dynamicAnchor` has a name, where a `$recursiveAnchor` is just true.
        name = fragment or True
        if not isinstance(found.contents, dict) or found.contents.get(anchor) != name:
            return found
        with contextlib.suppress(*_LOOKUP_ERRORS):
            outer = root.lookup(f"#{fragment}")
            if outer.contents.get(anchor) == name:
                return outer
        anchored = [other for other in self._objects if other.get(anchor) == name]
        if len(anchored) > 1:
            raise self.error(node, keyword, "its target depends on the path to it")
        return found

    def _check_patterns(self) -> None:
        seen: set[str] = set()
        size = 0
        for node in self.nodes:
            for keyword, source in _patterns_in(node):
                if source in seen:
                    continue
                seen.add(source)
                size += len(source)
                if size > MAX_PATTERN_CHARACTERS:
                    reason = f"the patterns have over {MAX_PATTERN_CHARACTERS:,} characters"
                    raise self.error(node, keyword, reason)
                try:
                    pattern(source)
                except ConstraintError as cause:
                    raise self.error(node, keyword, str(cause)) from None

    def _refuse_rest_of_draft_3(self) -> None:
        """The author writes draft 3, and so does not mean its keywords as annotations."""
        for node in self.nodes:
            for keyword, modern in DRAFT_3_ONLY.items():
                if keyword in node:
                    raise self.error(node, keyword, f"it is not supported, so write {modern}")

    def _refuse_cycles(self) -> None:
        """Refuse references that come back to their start without entering a key or an item."""
        if not self._targets:
            return
        graph = {
            id(node): [id(child) for child in (*subschemas(node, IN_PLACE), *self.targets(node))]
            for node in self.nodes
        }
        try:
            graphlib.TopologicalSorter(graph).prepare()
        except graphlib.CycleError as cycle:
            members = set(cycle.args[1]) & self._targets.keys()
            culprit = next(node for node in self.nodes if id(node) in members)
            keyword = next(keyword for keyword in REFERENCES if keyword in culprit)
            reason = "it leads back to itself with no value between"
            raise self.error(culprit, keyword, reason) from None


def _nodes_that_add_null(node: dict[str, Any]) -> int:
    """`{"anyOf": [a, {"type": "null"}]}` is `a` made nullable, with two nodes more than `a` has."""
    options = node.get("anyOf", [])
    if options[-1:] != [{"type": "null"}]:
        return 0
    return 2 if len(options) == 2 else 1


def _patterns_in(node: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Each regular expression of this node, after the keyword that holds it."""
    if "pattern" in node:
        yield "pattern", node["pattern"]
    for source in node.get("patternProperties", ()):
        yield "patternProperties", source


def _checked_copy(schema: Any) -> Any:
    """A copy made through JSON, so that no node is shared with the caller or stands twice."""
    too_deep = ConstraintError(f"the schema is nested more than {MAX_DEPTH} levels deep")
    try:
        text = json.dumps(schema, ensure_ascii=False, separators=(",", ":"))
        if len(text) > MAX_CHARACTERS:
            raise ConstraintError(f"the schema has over {MAX_CHARACTERS:,} characters")
        text.encode()  # Fails on half of a surrogate pair.
        # Not `jsontext.loads`: pydantic may write a default of infinity, which does no harm.
        copy = json.loads(text, object_pairs_hook=jsontext.unique_keys)
    except RecursionError:
        raise too_deep from None
    except (TypeError, ValueError) as cause:
        raise ConstraintError(f"the schema is not JSON: {one_line(cause)}") from None
    if not isinstance(copy, dict | bool):
        raise ConstraintError(f"a schema is an object, not {jsontext.TYPE_NAMES[type(copy)]}")
    if len(jsontext.levels(copy)) > MAX_DEPTH + 1:
        raise too_deep
    return copy
