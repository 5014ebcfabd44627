"""Makes every field of a schema nullable, so that a model can say that a value is absent."""

from collections.abc import Iterator
from typing import Any

from goodform.contracts.forced_fields import DESCRIBING_IN_PLACE, Forcing, reached, settle
from goodform.schema.conjunction import branches
from goodform.schema.document import SchemaDocument

# These describe values. `if`, `not` and `contains` ask questions about them, and stay as they are.
_DESCRIBING = (
    *("properties", "patternProperties", "additionalProperties", "unevaluatedProperties"),
    *("items", "prefixItems", "additionalItems", "unevaluatedItems", *DESCRIBING_IN_PLACE),
)
_OPAQUE = ("$ref", "$dynamicRef", "$recursiveRef", "allOf", "not", "if", "then", "else")


def make_nullable(schema: Any, forcing: Forcing | None = None) -> Any:
    """Return a copy in which each declared property may be null, unless it is forced.

    The tag of a union's branch stays as it is, because it says which branch is meant.
    """
    document = SchemaDocument(schema)
    root = document.root
    tags = {id(tag) for n in reached(document, root, _DESCRIBING) for tag in _tags(document, n)}

    def fields_in(start: Any) -> list[dict[str, Any]]:
        nodes = reached(document, start, _DESCRIBING)
        fields = (f for node in nodes for f in node.get("properties", {}).values())
        others = (f for f in fields if isinstance(f, dict) and id(f) not in tags)
        return [field for field in others if not _allows_null(document, field)]

    kept, bans = settle(document, forcing, fields_in) if forcing else (set(), [])
    for field in fields_in(root):
        if id(field) not in kept:
            _allow_null(field)
    if bans:
        if "$ref" in root and document.ignores_ref_siblings:
            root["allOf"] = [{"$ref": root.pop("$ref")}]
        root["allOf"] = [*root.get("allOf", ()), *bans]
    return root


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
