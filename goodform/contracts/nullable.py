"""Makes every field of a schema nullable, so that a model can say that a value is absent."""

from collections.abc import Iterator
from typing import Any

from goodform.contracts.forced_fields import DESCRIBING_IN_PLACE, Forcing, plan_forcing
from goodform.schema.document import SchemaDocument
from goodform.schema.walker import SchemaNode, reachable

# These describe values. `if`, `not` and `contains` ask questions about them, and stay as they are.
_DESCRIBING = (
    *("properties", "patternProperties", "additionalProperties", "unevaluatedProperties"),
    *("items", "prefixItems", "additionalItems", "unevaluatedItems", *DESCRIBING_IN_PLACE),
)
# Null can't be added to these, so they move into one branch of an `anyOf`, in this order.
_MAY_FORBID_NULL = (
    *("$ref", "$dynamicRef", "$recursiveRef", "allOf"),
    *("not", "if", "then", "else", "oneOf", "const"),
)


def make_nullable(schema: Any, forcing: Forcing | None = None) -> Any:
    """Return a copy in which each declared property may be null, unless it is forced.

    The tag of a union's branch stays as it is, because it says which branch is meant.
    """
    document = SchemaDocument(schema)
    root = document.root
    tag_ids: set[int] = set()
    for subschema in reachable(document, root, _DESCRIBING):
        tag_ids.update(map(id, _union_tags(document, subschema)))

    def fields_lacking_null(start: Any) -> list[dict[str, Any]]:
        return [
            field
            for field in _declared_fields(document, start)
            if id(field) not in tag_ids and not _surely_allows_null(document, field)
        ]

    forced_ids: set[int] = set()
    bans: list[dict[str, Any]] = []
    if forcing:
        forced_ids, bans = plan_forcing(document, forcing, fields_lacking_null)
    for field in fields_lacking_null(root):
        if id(field) not in forced_ids:
            _add_null(field)
    if bans:
        if "$ref" in root and document.ignores_ref_siblings:
            root["allOf"] = [{"$ref": root.pop("$ref")}]
        root["allOf"] = [*root.get("allOf", ()), *bans]
    return root


def _declared_fields(document: SchemaDocument, start: Any) -> Iterator[dict[str, Any]]:
    """The subschema of every property at or below `start`."""
    for schema in reachable(document, start, _DESCRIBING):
        for field in schema.get("properties", {}).values():
            if isinstance(field, dict):
                yield field


def _union_tags(document: SchemaDocument, schema: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The subschemas of the properties that tell apart the objects in this schema's union."""
    options = [*schema.get("oneOf", ()), *schema.get("anyOf", ())]
    union = SchemaNode.of(document, [{"anyOf": options}])
    objects = union.where(lambda branch: branch.values("properties"))
    if len(objects.branches) < 2:
        return
    discriminator = schema.get("discriminator")
    tag_name = discriminator.get("propertyName") if isinstance(discriminator, dict) else None
    for properties in objects.values("properties"):
        for name, field in properties.items():
            if isinstance(field, dict) and (name == tag_name or _is_constant(field)):
                yield field


def _is_constant(field: dict[str, Any]) -> bool:
    return "const" in field or len(field.get("enum", ())) == 1


def _surely_allows_null(document: SchemaDocument, field: dict[str, Any]) -> bool:
    nullable = SchemaNode.of(document, [field]).where(lambda branch: branch.allows_null())
    if nullable.values("not") or nullable.values("if"):
        return False
    # A `oneOf` refuses a null that two of its branches allow.
    is_unambiguous = len(nullable.branches) == 1
    return is_unambiguous or any(not branch.values("oneOf") for branch in nullable.branches)


def _add_null(field: dict[str, Any]) -> None:
    """Edits in place wherever it can, so that references into the field still resolve."""
    if "const" in field and "enum" not in field:
        field["enum"] = [field.pop("const")]
    moved = {key: field.pop(key) for key in _MAY_FORBID_NULL if key in field}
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
