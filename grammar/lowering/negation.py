"""Lists the ways in which a value can break a schema, each as a schema."""

from collections.abc import Iterator
from typing import Any

from goodform.grammar.lowering.numbers import BOUNDS, bounds
from goodform.grammar.lowering.objects import is_closed
from goodform.grammar.lowering.scalars import kind_of, scalar_fits
from goodform.jsontext import identity
from goodform.regular.pattern import pattern
from goodform.schema.conjunction import Conjunction, InternalKeyword
from goodform.schema.formats import FORMATS
from goodform.schema.keywords import DEPENDENCIES

Way = dict[Any, Any]


class InexactError(Exception):
    """No schema that a mask can enforce says that this keyword is broken."""


class Negation:
    def __init__(self) -> None:
        self._made: dict[tuple[Any, ...], Way] = {}

    def of(self, schemas: list[Any], keyword: str) -> Way:
        """The same object every time, or lowering a recursive schema would never end."""
        key = keyword, *map(id, schemas)
        return self._made.setdefault(key, {InternalKeyword.NOT: (schemas, keyword)})

    def ways(self, branch: Conjunction, forbidden: Conjunction, keyword: str) -> list[Any]:
        """Schemas of which a value of `branch` satisfies one just if it breaks `forbidden`."""
        shared = set(map(id, branch.parts))
        other = Conjunction(tuple(part for part in forbidden.parts if id(part) not in shared))
        unsettled: tuple[str | InternalKeyword, ...] = (
            InternalKeyword.RIVALS,
            "if",
            *DEPENDENCIES,
            InternalKeyword.NOT,
        )
        if any(map(other.values, unsettled)):
            raise InexactError
        ways: list[Any] = list(other.values("not"))
        if (literals := other.literals()) is not None:
            if any(kind_of(v) in ("array", "object") for v in literals):
                raise InexactError
            fitting = frozenset(identity(v) for v in literals if scalar_fits(other, v))
            return [*ways, {InternalKeyword.NOT_ENUM: fitting}]
        allowed = other.types()
        numeric = {"number", "integer"}
        outside = []
        for kind in branch.types():
            if kind in allowed or (kind in numeric and numeric & {*allowed}):
                if kind == "number" and "integer" in allowed:
                    ways.append({"type": kind, InternalKeyword.NOT_INTEGER: True})
                ways += ({"type": kind, **way} for way in self._as(kind, branch, other, keyword))
            else:
                outside.append(kind)
        return [{"type": outside}, *ways] if outside else ways

    def _as(
        self, kind: str, branch: Conjunction, other: Conjunction, keyword: str
    ) -> Iterator[Way]:
        match kind:
            case "string":
                yield from _string_ways(branch, other)
            case "number" | "integer":
                _require_shared(branch, other, "multipleOf")
                for bound in bounds(other):
                    # The opposite side, and the opposite strictness.
                    yield {BOUNDS[2 * (not bound.is_upper) + (not bound.exclusive)]: bound.limit}
            case "array":
                yield from self._array_ways(branch, other, keyword)
            case "object":
                yield from self._object_ways(branch, other, keyword)

    def _array_ways(self, branch: Conjunction, other: Conjunction, keyword: str) -> Iterator[Way]:
        _require_shared(branch, other, "uniqueItems")
        if other.present("contains", "unevaluatedItems"):
            raise InexactError
        yield from _count_ways(other, "Items")
        length = max(branch.prefix_length(), other.prefix_length())
        for index in range(length + 1):
            own = branch.item_schemas(index)
            if theirs := _beyond(own, other.item_schemas(index)):
                if any(schema is False for schema in theirs):
                    yield {"minItems": index + 1}
                elif index == length and branch.counts("Items")[1] not in range(length + 2):
                    raise InexactError
                else:
                    prefix = [*[True] * index, self.of(theirs, keyword)]
                    yield {"minItems": index + 1, "prefixItems": prefix}

    def _object_ways(self, branch: Conjunction, other: Conjunction, keyword: str) -> Iterator[Way]:
        closed = is_closed(branch)
        names = branch.property_names() if closed else other.property_names()
        if absent := [name for name in sorted(other.required) if name not in names]:
            yield {InternalKeyword.MEMBER: (absent[0], False)}
            return
        on_any_key = [*other.values("additionalProperties"), *other.values("patternProperties")]
        if other.present("propertyNames", "unevaluatedProperties") or (
            _beyond([], on_any_key) and not closed
        ):
            raise InexactError
        yield from _count_ways(other, "Properties")
        for name in sorted(other.required - branch.required):
            yield {InternalKeyword.MEMBER: (name, False)}
        for name in names:
            if theirs := _beyond(branch.property_schemas(name), other.property_schemas(name)):
                yield {"required": [name], InternalKeyword.MEMBER: (name, self.of(theirs, keyword))}


def _string_ways(branch: Conjunction, other: Conjunction) -> Iterator[Way]:
    if {*other.values("format")}.intersection(FORMATS) - {*branch.values("format")}:
        raise InexactError
    yield from _count_ways(other, "Length")
    for source in other.values("pattern"):
        if not pattern(source).exact:
            raise InexactError
        yield {InternalKeyword.NOT_PATTERN: source}


def _count_ways(other: Conjunction, of: str) -> Iterator[Way]:
    fewest, most = other.counts(of)
    if fewest:
        yield {f"max{of}": fewest - 1}
    if most is not None:
        yield {f"min{of}": most + 1}


def _require_shared(branch: Conjunction, other: Conjunction, keyword: str) -> None:
    if any(value and value not in branch.values(keyword) for value in other.values(keyword)):
        raise InexactError


def _beyond(own: list[Any], theirs: list[Any]) -> list[Any]:
    """Those of their schemas that ask for something more."""
    known = set(map(identity, [True, {}, *filter(_is_the_users, own)]))
    return [s for s in theirs if not _is_the_users(s) or identity(s) not in known]


def _is_the_users(schema: Any) -> bool:
    return isinstance(schema, bool) or InternalKeyword.NOT not in schema
