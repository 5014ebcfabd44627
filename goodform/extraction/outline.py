"""Writes a schema as an indented list of fields, in fewer tokens than its JSON takes."""

from collections.abc import Iterator
from typing import Any

from goodform import jsontext
from goodform.extraction.field_kinds import description_of
from goodform.schema.conjunction import Conjunction
from goodform.schema.document import SchemaDocument
from goodform.schema.keywords import TYPES
from goodform.schema.walker import SchemaNode

_LIMITS = (
    *("format", "pattern", "minLength", "maxLength", "minItems", "maxItems", "uniqueItems"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
)
_DATE_LAYOUTS = {"date": "YYYY-MM-DD", "time": "HH:MM:SSZ", "date-time": "YYYY-MM-DDTHH:MM:SSZ"}
# Null is written apart, and a number may be an integer.
_ANY_TYPE = [name for name in TYPES if name not in ("null", "integer")]
_MAX_CHOICES = 200
_MAX_LIST_DEPTH = 3

_Listed = dict[tuple[int, ...], str]
"""For each definition whose fields have been listed, the name under which they stand."""


def outline(schema: SchemaDocument, only: str | None = None) -> str:
    """Lists all the fields, or `only` one of the top level.

    Every field is shown as nullable, so that a model can say null even where a mask won't.
    """
    root = SchemaNode.root(schema)
    heading = description_of(root)
    if any(branch.types() != ["object"] for branch in root.branches):
        heading = f"The answer is {_type_phrase(root)}. {heading}".strip()
    sections = [heading] if heading else []
    if lines := list(_field_lines(root, "the answer", "", {}, only)):
        sections.append("\n".join(["Fields:", *lines]))
    return "\n\n".join(sections)


def _field_lines(
    node: SchemaNode, owner: str, indent: str, listed: _Listed, only: str | None = None
) -> Iterator[str]:
    """The lines for the fields inside a value, and inside its items."""
    objects = _objects(node)
    for number, alternative in enumerate(objects):
        if len(objects) > 1:
            yield f"{indent}either:" if number == 0 else f"{indent}or:"
        # A definition is listed once, which also ends recursion.
        identity = tuple(map(id, alternative.values("properties")))
        if identity in listed:
            yield f"{indent}(the same fields as {listed[identity]})"
            continue
        listed[identity] = owner
        names = alternative.property_names() if only is None else [only]
        for name in names:
            if member := alternative.member(name):
                phrase = f"{_type_phrase(member)} or null".removeprefix("null or ")
                yield f"{indent}- {name} ({phrase}): {description_of(member)}".removesuffix(": ")
                yield from _field_lines(member, name, indent + "  ", listed)


def _objects(node: SchemaNode, list_depth: int = 0) -> list[SchemaNode]:
    """Each kind of object with fields that a value may be, or may hold as an item."""
    found = node.where(lambda branch: branch.values("properties")).alternatives()
    if list_depth < _MAX_LIST_DEPTH:
        lists = node.where(lambda branch: branch.present("items", "prefixItems"))
        for alternative in lists.alternatives():
            for item in alternative.items():
                found += _objects(item, list_depth + 1)
    return found


def _type_phrase(node: SchemaNode, list_depth: int = 0) -> str:
    """Such as `integer or list of string, maxItems 3`."""
    phrases: list[str] = []
    for branch in node.branches:
        phrases += _branch_phrases(node, branch, list_depth)
    return " or ".join(dict.fromkeys(phrases)) or "null"


def _branch_phrases(node: SchemaNode, branch: Conjunction, list_depth: int) -> Iterator[str]:
    if (literals := branch.literals()) is not None:
        if choices := [jsontext.dumps(value) for value in literals if value is not None]:
            yield _choices_phrase(choices)
        return
    types = [name for name in branch.types() if name != "null"]
    if types == _ANY_TYPE:
        types = ["object" if branch.values("properties") else "any value"]
    limits = "".join(
        f", {_limit_phrase(keyword, value)}"
        for keyword in _LIMITS
        for value in branch.values(keyword)
    )
    for name in types:
        if name == "array" and list_depth < _MAX_LIST_DEPTH:
            yield _list_phrase(node.only(branch), list_depth + 1) + limits
        else:
            yield name + limits


def _choices_phrase(choices: list[str]) -> str:
    if len(choices) == 1:
        return choices[0]
    more = ", ..." if len(choices) > _MAX_CHOICES else ""
    return f"one of {', '.join(choices[:_MAX_CHOICES])}{more}"


def _list_phrase(node: SchemaNode, list_depth: int) -> str:
    if length := node.prefix_length():
        items = [_type_phrase(node.item(index), list_depth) for index in range(length)]
        return f"list of [{', '.join(items)}]"
    return f"list of {_type_phrase(node.rest_item(), list_depth)}"


def _limit_phrase(keyword: str, value: Any) -> str:
    if keyword == "format" and value in _DATE_LAYOUTS:
        return f"written as {_DATE_LAYOUTS[value]}"
    return f"{keyword} {value if isinstance(value, str) else jsontext.dumps(value)}"
