"""Compares two versions of a schema by the values that they allow, however they are written."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from goodform import jsontext
from goodform.grammar.lowering.numbers import bounds
from goodform.grammar.lowering.scalars import kind_of
from goodform.jsontext import identity
from goodform.schema import json_pointer
from goodform.schema.conjunction import Conjunction, branches
from goodform.schema.document import SchemaDocument
from goodform.schema.keywords import DEPENDENCIES

Breaks = Literal["consumers", "contract"] | None

_KINDS = ("string", "number", "boolean", "array", "object")
_COUNTED = {"string": "Length", "array": "Items", "object": "Properties"}
_CONDITIONS = ("not", "if", "then", "else")
_CONSTRAINTS = {
    "string": ("pattern", "format"),
    "number": ("multipleOf",),
    "boolean": (),
    "array": ("uniqueItems", "contains", "minContains", "maxContains", "unevaluatedItems"),
    "object": ("patternProperties", "propertyNames", "unevaluatedProperties", *DEPENDENCIES),
}
_ANNOTATIONS = ("description", "title", "examples", "$comment")
_MAX_VISITS = 20
"""Definitions that use each other can be reached by more ways than can be listed."""


@dataclass(frozen=True)
class Change:
    code: str
    pointer: str
    message: str
    breaks: Breaks
    """`consumers` may get what they never got. Or the `contract` refuses what it accepted."""


def schema_changes(old: Any, new: Any) -> list[Change]:
    before, after = SchemaDocument(old), SchemaDocument(new)
    found = _Comparison(before, after).values([before.root], [after.root], "", frozenset())
    return list(dict.fromkeys(found))


class _Comparison:
    def __init__(self, old: SchemaDocument, new: SchemaDocument) -> None:
        self._old, self._new = old, new
        self._visits: Counter[Any] = Counter()

    def values(
        self, old: list[Any], new: list[Any], at: str, above: frozenset[Any]
    ) -> Iterator[Change]:
        before, after = branches(self._old, old), branches(self._new, new)
        was, now = (any(o.allows_null() for o in options) for options in (before, after))
        if now and not was:
            yield Change("now_nullable", at, "it may now be null", "consumers")
        elif was and not now:
            yield Change("no_longer_nullable", at, "it may no longer be null", "contract")
        if _texts(before) != _texts(after):
            yield Change("description_changed", at, "its description changed", None)
        if (old_types := _types(before)) != (new_types := _types(after)):
            covered = old_types | ({"integer"} if "number" in old_types else set())
            message = f"its type was {_either(old_types)}, and is now {_either(new_types)}"
            yield Change(
                "type_changed", at, message, "contract" if new_types <= covered else "consumers"
            )
        for kind in _KINDS:
            yield from _choices(kind, before, after, at)
            olds, news = _open(kind, before), _open(kind, after)
            if olds and news:
                yield from self._union(kind, olds, news, at, above)

    def _union(
        self,
        kind: str,
        olds: list[Conjunction],
        news: list[Conjunction],
        at: str,
        above: frozenset[Any],
    ) -> Iterator[Change]:
        own, theirs = [_traits(self._old, o) for o in olds], [_traits(self._new, o) for o in news]
        likeness = sorted(
            (-len(a & b) / (len(a | b) or 1), i, j)
            for i, a in enumerate(own)
            for j, b in enumerate(theirs)
            if len(olds) == len(news) == 1 or not _tags_differ(a, b)
        )
        left, right = dict(enumerate(olds)), dict(enumerate(news))
        for _, i, j in likeness:
            if i in left and j in right:
                yield from self._branch(kind, left.pop(i), right.pop(j), at, above)
        for i in left:
            message = f"its union lost {_named(kind, own[i])}"
            yield Change("branch_removed", at, message, "contract")
        for j in right:
            message = f"its union gained {_named(kind, theirs[j])}"
            yield Change("branch_added", at, message, "consumers")

    def _branch(
        self, kind: str, old: Conjunction, new: Conjunction, at: str, above: frozenset[Any]
    ) -> Iterator[Change]:
        pair = (kind, _identity(old), _identity(new))
        if kind in ("array", "object"):
            if pair in above or self._visits[pair] == _MAX_VISITS:
                return
            self._visits[pair] += 1
        yield from _bounds(kind, old, new, at)
        for keyword in (*_CONSTRAINTS[kind], *_CONDITIONS):
            was, now = _meaning(self._old, old, keyword), _meaning(self._new, new, keyword)
            if was != now:
                how = "added" if not was else "removed" if not now else "changed"
                breaks: Breaks = "contract" if now > was else "consumers"
                yield Change("constraint_changed", at, f"`{keyword}` was {how}", breaks)
        if kind == "object":
            yield from self._members(old, new, at, above | {pair})
        elif kind == "array":
            for index in range((length := max(old.prefix_length(), new.prefix_length())) + 1):
                place = f"{at}/{'*' if index == length else index}"
                yield from self.values(
                    old.item_schemas(index), new.item_schemas(index), place, above | {pair}
                )

    def _members(
        self, old: Conjunction, new: Conjunction, at: str, above: frozenset[Any]
    ) -> Iterator[Change]:
        olds, news = dict.fromkeys(old.property_names()), dict.fromkeys(new.property_names())
        for name in olds | news:
            place = json_pointer.join([name], at)
            was, now = name in old.required, name in new.required
            if name not in news:
                yield Change("field_removed", place, "it was removed", "consumers")
            elif name not in olds and now:
                message = "it was added as required, and earlier data lacks it"
                yield Change("required_field_added", place, message, "contract")
            elif name not in olds:
                yield Change("field_added", place, "it was added", None)
            else:
                if was and not now:
                    yield Change("no_longer_required", place, "it may now be left out", "consumers")
                elif now and not was:
                    yield Change("now_required", place, "it is now required", "contract")
                yield from self.values(
                    old.property_schemas(name), new.property_schemas(name), place, above
                )
        before, after = old.values("additionalProperties"), new.values("additionalProperties")
        if (had := _has_free_keys(old)) and _has_free_keys(new):
            yield from self.values(before, after, f"{at}/*", above)
        elif had:
            yield Change("object_closed", at, "it no longer gets undeclared keys", "consumers")
        elif _has_free_keys(new):
            yield Change("object_opened", at, "it may now get undeclared keys", "consumers")
        elif (False in before) != (False in after):
            message = "`additionalProperties` changed, though the same keys are generated"
            yield Change("constraint_changed", at, message, None)


def _has_free_keys(option: Conjunction) -> bool:
    others = option.values("additionalProperties")
    return False not in others and bool(others or not option.values("properties"))


def _identity(option: Conjunction) -> tuple[int, ...]:
    """Without the parts that only lead to others, so that a recursion is seen at once."""
    leading = {"$ref", "anyOf", "oneOf", "allOf", *_ANNOTATIONS}
    own = (p for p in option.parts if any(isinstance(k, str) and k not in leading for k in p))
    return tuple(map(id, own))


def _texts(options: list[Conjunction]) -> set[str]:
    return {str(text) for option in options for text in option.values("description")}


def _types(options: list[Conjunction]) -> set[str]:
    found: set[str] = set()
    for option in options:
        literals, declared = option.literals(), option.types()
        if literals is not None and not option.values("type"):
            declared = list(map(kind_of, literals))
        elif not option.values("type") and option.values("properties"):
            declared = ["object"]
        found.update(declared)
    return found - {"null"} - ({"integer"} if "number" in found else set())


def _either(types: set[str]) -> str:
    return "anything" if len(types) == len(_KINDS) else " or ".join(sorted(types)) or "null"


def _kind(name: str) -> str:
    return "number" if name == "integer" else name


def _open(kind: str, options: list[Conjunction]) -> list[Conjunction]:
    return [o for o in options if o.literals() is None and kind in map(_kind, _types([o]))]


def _choices(
    kind: str, old: list[Conjunction], new: list[Conjunction], at: str
) -> Iterator[Change]:
    def listed(options: list[Conjunction]) -> dict[Any, Any]:
        values = (value for option in options for value in option.literals() or ())
        return {identity(value): value for value in values if _kind(kind_of(value)) == kind}

    before, after = listed(old), listed(new)
    was_open, is_open = bool(_open(kind, old)), bool(_open(kind, new))
    if before and not was_open and is_open:
        yield Change("enum_removed", at, "it is no longer limited to its choices", "consumers")
    elif after and was_open and not is_open:
        yield Change("enum_added", at, f"it is now limited to {_some(after)}", "contract")
    elif before and after and not was_open:
        if added := {key: value for key, value in after.items() if key not in before}:
            yield Change("enum_value_added", at, f"it may now be {_some(added)}", "consumers")
        if gone := {key: value for key, value in before.items() if key not in after}:
            yield Change("enum_value_removed", at, f"it may no longer be {_some(gone)}", "contract")


def _some(values: dict[Any, Any]) -> str:
    shown = ", ".join(map(jsontext.dumps, list(values.values())[:8]))
    return shown + (f" and {len(values) - 8:,} more" if len(values) > 8 else "")


def _limit(kind: str, option: Conjunction, side: str) -> tuple[float, bool] | None:
    """The bound and whether it is strict. An upper one is negated, so that more is tighter."""
    sign = 1 if side == "min" else -1
    if kind in _COUNTED:
        count = option.counts(_COUNTED[kind])[side == "max"]
        return None if count is None or (side == "min" and not count) else (sign * count, False)
    own = (bound for bound in bounds(option) if bound.is_upper == (side == "max"))
    found = [(sign * bound.limit, bound.exclusive) for bound in own]
    return max(found, default=None) if kind == "number" else None


def _bounds(kind: str, old: Conjunction, new: Conjunction, at: str) -> Iterator[Change]:
    for side, sign in (("min", 1), ("max", -1)):
        if (was := _limit(kind, old, side)) == (now := _limit(kind, new, side)):
            continue
        first, second = (
            f"{sign * x[0]}{' (exclusive)' * x[1]}" if x else "not set" for x in (was, now)
        )
        message = f"`{side}{_COUNTED.get(kind, 'imum')}` was {first}, and is now {second}"
        if now is None or (was is not None and now < was):
            yield Change("bound_loosened", at, message, "consumers")
        else:
            yield Change("bound_tightened", at, message, "contract")


def _meaning(schema: SchemaDocument, option: Conjunction, keyword: str) -> set[str]:
    """A keyword's values, with what their references lead to."""
    found = set()
    for value in option.values(keyword):
        reached, seen = [value], {id(value)}
        for node in reached:
            for _, inner in json_pointer.walk(node):
                targets = [t for t in schema.targets(inner) if id(t) not in seen]
                seen.update(map(id, targets))
                reached += targets
        if (keyword, value) != ("uniqueItems", False):
            found.add(json.dumps(list(map(_bare, reached)), sort_keys=True))
    return found


