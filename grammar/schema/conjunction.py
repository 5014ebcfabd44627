"""The subschemas that apply to one value, with `$ref`, `allOf` and unions unfolded."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import regex

from goodform.grammar.schema.document import SchemaDocument

TYPES = ("string", "number", "integer", "boolean", "null", "array", "object")

_MAX_BRANCHES = 4096


@dataclass(frozen=True)
class Conjunction:
    """Subschemas that must all hold. Their `$ref`, `allOf`, `anyOf` and `oneOf` are spent."""

    parts: tuple[dict[str, Any], ...]

    def values(self, keyword: str) -> list[Any]:
        return [part[keyword] for part in self.parts if keyword in part]

    def types(self) -> list[str]:
        allowed = set(TYPES)
        for named in self.values("type"):
            names = {named} if isinstance(named, str) else set(named)
            allowed &= names | {"integer"} if "number" in names else names
        if "number" in allowed:
            allowed.discard("integer")
        return [name for name in TYPES if name in allowed]

    def literals(self) -> list[Any] | None:
        """The values that `const` and `enum` leave, or None where neither appears."""
        lists = [[value] for value in self.values("const")] + self.values("enum")
        if not lists:
            return None
        others = [{_identity(value) for value in values} for values in lists[1:]]
        return [value for value in lists[0] if all(_identity(value) in other for other in others)]

    def allows_null(self) -> bool:
        literals = self.literals()
        return "null" in self.types() and (literals is None or None in literals)

    def property_names(self) -> list[str]:
        declared = [*self.values("properties"), *self.values("required")]
        return list(dict.fromkeys(itertools.chain.from_iterable(declared)))

    def conditional_names(self) -> list[str]:
        """Keys that only `then`, `else` or a dependency asks for."""
        demands = self.values("then") + self.values("else")
        for keyword in ("dependencies", "dependentRequired", "dependentSchemas"):
            maps = (value for value in self.values(keyword) if isinstance(value, dict))
            demands += [demand for value in maps for demand in value.values()]
        lists = [
            d.get(k) for d in demands if isinstance(d, dict) for k in ("properties", "required")
        ]
        lists += [demand for demand in demands if isinstance(demand, list)]
        names = (name for names in lists if isinstance(names, list | dict) for name in names)
        return [name for name in names if isinstance(name, str)]

    def required(self) -> set[str]:
        return set(itertools.chain.from_iterable(self.values("required")))

    def property_schemas(self, name: str | None) -> list[Any]:
        """What applies to this key's value. None stands for any undeclared key."""
        schemas = []
        for part in self.parts:
            matching = [
                schema
                for pattern, schema in part.get("patternProperties", {}).items()
                if name is not None and _matches(pattern, name)
            ]
            if name in part.get("properties", {}):
                matching.insert(0, part["properties"][name])
            # An undeclared key may yet match a pattern, and so escape `additionalProperties`.
            may_match = name is None and part.get("patternProperties")
            if "additionalProperties" in part and not (matching or may_match):
                matching.append(part["additionalProperties"])
            schemas += matching
        return schemas

    def prefix_length(self) -> int:
        return max((len(_items(part)[0]) for part in self.parts), default=0)

    def item_schemas(self, index: int) -> list[Any]:
        pairs = map(_items, self.parts)
        return [prefix[index] if index < len(prefix) else rest for prefix, rest in pairs]


def branches(document: SchemaDocument, schemas: Iterable[Any]) -> list[Conjunction]:
    """Every way of choosing one branch from each union in `schemas`."""
    found: list[Conjunction] = []
    pending: list[tuple[tuple[Any, ...], tuple[Any, ...]]] = [((), tuple(schemas))]
    for steps in itertools.count():
        if not pending:
            break
        parts, todo = pending.pop()
        if len(found) + len(pending) > _MAX_BRANCHES or steps > 50 * _MAX_BRANCHES:
            reason = f"its unions multiply to more than {_MAX_BRANCHES} combinations"
            raise document.error(parts[0] if parts else None, "anyOf", reason)
        if not todo:
            found.append(Conjunction(parts))
            continue
        node, rest = todo[0], todo[1:]
        if isinstance(node, list):
            pending.extend((parts, (branch, *rest)) for branch in reversed(node))
        elif node is True or any(node is part for part in parts):
            pending.append((parts, rest))
        elif node is False:
            continue
        elif "$ref" in node and document.ignores_ref_siblings:
            pending.append((parts, (document.target(node), *rest)))
        else:
            pending.append(((*parts, node), (*_applied(document, node), *rest)))
    return found


def _applied(document: SchemaDocument, node: dict[str, Any]) -> Iterator[Any]:
    """What else applies to the same value. A list stands for a choice."""
    for keyword, value in node.items():
        if keyword == "$ref":
            yield document.target(node)
        elif keyword == "allOf":
            yield from value
        elif keyword in ("anyOf", "oneOf"):
            yield value


def _items(part: dict[str, Any]) -> tuple[list[Any], Any]:
    items = part.get("items", True)
    if isinstance(items, list):
        return items, part.get("additionalItems", True)
    prefix = part.get("prefixItems")
    return prefix if isinstance(prefix, list) else [], items


def _matches(pattern: str, name: str) -> bool:
    return regex.search(pattern, name, timeout=1) is not None


def _identity(value: Any) -> Any:
    """A hashable stand-in under which 1 equals 1.0 but not true."""
    if isinstance(value, dict):
        return frozenset((key, _identity(item)) for key, item in value.items())
    if isinstance(value, list):
        return tuple(map(_identity, value))
    return isinstance(value, bool), value
