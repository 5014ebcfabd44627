"""The subschemas that apply to one value, with references, `allOf` and unions unfolded.

For example, `{"type": "integer", "anyOf": [{"minimum": 5}, {"maximum": 0}]}` has two branches.
Each is a conjunction of two parts: the outer schema, and one option of the `anyOf`. A value
satisfies the schema if it satisfies all the parts of some branch.
"""

import enum
import functools
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from goodform.errors import ConstraintError
from goodform.jsontext import identity
from goodform.regular.pattern import pattern
from goodform.schema.document import SchemaDocument
from goodform.schema.keywords import DEPENDENCIES, IN_PLACE, REFERENCES, TYPES, subschemas

MAX_BRANCHES = 25_000

_MAX_STEPS = 250_000


class InternalKeyword(enum.Enum):
    """Keywords that goodform adds as it rewrites a schema. Not being strings, they can't clash."""

    NOT = enum.auto()
    """Schemas that must not all hold, and the user's keyword that says so."""
    RIVALS = enum.auto()
    """The options of a `oneOf`, and the index of the only one that may hold."""
    MEMBER = enum.auto()
    """A key and a schema for its value. Unlike `properties`, it leaves other keys alone."""
    NOT_ENUM = enum.auto()
    """The identities of forbidden values."""
    NOT_PATTERN = enum.auto()
    """A pattern that a string must not match."""
    NOT_INTEGER = enum.auto()
    """A number must have a fraction."""


@dataclass(frozen=True, eq=False)
class Conjunction:
    """Subschemas that must all hold.

    A part's references, `allOf` and unions need no further attention: what they lead to is among
    the other parts.
    """

    parts: tuple[dict[Any, Any], ...]

    def values(self, keyword: str | InternalKeyword) -> list[Any]:
        """The keyword's value in each part that has it."""
        return [part[keyword] for part in self.parts if keyword in part]

    def present(self, *keywords: str) -> list[str]:
        """Those of these keywords that some part has."""
        return [keyword for keyword in keywords if self.values(keyword)]

    def counts(self, of: str) -> tuple[int, int | None]:
        """The tightest of `minLength` and `maxLength`, or of the like for items or properties."""
        fewest = int(max(self.values(f"min{of}"), default=0))
        most = min(map(int, self.values(f"max{of}")), default=None)
        return fewest, most

    def types(self) -> list[str]:
        """The types that every part allows. "integer" is left out where "number" covers it."""
        allowed = set(TYPES)
        for part in self.parts:
            if named := part.get("type"):
                names = {named} if isinstance(named, str) else set(named)
                if part.get("nullable"):
                    names.add("null")
                if "number" in names:
                    names.add("integer")
                allowed &= names
        if "number" in allowed:
            allowed.discard("integer")
        return [name for name in TYPES if name in allowed]

    def literals(self) -> list[Any] | None:
        """The values that `const` and `enum` leave, or None where neither appears."""
        lists = [[value] for value in self.values("const")] + self.values("enum")
        if len(lists) < 2:
            return lists[0] if lists else None
        others = [set(map(identity, values)) for values in lists[1:]]
        return [value for value in lists[0] if all(identity(value) in other for other in others)]

    def allows_null(self) -> bool:
        literals = self.literals()
        return "null" in self.types() and (literals is None or None in literals)

    def property_names(self) -> list[str]:
        """Every key that a part declares or requires, in the order written."""
        members = [name for name, _ in self.values(InternalKeyword.MEMBER)]
        declared = [*self.values("properties"), *self.values("required"), members]
        return list(dict.fromkeys(itertools.chain.from_iterable(declared)))

    def conditional_names(self, document: SchemaDocument) -> list[str]:
        """Keys that `then`, `else` or a dependency may ask for."""
        pending = self.values("then") + self.values("else")
        for keyword in DEPENDENCIES:
            for demands in self.values(keyword):
                pending += demands.values()
        names: list[str] = []
        seen = set()
        # The list grows as the loop goes.
        for demand in pending:
            if isinstance(demand, list):
                names += demand
            elif isinstance(demand, dict) and id(demand) not in seen:
                seen.add(id(demand))
                names += [*demand.get("properties", ()), *demand.get("required", ())]
                pending += [*subschemas(demand, IN_PLACE), *document.targets(demand)]
        return names

    @functools.cached_property
    def required(self) -> frozenset[str]:
        return frozenset(itertools.chain.from_iterable(self.values("required")))

    def property_schemas(self, name: str) -> list[Any]:
        """What applies to this key's value, apart from `unevaluatedProperties`."""
        schemas = [schema for key, schema in self.values(InternalKeyword.MEMBER) if key == name]
        for part in self.parts:
            if matching := declared_for(part, name):
                schemas += matching
            elif "additionalProperties" in part:
                schemas.append(part["additionalProperties"])
        return schemas

    def prefix_length(self) -> int:
        """How many of an array's first items have a schema for their index."""
        return max((len(items_of(part)[0]) for part in self.parts), default=0)

    def item_schemas(self, index: int) -> list[Any]:
        """What applies to the item at this index, apart from `unevaluatedItems`."""
        pairs = map(items_of, self.parts)
        return [prefix[index] if index < len(prefix) else rest for prefix, rest in pairs]


