"""Lists the ways in which a value can break a schema, each as a schema.

For example, a string breaks `{"minLength": 2, "pattern": "^a"}` in two ways: it has a `maxLength`
of 1, or it does not match "^a". A value of any other type can't break it.

Throughout, `branch` is what the value is known to satisfy, and `forbidden` is what it must break.
"""

from collections.abc import Iterator
from typing import Any

from goodform.grammar.lowering.numbers import Bound, bounds
from goodform.grammar.lowering.objects import is_closed
from goodform.grammar.lowering.scalars import kind_of, scalar_fits
from goodform.jsontext import identity
from goodform.regular.pattern import pattern
from goodform.schema.conjunction import Conjunction, InternalKeyword
from goodform.schema.formats import FORMATS
from goodform.schema.keywords import DEPENDENCIES

Way = dict[Any, Any]
"""A schema, which may have internal keywords."""

_CONDITIONS: tuple[str | InternalKeyword, ...] = (
    InternalKeyword.RIVALS,
    InternalKeyword.NOT,
    "if",
    *DEPENDENCIES,
)
_NUMERIC = frozenset(("number", "integer"))


class InexactError(Exception):
    """The ways to break a schema can't all be written as schemas that a mask can enforce."""


class Negation:
    """Its methods take the user's `keyword` that asks for the negation, to name it if deferred."""

    def __init__(self) -> None:
        self._made: dict[tuple[Any, ...], Way] = {}

    def of(self, schemas: list[Any], keyword: str) -> Way:
        """A schema which says that these do not all hold, to be worked out when it is lowered.

        It is the same object every time, or lowering a recursive schema would never end.
        """
        key = keyword, *map(id, schemas)
        return self._made.setdefault(key, {InternalKeyword.NOT: (schemas, keyword)})

    def ways(self, branch: Conjunction, forbidden: Conjunction, keyword: str) -> list[Any]:
        """A value of `branch` breaks `forbidden` if and only if it satisfies one of these."""
        # A part that the two have in common can't be broken.
        shared = set(map(id, branch.parts))
        forbidden = Conjunction(tuple(part for part in forbidden.parts if id(part) not in shared))
        if any(map(forbidden.values, _CONDITIONS)):
            raise InexactError
        ways: list[Any] = list(forbidden.values("not"))
        literals = forbidden.literals()
        if literals is not None:
            if any(kind_of(value) in ("array", "object") for value in literals):
                raise InexactError
            fitting = (value for value in literals if scalar_fits(forbidden, value))
            return [*ways, {InternalKeyword.NOT_ENUM: frozenset(map(identity, fitting))}]
        forbidden_types = forbidden.types()
        other_types = []
        for kind in branch.types():
            if not _overlaps(kind, forbidden_types):
                other_types.append(kind)
                continue
            if kind == "number" and "integer" in forbidden_types:
                ways.append({"type": kind, InternalKeyword.NOT_INTEGER: True})
            for way in self._ways_of_type(kind, branch, forbidden, keyword):
                ways.append({"type": kind, **way})
        return [{"type": other_types}, *ways] if other_types else ways

    def _ways_of_type(
        self, kind: str, branch: Conjunction, forbidden: Conjunction, keyword: str
    ) -> Iterator[Way]:
        match kind:
            case "string":
                yield from _string_ways(branch, forbidden)
            case "number" | "integer":
                _require_shared(branch, forbidden, "multipleOf")
                yield from map(_past_bound, bounds(forbidden))
            case "array":
                yield from self._array_ways(branch, forbidden, keyword)
            case "object":
                yield from self._object_ways(branch, forbidden, keyword)

    def _array_ways(
        self, branch: Conjunction, forbidden: Conjunction, keyword: str
    ) -> Iterator[Way]:
        _require_shared(branch, forbidden, "uniqueItems")
        if forbidden.present("contains", "unevaluatedItems"):
            raise InexactError
        yield from _count_ways(forbidden, "Items")
        _, most_items = branch.counts("Items")
        prefix_length = max(branch.prefix_length(), forbidden.prefix_length())
        # The last index stands for every item after the prefix.
        for index in range(prefix_length + 1):
            breakable = _breakable(forbidden.item_schemas(index), branch.item_schemas(index))
            if not breakable:
                continue
            if any(schema is False for schema in breakable):
                yield {"minItems": index + 1}
            elif index == prefix_length and (most_items is None or most_items > index + 1):
                # Any of several items could be the one that breaks it.
                raise InexactError
            else:
                any_items = [True] * index
                prefix = [*any_items, self.of(breakable, keyword)]
                yield {"minItems": index + 1, "prefixItems": prefix}

    def _object_ways(
        self, branch: Conjunction, forbidden: Conjunction, keyword: str
    ) -> Iterator[Way]:
        closed = is_closed(branch)
        names = branch.property_names() if closed else forbidden.property_names()
        impossible = forbidden.required.difference(names)
        if impossible:
            # It requires a key that the branch never has, so every object breaks it.
            yield _without_key(min(impossible))
            return
        if forbidden.present("propertyNames", "unevaluatedProperties"):
            raise InexactError
        on_other_keys = forbidden.values("additionalProperties")
        on_other_keys += forbidden.values("patternProperties")
        if not closed and _breakable(on_other_keys, []):
            # Any of endlessly many keys could be the one that breaks it.
            raise InexactError
        yield from _count_ways(forbidden, "Properties")
        yield from map(_without_key, sorted(forbidden.required - branch.required))
        for name in names:
            breakable = _breakable(forbidden.property_schemas(name), branch.property_schemas(name))
            if breakable:
                broken = self.of(breakable, keyword)
                yield {"required": [name], InternalKeyword.MEMBER: (name, broken)}


