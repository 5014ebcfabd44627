"""Makes every field of a schema nullable, so that a model can say that a value is absent."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

from goodform import jsontext
from goodform.extraction.places import declared_fields
from goodform.grammar.schema.conjunction import branches
from goodform.grammar.schema.document import SchemaDocument
from goodform.grammar.schema.keywords import subschemas

# These describe values. `if`, `not` and `contains` ask questions about them, and stay as they are.
_DESCRIBING = (
    *("properties", "patternProperties", "additionalProperties", "unevaluatedProperties"),
    *("items", "prefixItems", "additionalItems", "unevaluatedItems"),
    *("allOf", "anyOf", "oneOf", "then", "else", "dependentSchemas", "dependencies"),
)
_MOST_PLACES = 100_000
_OPAQUE = ("$ref", "$dynamicRef", "$recursiveRef", "allOf", "not", "if", "then", "else")


def widen(schema: Any, is_forced: Callable[[str], bool] | None = None) -> Any:
    """Return a copy in which each declared property may be null, unless its pointer `is_forced`.

    The tag of a union's branch stays as it is, because it says which branch is meant.
    """
    document = SchemaDocument(schema)
    nodes = _described(document)
    kept = {id(field) for node in nodes for field in _tags(document, node)}
    fields = [
        field
        for node in nodes
        for field in node.get("properties", {}).values()
        if isinstance(field, dict) and id(field) not in kept and not _allows_null(document, field)
    ]
    forced: dict[str, int] = {}
    free = set(map(id, fields))
    if is_forced:
        places = list(itertools.islice(declared_fields(document), _MOST_PLACES))
        forced = {at: id(field) for at, field in places if id(field) in free and is_forced(at)}
        free -= set(forced.values()) - {id(field) for at, field in places if not is_forced(at)}
    for field in fields:
        if id(field) in free:
            _allow_null(field)
    # A definition that is forced in one place only is widened, and null is then forbidden there.
    if bans := [_not_null(jsontext.steps(at)) for at, field in forced.items() if field in free]:
        document.root["allOf"] = [*document.root.get("allOf", ()), *bans]
    return document.root


def _not_null(steps: list[str]) -> dict[str, Any]:
    if not steps:
        return {"type": ["object", "array", "string", "number", "boolean"]}
    inner = _not_null(steps[1:])
    return {"items": inner} if steps[0] == "*" else {"properties": {steps[0]: inner}}


def _tags(document: SchemaDocument, node: dict[str, Any]) -> Iterator[dict[str, Any]]:
    options = branches(document, [{"anyOf": [*node.get("oneOf", ()), *node.get("anyOf", ())]}])
    objects = [option for option in options if option.values("properties")]
    named = node["discriminator"] if isinstance(node.get("discriminator"), dict) else {}
    for option in objects if len(objects) > 1 else ():
        for properties in option.values("properties"):
            for name, field in properties.items():
                if isinstance(field, dict) and (
                    name == named.get("propertyName")
                    or "const" in field
                    or len(field.get("enum", ())) == 1
                ):
                    yield field


def _described(document: SchemaDocument) -> list[dict[str, Any]]:
    found: dict[int, dict[str, Any]] = {}
    pending = [document.root]
    while pending:
        node = pending.pop()
        if isinstance(node, dict) and id(node) not in found:
            found[id(node)] = node
            pending += subschemas(node, _DESCRIBING)
            pending += document.targets(node)
    return list(found.values())


def _allows_null(document: SchemaDocument, field: dict[str, Any]) -> bool:
    """Whether null is certain to pass."""
    options = [option for option in branches(document, [field]) if option.allows_null()]
    if any(option.values("not") or option.values("if") for option in options):
        return False
    return len(options) == 1 or any(not option.values("oneOf") for option in options)


def _allow_null(field: dict[str, Any]) -> None:
    """Edits in place wherever it can, so that references into the field still resolve."""
    if "const" in field and "enum" not in field:
        field["enum"] = [field.pop("const")]
    moved = {key: field.pop(key) for key in (*_OPAQUE, "oneOf", "const") if key in field}
    if moved:
        if "anyOf" in field:
            moved["anyOf"] = field.pop("anyOf")
        field["anyOf"] = [moved]
    if "anyOf" in field:
        field["anyOf"].append({"type": "null"})
    if "enum" in field and None not in field["enum"]:
        field["enum"].append(None)
    if "type" in field:
        names = [field["type"]] if isinstance(field["type"], str) else field["type"]
        field["type"] = names if "null" in names else [*names, "null"]