def branches(
    document: SchemaDocument, schemas: Iterable[Any], within: Conjunction | None = None
) -> list[Conjunction]:
    """Every way of choosing one option from each union in `schemas`, added to `within`."""
    found: list[Conjunction] = []
    # Each unfinished branch has its parts so far, and what is still to be unfolded.
    pending: list[tuple[tuple[Any, ...], tuple[Any, ...]]]
    pending = [(within.parts if within else (), tuple(schemas))]
    steps = 0
    while pending:
        parts, todo = pending.pop()
        steps += 1 + len(parts) // 16
        # The branch in hand counts too.
        if len(found) + len(pending) + 1 > MAX_BRANCHES or steps > _MAX_STEPS:
            raise _too_many_branches(document, parts)
        if not todo:
            found.append(Conjunction(parts))
            continue
        node, rest = todo[0], todo[1:]
        if isinstance(node, list):
            pending.extend((parts, (*option, *rest)) for option in reversed(node))
        elif isinstance(node, Conjunction):
            pending.append(((*parts, *node.parts), rest))
        elif node is True or id(node) in map(id, parts):
            pending.append((parts, rest))
        elif node is False:
            continue
        elif "$ref" in node and document.ignores_ref_siblings:
            pending.append((parts, (*document.targets(node), *rest)))
        else:
            pending.append((parts, (*_applied(document, node), *rest)))
    return found


def declared_for(part: dict[str, Any], name: str) -> list[Any]:
    """What this part's `properties` and `patternProperties` say of a key."""
    schemas = [part["properties"][name]] if name in part.get("properties", ()) else []
    patterns = part.get("patternProperties", {})
    schemas += [schema for source, schema in patterns.items() if pattern(source).matches(name)]
    return schemas


def items_of(part: dict[str, Any]) -> tuple[list[Any], Any]:
    """The schemas of the first items, and the schema of the rest."""
    items = part.get("items", True)
    if isinstance(items, list):
        return items, part.get("additionalItems", True)
    return part.get("prefixItems", []), items


def _too_many_branches(document: SchemaDocument, parts: tuple[Any, ...]) -> ConstraintError:
    reason = f"it unfolds to too many combinations (the limit is {MAX_BRANCHES:,})"
    for keyword in ("anyOf", "oneOf", "allOf"):
        for part in parts:
            if keyword in part:
                return document.error(part, keyword, reason)
    return document.error(document.root, "allOf", reason)


def _applied(document: SchemaDocument, node: dict[str, Any]) -> Iterator[Any]:
    """The node itself and what else applies, in the order in which they declare keys.

    The node comes wrapped in a Conjunction, so that it is not unfolded again. A union comes as a
    list of options, each a tuple of schemas.
    """
    if "properties" not in node:
        yield Conjunction((node,))
    for keyword, value in node.items():
        if keyword == "properties":
            yield Conjunction((node,))
        elif keyword in REFERENCES:
            yield from document.targets(node)
        elif keyword == "allOf":
            yield from value
        elif keyword == "anyOf" or (keyword == "oneOf" and _are_distinct_constants(value)):
            yield [(option,) for option in value]
        elif keyword == "oneOf":
            yield [(option, {InternalKeyword.RIVALS: (value, n)}) for n, option in enumerate(value)]


def _are_distinct_constants(options: list[Any]) -> bool:
    """Whether a `oneOf` is just an enum with titles, whose options need no comparing in pairs."""
    values = []
    for option in options:
        if not isinstance(option, dict) or "$ref" in option:
            return False
        constants = [option["const"]] if "const" in option else option.get("enum")
        if not constants:
            return False
        values += [identity(constant) for constant in constants]
    return len(set(values)) == len(values)
