"""The type of each field, from the schema alone, so that it can't drift with the data."""

import enum
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from goodform.errors import InputError
from goodform.regular.pattern import pattern
from goodform.schema import json_pointer
from goodform.schema.conjunction import Conjunction
from goodform.schema.document import SchemaDocument
from goodform.schema.walker import SchemaNode

INT64 = range(-(2**63), 2**63)
DECIMAL_DIGITS = 38

_OPEN_SCALE = 18
# Shared definitions can unfold to more columns than any reader takes.
_MAX_DEPTH = 16
_MAX_FIELDS = 10_000
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
_PYDANTIC_DECIMAL = "^(?!^[-+.]*$)"
_NUMERALS = ("1", "1.5", "1.50", "1.500")
_NOT_NUMERALS = ("", "a", "1a", "a1", "1,5", "1,000", "1,000.50", "1 5", "1%", "1-5", "1/5", "$1")


class ColumnKind(enum.Enum):
    TEXT = enum.auto()
    BOOLEAN = enum.auto()
    INTEGER = enum.auto()
    FLOAT = enum.auto()
    DECIMAL = enum.auto()
    NUMBER_OR_TEXT = enum.auto()
    DATE = enum.auto()
    TIMESTAMP = enum.auto()
    JSON = enum.auto()
    OBJECT = enum.auto()
    LIST = enum.auto()


@dataclass(frozen=True)
class ColumnType:
    """The type of a column, or of a field nested in one."""

    kind: ColumnKind
    pointer: str = ""
    """Into a record's data, with `*` for any index."""
    decimal_places: int | None = None
    """Of a decimal, where the schema fixes them."""
    members: dict[str, "ColumnType"] = field(default_factory=dict)
    """An object's fields, or a list's item under the name `*`."""

    @property
    def item(self) -> "ColumnType":
        return self.members["*"]

    @property
    def scale(self) -> int:
        """The decimal places to store."""
        return _OPEN_SCALE if self.decimal_places is None else self.decimal_places

    def walk(self) -> Iterator["ColumnType"]:
        yield self
        for member in self.members.values():
            yield from member.walk()


def column_type_of(schema: Any, as_text: Sequence[str] = ()) -> ColumnType:
    """`as_text` has the pointers of fields that are to be text, whatever the schema says."""
    root = _TypeFinder(as_text).column_type(SchemaNode.root(SchemaDocument(schema)), ())
    known = {column_type.pointer for column_type in root.walk()}
    # What lies inside a field that became text has no column, and may be named all the same.
    text_fields = known.intersection(as_text)
    for pointer in as_text:
        is_inside_text = any(json_pointer.is_under(pointer, above) for above in text_fields)
        if pointer not in known and not is_inside_text:
            raise InputError(f"--as-text: the schema has no field '{pointer}'")
    return root


@dataclass
class _TypeFinder:
    """Walks a schema, and counts its fields so as to stop where there are too many."""

    as_text: Sequence[str]
    fields: int = 0

    def column_type(self, node: SchemaNode, ancestors: tuple[set[int], ...]) -> ColumnType:
        """`ancestors` has the ids of the subschemas of each object and list around this field."""
        self.fields += 1
        pointer = node.pointer
        by_type: dict[str, list[Conjunction]] = {}
        for branch in node.branches:
            for name in _types(branch):
                by_type.setdefault(name, []).append(branch)
        if pointer in self.as_text or not by_type:
            return ColumnType(ColumnKind.TEXT, pointer)
        if by_type.keys() not in ({"object"}, {"array"}):
            return _scalar(by_type, pointer)

        node = node.where(_types)
        ids = _container_ids(node)
        is_recursive = bool(ids) and ids in ancestors
        if is_recursive or len(ancestors) >= _MAX_DEPTH or self.fields > _MAX_FIELDS:
            return ColumnType(ColumnKind.JSON, pointer)
        ancestors = (*ancestors, ids)
        if "array" in by_type:
            item = self.column_type(_any_item(node), ancestors)
            return ColumnType(ColumnKind.LIST, pointer, members={"*": item})
        members = {
            name: self.column_type(node.member(name), ancestors) for name in _member_names(node)
        }
        kind = ColumnKind.OBJECT if members else ColumnKind.JSON
        return ColumnType(kind, pointer, members=members)