def _overlaps(kind: str, types: list[str]) -> bool:
    """Whether a value of this type can have one of those types."""
    return kind in types or (kind in _NUMERIC and not _NUMERIC.isdisjoint(types))


def _without_key(name: str) -> Way:
    return {InternalKeyword.MEMBER: (name, False)}


def _past_bound(bound: Bound) -> Way:
    if bound.is_upper:
        return {"minimum" if bound.exclusive else "exclusiveMinimum": bound.limit}
    return {"maximum" if bound.exclusive else "exclusiveMaximum": bound.limit}


def _string_ways(branch: Conjunction, forbidden: Conjunction) -> Iterator[Way]:
    for name in forbidden.values("format"):
        if name in FORMATS and name not in branch.values("format"):
            raise InexactError
    yield from _count_ways(forbidden, "Length")
    for source in forbidden.values("pattern"):
        if not pattern(source).exact:
            raise InexactError
        yield {InternalKeyword.NOT_PATTERN: source}


def _count_ways(forbidden: Conjunction, of: str) -> Iterator[Way]:
    """Too few or too many characters, items or keys."""
    fewest, most = forbidden.counts(of)
    if fewest:
        yield {f"max{of}": fewest - 1}
    if most is not None:
        yield {f"min{of}": most + 1}


def _require_shared(branch: Conjunction, forbidden: Conjunction, keyword: str) -> None:
    """For a keyword that has no opposite. It is no obstacle only if the branch has it too."""
    if any(value and value not in branch.values(keyword) for value in forbidden.values(keyword)):
        raise InexactError


def _breakable(schemas: list[Any], satisfied: list[Any]) -> list[Any]:
    """Those of `schemas` that ask for something, and are not among those already satisfied."""
    comparable = [schema for schema in satisfied if not _is_negation(schema)]
    known = set(map(identity, [True, {}, *comparable]))
    return [schema for schema in schemas if _is_negation(schema) or identity(schema) not in known]


def _is_negation(schema: Any) -> bool:
    """Whether `Negation.of` made it. Such a schema is not JSON, and can't be compared as JSON."""
    return not isinstance(schema, bool) and InternalKeyword.NOT in schema
