"""Warns of what in a schema makes a model invent, guess or run on."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from goodform.contracts.contract import Contract
from goodform.schema import json_pointer
from goodform.schema.conjunction import Conjunction, branches
from goodform.schema.document import SchemaDocument

_FALLBACK = re.compile(
    r"(^|[\W_])(others?|unknown|unclear|unspecified|none|n/?a|misc\w*|not[\W_]?"
    r"(stated|specified|mentioned|applicable|given|available))([\W_]|$)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Advice:
    code: str
    pointer: str
    """In the data, with `*` for any index or key."""
    schema_pointer: str
    message: str
    advice: str


@dataclass(frozen=True)
class _Place:
    pointer: str
    options: list[Conjunction]
    is_member: bool = False
    required: bool = False

    def of(self, kind: str) -> list[Conjunction]:
        """Those of no `type` count only where they have the keywords of one."""
        own = ("properties",) if kind == "object" else ("items", "prefixItems")
        return [
            option
            for option in self.options
            if kind in option.types() and option.literals() is None and option.present("type", *own)
        ]


def advise(contract: Contract) -> list[Advice]:
    """What is inside a definition is reported once, at the first place that uses it."""
    schema = SchemaDocument(contract.json_schema)
    found: dict[tuple[str, str], Advice] = {}
    for place in _places(schema):
        first = next((p for o in place.options for p in o.parts if _is_users(p)), schema.root)
        for code, message, advice in _faults(place, contract):
            own = Advice(code, place.pointer, schema.pointer(first), message, advice)
            found.setdefault((code, place.pointer), own)
    return list(found.values())


def _is_users(part: dict[object, object]) -> bool:
    return all(isinstance(keyword, str) for keyword in part)


def _places(schema: SchemaDocument) -> Iterator[_Place]:
    pending = [_Place("", branches(schema, [schema.root]))]
    seen: set[tuple[int, ...]] = set()

    def is_new(option: Conjunction, *keywords: str) -> bool:
        identity = tuple(id(part) for part in option.parts if part.keys() & keywords)
        new = identity not in seen
        seen.add(identity)
        return new and bool(identity)

    while pending:
        yield (place := pending.pop())
        below = []
        for option in place.of("object"):
            if is_new(option, "properties", "required", "additionalProperties"):
                for name in option.property_names():
                    inner = branches(schema, option.property_schemas(name))
                    at = json_pointer.join([name], place.pointer)
                    below.append(_Place(at, inner, True, name in option.required))
                if others := [s for s in option.values("additionalProperties") if s is not True]:
                    below.append(_Place(f"{place.pointer}/*", branches(schema, others)))
        for option in place.of("array"):
            if is_new(option, "items", "prefixItems"):
                for index in range((length := option.prefix_length()) + 1):
                    at = f"{place.pointer}/{'*' if index == length else index}"
                    below.append(_Place(at, branches(schema, option.item_schemas(index))))
        pending += [inner for inner in reversed(below) if inner.options]


def _faults(place: _Place, contract: Contract) -> Iterator[tuple[str, str, str]]:
    lists = [option.literals() for option in place.options]
    choices = [value for values in lists for value in values or ()]
    is_closed = None not in lists
    # A constant, such as the tag of a union's branch, is not read from the document.
    if is_closed and len(choices) == 1:
        return
    nullable = any(option.allows_null() for option in place.options)
    may_be_empty = place.of("object") or any(not o.counts("Items")[0] for o in place.of("array"))
    mode = contract.mode(place.pointer, contract.on_absent or "allow")
    if place.required and not nullable and not may_be_empty and mode != "review":
        yield (
            "cannot_be_absent",
            "required and not nullable, so a model must invent it where a document lacks it",
            "Allow null, or change `on_absent: force`."
            if mode == "force"
            else "Allow null. Extraction does so for you unless `on_absent` is `force`, and the "
            "chat routes never do.",
        )
    has_fallback = nullable or any(_FALLBACK.search(str(value)) for value in choices)
    if is_closed and not has_fallback and not all(isinstance(v, bool) for v in choices):
        yield (
            "enum_without_fallback",
            "a model must pick one of the choices, even where none fits",
            'Add a choice such as "other", or null.',
        )
    if place.is_member and not any(
        str(text).strip() for option in place.options for text in option.values("description")
    ):
        yield (
            "missing_description",
            "the model sees only its name",
            "Add a `description` that says what it means and how documents word it.",
        )
    for option in place.of("object"):
        others = option.values("additionalProperties") + option.values("unevaluatedProperties")
        if False in others or option.counts("Properties")[1] is not None:
            continue
        if others or not option.values("properties"):
            yield (
                "open_object",
                "the model chooses keys of its own, and may not stop",
                "List the `properties` and set `additionalProperties: false`, or `maxProperties`.",
            )
        else:
            yield (
                "open_object",
                "other keys are valid, although goodform generates none",
                "Set `additionalProperties: false`, so that other tools read it the same way.",
            )
    for option in place.of("array"):
        is_tuple = False in option.item_schemas(option.prefix_length())
        if option.counts("Items")[1] is None and not is_tuple:
            yield (
                "unbounded_array",
                "a model that repeats itself runs into the token limit",
                "Set `maxItems` well above the longest list that you expect.",
            )
