"""Takes out of a list the items that the model copied from an example."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from goodform.records.record import FieldAudit, Reading
from goodform.schema import json_pointer


def without_items(
    data: Any, observed: Mapping[str, FieldAudit], list_pointer: str, leaked: Sequence[str]
) -> tuple[Any, dict[str, FieldAudit]]:
    """`leaked` are the pointers of plain items. The list as it was is kept as `withheld`."""
    items = json_pointer.find(data, list_pointer)
    pointers = [f"{list_pointer}/{index}" for index in range(len(items))]
    kept = [index for index, pointer in enumerate(pointers) if pointer not in leaked]
    audits = {
        pointer: audit
        for pointer, audit in observed.items()
        if json_pointer.parent(pointer) != list_pointer or not pointer
    }
    audits[list_pointer] = replace(observed[list_pointer], withheld=Reading(items))
    for new, old in enumerate(kept):
        audits[pointers[new]] = observed.get(pointers[old], FieldAudit())
    return json_pointer.put(data, list_pointer, [items[index] for index in kept]), audits
