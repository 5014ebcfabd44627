"""Checks that the options under a contract's `fields` can take effect at their pointers."""

from collections.abc import Sequence

from goodform.errors import ContractError
from goodform.schema import json_pointer
from goodform.schema.document import SchemaDocument
from goodform.schema.walker import SchemaNode, declared_schemas, declares_item


def check_pointer(schema: SchemaDocument, pattern: str, mask_options: Sequence[str]) -> None:
    """Raises ContractError unless options can take effect at this pointer.

    `mask_options` names those that change the mask. The mask can treat an item or a key differently
    from its siblings only if the schema describes it separately.
    """
    parent = SchemaNode.root(schema)
    if not parent.at(pattern):
        raise ContractError(f"`fields` names {pattern}, which the schema does not declare")
    for step in json_pointer.steps(pattern):
        _check_step(parent, step, pattern, mask_options)
        parent = parent.at(json_pointer.join([step]))


def _check_step(parent: SchemaNode, step: str, pattern: str, mask_options: Sequence[str]) -> None:
    owner = parent.pointer or "the answer"
    # The branches that allow the step without naming it describe either a list or a map.
    unnamed = [
        branch
        for branch in parent.branches
        if declared_schemas(branch, step) != [False] and step not in branch.property_names()
    ]
    lists = [branch for branch in unnamed if declares_item(branch, step)]
    if step == "*":
        if unnamed and not lists:
            reason = f"* stands for a list index, and {owner} is an object"
            raise ContractError(f"`fields` names {pattern}, but {reason}; name {owner} itself")
        return
    if not mask_options:
        return
    names = " and ".join(f"`{name}`" for name in mask_options)
    if any(int(step) >= branch.prefix_length() for branch in lists):
        reason = f"can't single out item {step} of {owner}, whose items share one schema"
        raise ContractError(f"{names} at {pattern} {reason}; write * for the index")
    if len(lists) < len(unnamed):
        reason = f"can't single out the key '{step}' of {owner}"
        raise ContractError(f"{names} at {pattern} {reason}; declare it in `properties`")