def _bare(value: Any) -> Any:
    if isinstance(value, dict):
        noise = {k for k in (*_ANNOTATIONS, "$ref") if isinstance(value.get(k), str)}
        return {key: _bare(item) for key, item in value.items() if key not in noise}
    return list(map(_bare, value)) if isinstance(value, list) else value


_Trait = tuple[str, str, str]


def _traits(schema: SchemaDocument, option: Conjunction) -> set[_Trait]:
    """What tells a union's branch from the others: its tags, its keys and its keywords."""
    found = {("key", name, "") for name in option.property_names()}
    for name in option.property_names():
        lists = [inner.literals() for inner in branches(schema, option.property_schemas(name))]
        if len(lists) == 1 and lists[0] and len(lists[0]) == 1:
            found.add(("tag", name, jsontext.dumps(lists[0][0])))
    for part in option.parts:
        for keyword in part.keys() - {"anyOf", "oneOf", "allOf", "properties", "$defs"}:
            if isinstance(keyword, str):
                found.add(("keyword", keyword, json.dumps(part[keyword], sort_keys=True)))
    return found


def _tags_differ(own: set[_Trait], other: set[_Trait]) -> bool:
    first, second = (
        {name: value for sort, name, value in t if sort == "tag"} for t in (own, other)
    )
    return any(first[name] != second[name] for name in first.keys() & second.keys())


def _named(kind: str, traits: set[_Trait]) -> str:
    tags = [f"{name} = {value}" for sort, name, value in sorted(traits) if sort == "tag"]
    keys = [name for sort, name, _ in sorted(traits) if sort == "key"]
    return f"the {kind} with {', '.join((tags or keys)[:5])}" if keys else f"a kind of {kind}"
