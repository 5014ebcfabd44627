"""Warns of what in a schema makes a model invent a value, guess one or write without end."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from goodform.contracts.contract import Contract
from goodform.schema.conjunction import Conjunction
from goodform.schema.document import SchemaDocument
from goodform.schema.walker import SchemaNode

_FALLBACK = re.compile(
    r"(^|[\W_])(others?|unknown|unclear|unspecified|none|n/?a|misc\w*|not[\W_]?"
    r"(stated|specified|mentioned|applicable|given|available))([\W_]|$)",
    re.IGNORECASE,
)
_KEYWORDS_OF_TYPE = {"object": ("properties",), "array": ("items", "prefixItems")}


@dataclass(frozen=True)
class LintWarning:
    code: str
    pointer: str
    """In the data, with `*` for any index or key."""
    schema_pointer: str
    message: str
    advice: str


class _Weakness(NamedTuple):
    """A warning without its pointers."""

    code: str
    message: str
    advice: str


@dataclass(frozen=True)
class _LintedValue:
    """A value that the schema describes, and how its parent holds it."""

    node: SchemaNode
    is_property: bool = False
    required: bool = False


def find_warnings(contract: Contract) -> list[LintWarning]:
    """What is inside a definition is reported once, at the first pointer that uses it."""
    document = SchemaDocument(contract.json_schema)
    found: dict[tuple[str, str], LintWarning] = {}
    for value in _walk(document):
        pointer = value.node.pointer
        for code, message, advice in _weaknesses(value, contract):
            warning = LintWarning(code, pointer, _schema_pointer(value.node), message, advice)
            found.setdefault((code, pointer), warning)
    return list(found.values())


def _schema_pointer(node: SchemaNode) -> str:
    """Where the node's first subschema is written."""
    for branch in node.branches:
        for part in branch.parts:
            # A part that was added in unfolding the schema has keywords that are not strings.
            if all(isinstance(keyword, str) for keyword in part):
                return node.document.pointer(part)
    return ""


def _described_as(node: SchemaNode, type_name: str) -> SchemaNode:
    """The branches for objects or for arrays. One without `type` must have that type's keywords."""
    keywords = ("type", *_KEYWORDS_OF_TYPE[type_name])
    return node.of_type(type_name).where(
        lambda branch: branch.literals() is None and branch.present(*keywords)
    )


def _walk(document: SchemaDocument) -> Iterator[_LintedValue]:
    """Every value, parents first, entering each definition once."""
    entered: set[tuple[int, ...]] = set()

    def enter(branch: Conjunction, *keywords: str) -> bool:
        """Whether the branch has any of these keywords, and is met for the first time."""
        identity = tuple(id(part) for part in branch.parts if part.keys() & keywords)
        if not identity or identity in entered:
            return False
        entered.add(identity)
        return True

    pending = [_LintedValue(SchemaNode.root(document))]
    while pending:
        value = pending.pop()
        yield value
        children: list[_LintedValue] = []
        for branch in _described_as(value.node, "object").branches:
            if enter(branch, "properties", "required", "additionalProperties"):
                children += _members(value.node.only(branch))
        for branch in _described_as(value.node, "array").branches:
            if enter(branch, "items", "prefixItems"):
                children += map(_LintedValue, value.node.only(branch).items())
        pending += [child for child in reversed(children) if child.node]


def _members(node: SchemaNode) -> Iterator[_LintedValue]:
    for name in node.property_names():
        yield _LintedValue(node.member(name), is_property=True, required=node.requires(name))
    if any(schema is not True for schema in node.values("additionalProperties")):
        yield _LintedValue(node.additional_member())


def _weaknesses(value: _LintedValue, contract: Contract) -> Iterator[_Weakness]:
    node = value.node
    # A constant, such as the tag of a union's branch, is not read from the document.
    if node.is_closed() and len(node.choices()) == 1:
        return
    if value.required:
        yield from _cannot_be_absent(node, contract)
    if _lacks_fallback(node):
        yield _Weakness(
            "enum_without_fallback",
            "a model must pick one of the choices, even where none fits",
            'Add a choice such as "other", or null.',
        )
    if value.is_property and not any(text.strip() for text in node.descriptions()):
        yield _Weakness(
            "missing_description",
            "the model sees only its name",
            "Add a `description` that says what it means and how documents word it.",
        )
    for branch in _described_as(node, "object").branches:
        yield from _open_object(branch)
    for branch in _described_as(node, "array").branches:
        yield from _unbounded_array(branch)


def _cannot_be_absent(node: SchemaNode, contract: Contract) -> Iterator[_Weakness]:
    mode = contract.mode(node.pointer, contract.on_absent or "allow")
    if mode == "review" or node.allows_null() or _may_be_empty(node):
        return
    if mode == "force":
        advice = "Allow null, or change `on_absent: force`."
    else:
        advice = (
            "Allow null. Extraction does so for you unless `on_absent` is `force`, and the "
            "chat routes never do."
        )
    message = "required and not nullable, so a model must invent it where a document lacks it"
    yield _Weakness("cannot_be_absent", message, advice)


def _may_be_empty(node: SchemaNode) -> bool:
    """An object counts as such, since its members get warnings of their own."""
    if _described_as(node, "object"):
        return True
    return any(branch.counts("Items")[0] == 0 for branch in _described_as(node, "array").branches)


def _lacks_fallback(node: SchemaNode) -> bool:
    choices = node.choices()
    if not node.is_closed() or node.allows_null():
        return False
    if all(isinstance(choice, bool) for choice in choices):
        return False
    return not any(_FALLBACK.search(str(choice)) for choice in choices)


def _open_object(branch: Conjunction) -> Iterator[_Weakness]:
    others = branch.values("additionalProperties") + branch.values("unevaluatedProperties")
    _, max_properties = branch.counts("Properties")
    if False in others or max_properties is not None:
        return
    if others or not branch.values("properties"):
        yield _Weakness(
            "open_object",
            "the model chooses keys of its own, and may not stop",
            "List the `properties` and set `additionalProperties: false`, or `maxProperties`.",
        )
    else:
        yield _Weakness(
            "open_object",
            "other keys are valid, although goodform generates none",
            "Set `additionalProperties: false`, so that other tools read it the same way.",
        )


def _unbounded_array(branch: Conjunction) -> Iterator[_Weakness]:
    is_closed_tuple = False in branch.item_schemas(branch.prefix_length())
    _, max_items = branch.counts("Items")
    if max_items is None and not is_closed_tuple:
        yield _Weakness(
            "unbounded_array",
            "a model that repeats itself runs into the token limit",
            "Set `maxItems` well above the longest list that you expect.",
        )
