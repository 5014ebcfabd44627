"""Walks a schema by the places in its data."""

from collections.abc import Iterator
from typing import Any

from goodform import jsontext
from goodform.grammar.schema.conjunction import Conjunction, branches
from goodform.grammar.schema.document import SchemaDocument


def options_at(schema: SchemaDocument, pattern: str) -> list[Conjunction]:
    """The branches that may apply at a pointer. Empty where the schema declares no such place."""
    options = branches(schema, [schema.root])
    for step in jsontext.steps(pattern):
        options = [b for option in options for b in branches(schema, _below(option, step))]
    return options


def _below(option: Conjunction, step: str) -> list[Any]:
    types = option.types()
    if "object" in types and (
        step in option.property_names()
        or option.values("patternProperties")
        or any(option.values("additionalProperties"))
    ):
        return option.property_schemas(step)
    if "array" in types and _describes_items(option) and (step == "*" or step.isdecimal()):
        return option.item_schemas(option.prefix_length() if step == "*" else int(step)) or [True]
    return [False]


def _describes_items(option: Conjunction) -> bool:
    return bool(option.present("items", "prefixItems")) or len(option.types()) < 3


def declared_fields(schema: SchemaDocument) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each property's subschema, once for every pointer that reaches it short of recursion."""

    def below(schemas: list[Any], at: str, above: frozenset[int]) -> Iterator[tuple[str, Any]]:
        for option in branches(schema, schemas):
            for properties in option.values("properties"):
                for name, own in properties.items():
                    if isinstance(own, dict):
                        yield (here := jsontext.pointer([name], at)), own
                        if id(own) not in above:
                            yield from below([own], here, above | {id(own)})
            if option.present("items", "prefixItems"):
                for index in range((length := option.prefix_length()) + 1):
                    items = option.item_schemas(index)
                    if not (ids := frozenset(map(id, items))) <= above:
                        step = "*" if index == length else index
                        yield from below(items, f"{at}/{step}", above | ids)

    return below([schema.root], "", frozenset())
