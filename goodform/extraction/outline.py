"""Writes a schema as an indented list of fields, in fewer tokens than its JSON takes."""

from collections.abc import Iterator
from typing import Any

from goodform import jsontext
from goodform.schema.conjunction import Conjunction, branches
from goodform.schema.document import SchemaDocument
from goodform.schema.keywords import TYPES

_LIMITS = (
    *("format", "pattern", "minLength", "maxLength", "minItems", "maxItems", "uniqueItems"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
)
_SPELT_FORMATS = {"date": "YYYY-MM-DD", "time": "HH:MM:SSZ", "date-time": "YYYY-MM-DDTHH:MM:SSZ"}
_MAX_CHOICES = 200


def outline(schema: SchemaDocument, only: str | None = None) -> str:
    """Every field is shown as nullable, so that a model can say null even where a mask won't."""
    options = branches(schema, [schema.root])
    writer = _Outline(schema)
    heading = _description(options)
    if any(option.types() != ["object"] for option in options):
        heading = f"The answer is {writer.kind(options)}. {heading}".strip()
    fields = "\n".join(writer.below(options, "", "the answer", only))
    return "\n\n".join(filter(None, [heading, fields and f"Fields:\n{fields}"]))


class _Outline:
    def __init__(self, schema: SchemaDocument) -> None:
        self._schema = schema
        self._shown: dict[tuple[int, ...], str] = {}

    def kind(self, options: list[Conjunction], depth: int = 0) -> str:
        kinds = (kind for option in options for kind in self._kinds(option, depth))
        return " or ".join(dict.fromkeys(kinds)) or "null"

    def below(
        self, options: list[Conjunction], indent: str, owner: str, only: str | None = None
    ) -> Iterator[str]:
        """The lines for the fields inside a value, and inside its items."""
        objects = self._objects(options)
        for number, option in enumerate(objects):
            if len(objects) > 1:
                yield f"{indent}{'or' if number else 'either'}:"
            # A definition is spelt out once, which also ends recursion.
            identity = tuple(map(id, option.values("properties")))
            if identity in self._shown:
                yield f"{indent}(the same fields as {self._shown[identity]})"
                continue
            self._shown[identity] = owner
            for name in option.property_names() if only is None else [only]:
                if inner := branches(self._schema, option.property_schemas(name)):
                    kind = f"{self.kind(inner)} or null".removeprefix("null or ")
                    yield f"{indent}- {name} ({kind}): {_description(inner)}".removesuffix(": ")
                    yield from self.below(inner, indent + "  ", name)

    def _objects(self, options: list[Conjunction], depth: int = 0) -> list[Conjunction]:
        found = [option for option in options if option.values("properties")]
        for option in options:
            if depth < 3 and (option.values("items") or option.values("prefixItems")):
                for index in range(option.prefix_length() + 1):
                    found += self._objects(self._items(option, index), depth + 1)
        return found

    def _items(self, option: Conjunction, index: int) -> list[Conjunction]:
        return branches(self._schema, option.item_schemas(index))

    def _kinds(self, option: Conjunction, depth: int) -> Iterator[str]:
        if (literals := option.literals()) is not None:
            choices = [jsontext.dumps(value) for value in literals if value is not None]
            more = ", ..." if len(choices) > _MAX_CHOICES else ""
            if choices:
                yield ("one of " if choices[1:] else "") + ", ".join(choices[:_MAX_CHOICES]) + more
            return
        types = [name for name in option.types() if name != "null"]
        if len(types) == len(TYPES) - 2:
            types = ["object" if option.values("properties") else "any value"]
        limits = "".join(f", {_limit(k, v)}" for k in _LIMITS for v in option.values(k))
        for name in types:
            if name != "array" or depth == 3:
                yield name + limits
            elif length := option.prefix_length():
                items = (self.kind(self._items(option, n), depth + 1) for n in range(length))
                yield f"list of [{', '.join(items)}]{limits}"
            else:
                yield f"list of {self.kind(self._items(option, 0), depth + 1)}{limits}"


def _description(options: list[Conjunction]) -> str:
    texts = (text for option in options for text in option.values("description"))
    return " ".join(" ".join(dict.fromkeys(texts)).split())


def _limit(keyword: str, value: Any) -> str:
    if keyword == "format" and value in _SPELT_FORMATS:
        return f"written as {_SPELT_FORMATS[value]}"
    return f"{keyword} {value if isinstance(value, str) else jsontext.dumps(value)}"
