"""Mends an answer where the model and the document together speak against it.

Greedy decoding weighs null against all other values at once, and small models follow the nulls of
their examples. So they both invent values and pass over ones that are plainly labelled.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from goodform.audit.signals.support import Support
from goodform.records.record import FieldAudit, Reading
from goodform.schema import json_pointer
from goodform.schema.fields import Field

_UNSUPPORTED = {"not_in_text", "choice_not_in_text", "unmentioned"}
_STATED = {"null_choice_named", "null_labelled_number"}
_DOUBTFUL = {"shared_span", "no_label", "other_label", "other_choice", "against_locale"}
_MOST_CHANGES = 50


class Repair:
    """Each change is kept only if the answer stays valid."""

    def __init__(
        self,
        data: Any,
        seen: Mapping[str, FieldAudit],
        weigh: Callable[[Any], tuple[list[Field], dict[str, Support]]],
        is_valid: Callable[[Any], bool],
    ) -> None:
        self.data = data
        self.seen = dict(seen)
        self._weigh = weigh
        self._is_valid = is_valid
        self._fields, self._supports = weigh(data)

    def withhold_inventions(self) -> None:
        invented = [f for f in self._fields if f.item != f.pointer and self._seems_invented(f)]
        for own in invented[:_MOST_CHANGES]:
            if self._is_valid(emptied := json_pointer.put(self.data, own.pointer, None)):
                self.data = emptied
                self.seen[own.pointer] = replace(
                    self.seen[own.pointer], withheld=Reading(own.value)
                )

    def doubtful_nulls(self) -> list[Field]:
        """Those that the model wrote, though the document seems to state a value."""
        nulls = (f for f in self._fields if self.seen[f.pointer].probability is not None)
        return [f for f in nulls if _STATED & self._supports[f.pointer].signals.keys()][
            :_MOST_CHANGES
        ]

    def fill_in(self, values: Mapping[str, Any]) -> None:
        """`values` are the model's, when it may not say null. The document must bear them out."""
        offered = {at: v for at, v in values.items() if self._is_valid(self._with({at: v}))}
        supports = self._weigh(self._with(offered))[1] if offered else {}
        for at, value in offered.items():
            is_borne_out = supports[at].span and not _DOUBTFUL & supports[at].signals.keys()
            if is_borne_out and self._is_valid(filled := self._with({at: value})):
                self.data, null = filled, self.seen[at].probability or 0
                self.seen[at] = replace(
                    self.seen[at],
                    reasons=("second_look",),
                    probability=round(1 - null, 4),
                    null_probability=null,
                )

    def _with(self, values: Mapping[str, Any]) -> Any:
        data = self.data
        for at, value in values.items():
            data = json_pointer.put(data, at, value)
        return data

    def _seems_invented(self, own: Field) -> bool:
        seen, signals = self.seen[own.pointer], self._supports[own.pointer].signals
        is_unsupported = bool(_UNSUPPORTED & signals.keys()) and "nearly_in_text" not in signals
        null_is_likelier = (seen.null_probability or 0) > (seen.probability or 0)
        return "from_example" in signals or (is_unsupported and null_is_likelier)