def _container_ids(node: SchemaNode) -> set[int]:
    return {
        id(schema)
        for branch in node.branches
        for schema in branch.parts
        if "properties" in schema or "items" in schema
    }


def _member_names(node: SchemaNode) -> list[str]:
    """Empty for a map, and for a union of objects with different fields."""
    first, *others = [
        [*branch.property_names(), *branch.conditional_names(node.document)]
        for branch in node.branches
    ]
    if any(set(names) != set(first) for names in others):
        return []
    return list(dict.fromkeys(first))


def _any_item(node: SchemaNode) -> SchemaNode:
    """Unlike `node.any_item()`, without the items that `maxItems` rules out."""
    found: list[Conjunction] = []
    for branch in node.branches:
        _, max_items = branch.counts("Items")
        for item in node.only(branch).items()[:max_items]:
            found += item.branches
    return SchemaNode(node.document, tuple(found), json_pointer.join(["*"], node.pointer))


def _types(branch: Conjunction) -> set[str]:
    """Without null, since every column may be null."""
    if (literals := branch.literals()) is not None:
        names = {str: "string", bool: "boolean", int: "number", float: "number"}
        return {names.get(type(value), "any") for value in literals if value is not None}
    if not branch.values("type"):
        if branch.values("properties"):
            return {"object"}
        if branch.present("items", "prefixItems"):
            return {"array"}
    return {"number" if name == "integer" else name for name in branch.types()} - {"null"}


def _scalar(by_type: dict[str, list[Conjunction]], pointer: str) -> ColumnType:
    if by_type.keys() == {"boolean"}:
        return ColumnType(ColumnKind.BOOLEAN, pointer)
    if by_type.keys() == {"number"}:
        return _number(by_type["number"], pointer)
    if by_type.keys() == {"number", "string"}:
        numerals = all(map(_holds_numerals, by_type["string"]))
        return ColumnType(ColumnKind.DECIMAL if numerals else ColumnKind.NUMBER_OR_TEXT, pointer)
    if by_type.keys() == {"string"}:
        kinds = set(map(_string_kind, by_type["string"]))
        return ColumnType(kinds.pop() if len(kinds) == 1 else ColumnKind.TEXT, pointer)
    return ColumnType(ColumnKind.JSON, pointer)


def _string_kind(branch: Conjunction) -> ColumnKind:
    formats, patterns = branch.values("format"), branch.values("pattern")
    if "decimal" in formats or any(_PYDANTIC_DECIMAL in source for source in patterns):
        return ColumnKind.DECIMAL
    if "date" in formats:
        return ColumnKind.DATE
    return ColumnKind.TIMESTAMP if "date-time" in formats else ColumnKind.TEXT


def _holds_numerals(branch: Conjunction) -> bool:
    """Whether its strings are plain numbers, as far as a few samples can tell."""
    if _string_kind(branch) is ColumnKind.DECIMAL:
        return True
    tests = [pattern(source).matches for source in branch.values("pattern")]
    return any(
        any(map(matches, _NUMERALS)) and not any(map(matches, _NOT_NUMERALS)) for matches in tests
    )


def _number(branches: list[Conjunction], pointer: str) -> ColumnType:
    by_branch = [_decimal_places(branch) for branch in branches]
    decimal_places = max(count or 0 for count in by_branch)
    if None in by_branch or decimal_places >= DECIMAL_DIGITS:
        return ColumnType(ColumnKind.FLOAT, pointer)
    if decimal_places or any(map(_exceeds_int64, branches)):
        return ColumnType(ColumnKind.DECIMAL, pointer, decimal_places)
    return ColumnType(ColumnKind.INTEGER, pointer)


def _exceeds_int64(branch: Conjunction) -> bool:
    """Whether one of its bounds or choices does."""
    values = [bound for keyword in _BOUNDS for bound in branch.values(keyword)]
    values += branch.literals() or ()
    numbers = (value for value in values if isinstance(value, int | float))
    return not all(INT64.start <= number < INT64.stop for number in numbers)


def _decimal_places(branch: Conjunction) -> int | None:
    """How many decimal places a number can have, or None for any."""
    literals = branch.literals()
    if "number" not in branch.types() or (literals and float not in map(type, literals)):
        return 0
    steps = (Decimal(repr(step)).normalize() for step in branch.values("multipleOf"))
    return min((max(0, -int(step.as_tuple().exponent)) for step in steps), default=None)
