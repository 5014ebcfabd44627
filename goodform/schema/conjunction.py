"""The subschemas that apply to one value, with references, `allOf` and unions unfolded."""

import enum
import functools
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from goodform.jsontext import identity
from goodform.regular.pattern import pattern
from goodform.schema.document import SchemaDocument
from goodform.schema.keywords import DEPENDENCIES, IN_PLACE, REFERENCES, TYPES, subschemas

MAX_BRANCHES = 25_000

_MAX_STEPS = 250_000


class InternalKeyword(enum.Enum):
    """Keywords that rewriting adds. No keyword of a user's can be mistaken for one."""

    NOT = "schemas that must not all hold, and the user's keyword that says so"
    RIVALS = "the branches of a oneOf, and the index of the only one that may hold"
    MEMBER = "a key, and a schema for its value"
    NOT_ENUM = "identities of forbidden values"
    NOT_PATTERN = "a pattern that a string must not match"
    NOT_INTEGER = "a number must have a fraction"


@dataclass(frozen=True, eq=False)
class Conjunction:
    """Subschemas that must all hold. Their references, `allOf` and unions are spent."""

    parts: tuple[dict[Any, Any], ...]

    def values(self, keyword: str | InternalKeyword) -> list[Any]:
        return [part[keyword] for part in self.parts if keyword in part]

    def present(self, *keywords: str) -> list[str]:
        return [keyword for keyword in keywords if self.values(keyword)]

    def counts(self, of: str) -> tuple[int, int | None]:
        """The tightest of `minLength` and `maxLength`, or of the like for items or properties."""
        fewest = int(max(self.values(f"min{of}"), default=0))
        return fewest, min(map(int, self.values(f"max{of}")), default=None)

    def types(self) -> list[str]:
        allowed = set(TYPES)
        for part in self.parts:
            if named := part.get("type"):
                names = {named} if isinstance(named, str) else set(named)
                names |= {"null"} if part.get("nullable") else set()
                allowed &= names | {"integer"} if "number" in names else names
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
        members = [name for name, _ in self.values(InternalKeyword.MEMBER)]
        declared = [*self.values("properties"), *self.values("required"), members]
        return list(dict.fromkeys(itertools.chain.from_iterable(declared)))

    def conditional_names(self, document: SchemaDocument) -> list[str]:
        """Keys that `then`, `else` or a dependency may ask for."""
        pending = self.values("then") + self.values("else")
        pending += [d for k in DEPENDENCIES for value in self.values(k) for d in value.values()]
        names: list[str] = []
        seen = set()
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
        return max((len(items_of(part)[0]) for part in self.parts), default=0)

    def item_schemas(self, index: int) -> list[Any]:
        pairs = map(items_of, self.parts)
        return [prefix[index] if index < len(prefix) else rest for prefix, rest in pairs]


def branches(
    document: SchemaDocument, schemas: Iterable[Any], within: Conjunction | None = None
) -> list[Conjunction]:
    """Every way of choosing one branch from each union in `schemas`."""
    found: list[Conjunction] = []
    pending: list[tuple[tuple[Any, ...], tuple[Any, ...]]]
    pending = [(within.parts if within else (), tuple(schemas))]
    steps = 0
    while pending:
        parts, todo = pending.pop()
        steps += 1 + len(parts) // 16
        if len(found) + len(pending) > MAX_BRANCHES or steps > _MAX_STEPS:
            blamed = ((p, k) for k in ("anyOf", "oneOf", "allOf") for p in parts if k in p)
            reason = f"it unfolds to too many combinations (the limit is {MAX_BRANCHES:,})"
            raise document.error(*next(blamed, (document.root, "allOf")), reason)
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
    return schemas + [
        schema for source, schema in patterns.items() if pattern(source).matches(name)
    ]


def items_of(part: dict[str, Any]) -> tuple[list[Any], Any]:
    """The schemas of the first items, and the schema of the rest."""
    items = part.get("items", True)
    if isinstance(items, list):
        return items, part.get("additionalItems", True)
    return part.get("prefixItems", []), items


def _applied(document: SchemaDocument, node: dict[str, Any]) -> Iterator[Any]:
    """The node itself and what else applies, in the order in which they declare keys.

    A list stands for a choice between tuples.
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
    """An enum whose values have titles, which may be too long to compare pair by pair."""
    plain = [o for o in options if isinstance(o, dict) and "$ref" not in o]
    lists = [[option["const"]] if "const" in option else option.get("enum") for option in plain]
    values = [identity(value) for values in lists for value in values or ()]
    return len(plain) == len(options) and all(lists) and len(set(values)) == len(values)
