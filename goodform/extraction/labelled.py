"""A document with the values that a person has checked."""

from dataclasses import dataclass, field
from typing import Any

from goodform.schema import json_pointer
from goodform.schema.json_pointer import MISSING


@dataclass(frozen=True)
class LabelledText:
    id: str
    text: str
    data: Any
    labelled: tuple[str, ...] | None = None
    """The pointers or patterns of the checked values. None means all that `data` has."""
    places: dict[str, list[dict[str, str]]] = field(default_factory=dict)
    """By field, the surroundings of each place where the text spells its value."""
    is_spare: bool = False
    """Whether it is only kept for the next round of learning, since it did not help."""

    def label(self, pointer: str) -> Any:
        """The checked value, or MISSING. The members of a checked null are null."""
        if self.labelled is not None and not any(
            json_pointer.is_within(pointer, pattern) for pattern in self.labelled
        ):
            return MISSING
        for above in json_pointer.ancestors(pointer):
            value = json_pointer.find(self.data, above, MISSING)
            if value is not MISSING:
                return value if above == pointer or value is None else MISSING
        return MISSING
