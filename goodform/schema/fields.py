"""Lists the fields of an answer, with what the user's own schema says of each."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from goodform.schema import json_pointer
from goodform.schema.conjunction import Conjunction, branches
from goodform.schema.document import SchemaDocument

_WORDS = ("title", "description")


@dataclass(frozen=True)
class Field:
    pointer: str
    value: Any
    """None also for a declared field that was left out."""
    choices: tuple[Any, ...]
    """The values that the schema lists. A document may put one of them in other words."""
    needs_value: bool
    pattern: str = ""
    """The pointer with `*` for each list index."""
    item: str | None = None
    """The innermost list item that it is in, or is."""
    description: str = ""
    types: frozenset[str] = frozenset()
    is_date: bool = False

    @property
    def name(self) -> str:
        return " ".join(step for step in json_pointer.steps(self.pattern) if step != "*")

    @property
    def is_numeric(self) -> bool:
        return bool(self.types) and self.types <= {"integer", "number"}

    @property
    def is_whole(self) -> bool:
        return self.types == {"integer"}


def list_fields(schema: SchemaDocument, data: Any) -> list[Field]:
    """Every leaf and list of `data`, and every declared field that it leaves out."""
    return list(_fields(_Place(schema, branches(schema, [schema.root]), data), "", "", None))


def in_schema_order(schema: SchemaDocument, data: Any) -> Any:
    """`data` with its keys in the order in which the mask allows them."""
    return _ordered(_Place(schema, branches(schema, [schema.root]), data))


@dataclass(frozen=True)
class _Place:
    """A value, with the branches of the schema that may apply to it."""

    schema: SchemaDocument
    options: list[Conjunction]
    value: Any
    required: bool = True

    def members(self) -> dict[str, "_Place"]:
        if not isinstance(self.value, dict):
            return {}
        objects = [option for option in self.options if "object" in option.types()]
        objects = [o for o in objects if _describes(self.schema, o, self.value)] or objects
        declared = objects[0].property_names() if objects else []
        return {
            name: self._below(
                [option.property_schemas(name) for option in objects],
                self.value.get(name),
                required=bool(objects) and all(name in option.required for option in objects),
            )
            for name in (*declared, *self.value)
        }

    def items(self) -> list["_Place"]:
        arrays = [option for option in self.options if "array" in option.types()]
        return [
            self._below([option.item_schemas(index) for option in arrays], item)
            for index, item in enumerate(self.value if isinstance(self.value, list) else ())
        ]

    def _below(self, schemas: list[list[Any]], value: Any, required: bool = True) -> "_Place":
        options = [branch for parts in schemas for branch in branches(self.schema, parts)]
        return _Place(self.schema, options, value, required)


def _fields(place: _Place, at: str, pattern: str, item: str | None) -> Iterator[Field]:
    members, options = place.members(), place.options
    if not members:
        yield Field(
            at,
            place.value,
            choices=tuple(value for option in options for value in option.literals() or ()),
            needs_value=place.required and not any(option.allows_null() for option in options),
            pattern=pattern,
            item=item,
            description=" ".join(
                dict.fromkeys(t for o in options for k in _WORDS for t in map(str, o.values(k)))
            ),
            types=frozenset(kind for option in options for kind in option.types()) - {"null"},
            is_date=any(f in ("date", "date-time") for o in options for f in o.values("format")),
        )
    for name, inner in members.items():
        step = json_pointer.join([name])
        yield from _fields(inner, at + step, pattern + step, item)
    for index, inner in enumerate(place.items()):
        yield from _fields(inner, f"{at}/{index}", f"{pattern}/*", f"{at}/{index}")


def _ordered(place: _Place) -> Any:
    if isinstance(place.value, dict):
        members = place.members().items()
        return {name: _ordered(inner) for name, inner in members if name in place.value}
    return list(map(_ordered, place.items())) if isinstance(place.value, list) else place.value


def _describes(schema: SchemaDocument, option: Conjunction, value: dict[str, Any]) -> bool:
    """Whether this branch of a union is the one that an object took."""
    if not option.required <= value.keys() <= set(option.property_names()):
        return False
    for name, item in value.items():
        lists = [branch.literals() for branch in branches(schema, option.property_schemas(name))]
        if item is not None and all(values and item not in values for values in lists):
            return False
    return True
