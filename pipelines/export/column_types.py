"""The type of each field, from the schema alone, so that it can't drift with the data."""

import enum
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from goodform.errors import InputError
from goodform.regular.pattern import pattern
from goodform.schema import json_pointer
from goodform.schema.conjunction import Conjunction, branches
from goodform.schema.document import SchemaDocument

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
        return _OPEN_SCALE if self.decimal_places is None else self.decimal_places

    def walk(self) -> Iterator["ColumnType"]:
        yield self
        for member in self.members.values():
            yield from member.walk()


def column_type_of(schema: Any, as_text: Sequence[str] = ()) -> ColumnType:
    """`as_text` has the pointers of fields that are to be text, whatever the schema says."""
    document = SchemaDocument(schema)
    root = _TypeFinder(document, as_text).column_type(branches(document, [document.root]), "", ())
    known = {column_type.pointer for column_type in root.walk()}
    for pointer in as_text:
        if not any(pointer == k or (k in as_text and pointer.startswith(f"{k}/")) for k in known):
            raise InputError(f"--as-text: the schema has no field '{pointer}'")
    return root


@dataclass
class _TypeFinder:
    document: SchemaDocument
    as_text: Sequence[str]
    fields: int = 0

    def column_type(
        self, options: list[Conjunction], at: str, above: tuple[set[int], ...]
    ) -> ColumnType:
        self.fields += 1
        by_type: dict[str, list[Conjunction]] = {}
        for option in options:
            for name in _types(option):
                by_type.setdefault(name, []).append(option)
        if at in self.as_text or not by_type:
            return ColumnType(ColumnKind.TEXT, at)
        if by_type.keys() not in ({"object"}, {"array"}):
            return _scalar(by_type, at)

        [(name, options)] = by_type.items()
        nodes = {id(p) for o in options for p in o.parts if "properties" in p or "items" in p}
        recursive = bool(nodes) and nodes in above
        if recursive or len(above) >= _MAX_DEPTH or self.fields > _MAX_FIELDS:
            return ColumnType(ColumnKind.JSON, at)
        inner = self._members(options) if name == "object" else {"*": self._items(options)}
        members = {
            step: self.column_type(found, json_pointer.join([step], at), (*above, nodes))
            for step, found in inner.items()
        }
        kind = ColumnKind.OBJECT if name == "object" else ColumnKind.LIST
        return ColumnType(kind if members else ColumnKind.JSON, at, members=members)

    def _members(self, options: list[Conjunction]) -> dict[str, list[Conjunction]]:
        """Empty for a map, and for a union of objects with different fields."""
        names = [[*o.property_names(), *o.conditional_names(self.document)] for o in options]
        if any(set(other) != set(names[0]) for other in names):
            return {}
        return {
            name: [b for o in options for b in branches(self.document, o.property_schemas(name))]
            for name in names[0]
        }

    def _items(self, options: list[Conjunction]) -> list[Conjunction]:
        return [
            branch
            for option in options
            for index in range(option.prefix_length() + 1)[: option.counts("Items")[1]]
            for branch in branches(self.document, option.item_schemas(index))
        ]


def _types(option: Conjunction) -> set[str]:
    """Without null, since every column may be null."""
    if (literals := option.literals()) is not None:
        names = {str: "string", bool: "boolean", int: "number", float: "number"}
        return {names.get(type(value), "any") for value in literals if value is not None}
    if not option.values("type"):
        if option.values("properties"):
            return {"object"}
        if option.present("items", "prefixItems"):
            return {"array"}
    return {"number" if name == "integer" else name for name in option.types()} - {"null"}


def _scalar(by_type: dict[str, list[Conjunction]], at: str) -> ColumnType:
    if by_type.keys() == {"boolean"}:
        return ColumnType(ColumnKind.BOOLEAN, at)
    if by_type.keys() == {"number"}:
        return _number(by_type["number"], at)
    if by_type.keys() == {"number", "string"}:
        numerals = all(map(_holds_numerals, by_type["string"]))
        return ColumnType(ColumnKind.DECIMAL if numerals else ColumnKind.NUMBER_OR_TEXT, at)
    if by_type.keys() == {"string"}:
        kinds = set(map(_string_kind, by_type["string"]))
        return ColumnType(kinds.pop() if len(kinds) == 1 else ColumnKind.TEXT, at)
    return ColumnType(ColumnKind.JSON, at)


def _string_kind(option: Conjunction) -> ColumnKind:
    formats = option.values("format")
    if "decimal" in formats or any(_PYDANTIC_DECIMAL in p for p in option.values("pattern")):
        return ColumnKind.DECIMAL
    if "date" in formats:
        return ColumnKind.DATE
    return ColumnKind.TIMESTAMP if "date-time" in formats else ColumnKind.TEXT


def _holds_numerals(option: Conjunction) -> bool:
    tests = [pattern(source).matches for source in option.values("pattern")]
    return _string_kind(option) is ColumnKind.DECIMAL or any(
        any(map(matches, _NUMERALS)) and not any(map(matches, _NOT_NUMERALS)) for matches in tests
    )


def _number(options: list[Conjunction], at: str) -> ColumnType:
    each = list(map(_decimal_places, options))
    decimal_places = max(n or 0 for n in each)
    if None in each or decimal_places >= DECIMAL_DIGITS:
        return ColumnType(ColumnKind.FLOAT, at)
    named = [v for o in options for k in _BOUNDS for v in (*o.values(k), *(o.literals() or ()))]
    wide = any(isinstance(v, int | float) and not INT64.start <= v < INT64.stop for v in named)
    return (
        ColumnType(ColumnKind.DECIMAL, at, decimal_places)
        if decimal_places or wide
        else ColumnType(ColumnKind.INTEGER, at)
    )


def _decimal_places(option: Conjunction) -> int | None:
    """How many decimal places a number can have, or None for any."""
    literals = option.literals()
    if "number" not in option.types() or (literals and float not in map(type, literals)):
        return 0
    steps = (Decimal(repr(step)).normalize() for step in option.values("multipleOf"))
    return min((max(0, -int(step.as_tuple().exponent)) for step in steps), default=None)
