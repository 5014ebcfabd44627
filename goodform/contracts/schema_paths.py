"""Walks a schema by the places in its data."""

from collections.abc import Iterable
from typing import Any

from goodform.errors import ContractError
from goodform.schema import json_pointer
from goodform.schema.conjunction import Conjunction, branches
from goodform.schema.document import SchemaDocument


def options_at(schema: SchemaDocument, pattern: str) -> list[Conjunction]:
    """The branches that may apply at a pointer. Empty where the schema declares no such place."""
    options = branches(schema, [schema.root])
    for step in json_pointer.steps(pattern):
        options = [b for option in options for b in branches(schema, _below(option, step))]
    return options


def _below(option: Conjunction, step: str) -> list[Any]:
    if "object" in option.types() and (
        step in option.property_names()
        or option.values("patternProperties")
        or any(option.values("additionalProperties"))
    ):
        return option.property_schemas(step)
    if _is_index(option, step):
        return option.item_schemas(option.prefix_length() if step == "*" else int(step)) or [True]
    return [False]


def _is_index(option: Conjunction, step: str) -> bool:
    types, most = option.types(), option.counts("Items")[1]
    if "array" not in types or not (option.present("items", "prefixItems") or len(types) < 3):
        return False
    return step == "*" or (json_pointer.is_index(step) and (most is None or int(step) < most))


def check_pointer(schema: SchemaDocument, pattern: str, masking: Iterable[str]) -> None:
    """Raises ContractError unless options can take effect at this pointer.

    `masking` names those that change the mask, which tells apart only what the schema does.
    """
    if not options_at(schema, pattern):
        raise ContractError(f"`fields` names {pattern}, which the schema does not declare")
    names = " and ".join(f"`{name}`" for name in masking)
    steps = json_pointer.steps(pattern)
    for depth, step in enumerate(steps):
        above = json_pointer.join(steps[:depth])
        owner, options = above or "the answer", options_at(schema, above)
        unnamed = [
            option
            for option in options
            if _below(option, step) != [False] and step not in option.property_names()
        ]
        lists = [option for option in unnamed if _is_index(option, step)]
        if step == "*":
            if unnamed and not lists:
                reason = f"* stands for a list index, and {owner} is an object"
                raise ContractError(f"`fields` names {pattern}, but {reason}; name {owner} itself")
        elif names and any(int(step) >= option.prefix_length() for option in lists):
            reason = f"can't single out item {step} of {owner}, whose items share one schema"
            raise ContractError(f"{names} at {pattern} {reason}; write * for the index")
        elif names and len(lists) < len(unnamed):
            reason = f"can't single out the key '{step}' of {owner}"
            raise ContractError(f"{names} at {pattern} {reason}; declare it in `properties`")
