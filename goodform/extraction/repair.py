"""Repairs an answer where the model and the document together speak against it.

Greedy decoding weighs null against all other values at once, and small models follow the nulls of
their examples. So they both invent values and pass over ones that are plainly labelled.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Set
from dataclasses import replace
from typing import Any

from goodform.audit.reasons import Reason
from goodform.audit.signals import labels, nulls, position, presence, spelling
from goodform.audit.signals.support import Support
from goodform.extraction.leaked_items import without_items
from goodform.records.record import FieldAudit, Reading
from goodform.schema import json_pointer
from goodform.schema.fields import Field

_UNSUPPORTED = {presence.NOT_IN_TEXT, presence.CHOICE_NOT_IN_TEXT, presence.UNMENTIONED}
_STATED = {nulls.CHOICE_NAMED, nulls.LABELLED_NUMBER}
_DOUBTFUL = {
    position.SHARED_SPAN,
    labels.NO_LABEL,
    labels.OTHER_LABEL,
    presence.OTHER_CHOICE,
    spelling.AGAINST_LOCALE,
}
_MOST_CHANGES = 50


class Repair:
    """An answer under repair. Each change is kept only if the answer stays valid."""

    def __init__(
        self,
        data: Any,
        observed: Mapping[str, FieldAudit],
        weigh: Callable[[Any], tuple[list[Field], dict[str, Support]]],
        is_valid: Callable[[Any], bool],
    ) -> None:
        """`observed` is what the model did. `weigh` gives an answer's fields and their support."""
        self.data = data
        self.observed = dict(observed)
        self._weigh = weigh
        self._is_valid = is_valid
        self._fields, self._supports = weigh(data)

    def withhold_inventions(self, overridden: Set[str], copied: Set[str]) -> None:
        """Puts null in place of values that seem invented, unless they are whole list items.

        `overridden` has the pointers where the mask overrode the model. `copied` has patterns.
        """
        forced = {
            f.pointer for f in self._fields if f.pointer in overridden and f.pattern in copied
        }
        invented = [
            field
            for field in self._fields
            if field.item != field.pointer and self._seems_invented(field, field.pointer in forced)
        ]
        for field in invented[:_MOST_CHANGES]:
            emptied = self._with({field.pointer: None})
            if self._is_valid(emptied):
                self.data = emptied
                self.observed[field.pointer] = replace(
                    self.observed[field.pointer], withheld=Reading(field.value)
                )

    def doubtful_nulls(self) -> list[Field]:
        """The nulls that the model wrote, though the document seems to state a value."""
        doubtful = [
            field
            for field in self._fields
            if self.observed[field.pointer].probability is not None
            and not _STATED.isdisjoint(self._supports[field.pointer].signals)
        ]
        return doubtful[:_MOST_CHANGES]

    def fill_in(self, values: Mapping[str, Any]) -> None:
        """`values` were given when null was not allowed. The document must bear them out."""
        offered = {
            pointer: value
            for pointer, value in values.items()
            if self._is_valid(self._with({pointer: value}))
        }
        if not offered:
            return
        _, supports = self._weigh(self._with(offered))
        for pointer, value in offered.items():
            support = supports[pointer]
            if not support.span or not _DOUBTFUL.isdisjoint(support.signals):
                continue
            filled = self._with({pointer: value})
            if self._is_valid(filled):
                self.data = filled
                self.observed[pointer] = _after_second_look(self.observed[pointer])

    def drop_leaked_items(self) -> None:
        """Comes last, since the items after a dropped one get new pointers."""
        leaked = defaultdict(list)
        for field in self._fields:
            is_leaked = presence.FROM_EXAMPLE in self._supports[field.pointer].signals
            if is_leaked and field.item == field.pointer:
                leaked[json_pointer.parent(field.pointer)].append(field.pointer)
        for list_pointer, pointers in leaked.items():
            data, observed = without_items(self.data, self.observed, list_pointer, pointers)
            if self._is_valid(data):
                self.data, self.observed = data, observed

    def _with(self, values: Mapping[str, Any]) -> Any:
        data = self.data
        for pointer, value in values.items():
            data = json_pointer.put(data, pointer, value)
        return data

    def _seems_invented(self, field: Field, is_forced_copy: bool) -> bool:
        signals = self._supports[field.pointer].signals
        if presence.FROM_EXAMPLE in signals:
            return True
        # The mask turns an invention into whatever the document has that begins like it.
        is_forced = is_forced_copy and labels.MATCHING_LABEL not in signals
        is_unsupported = (
            not _UNSUPPORTED.isdisjoint(signals) and presence.NEARLY_IN_TEXT not in signals
        )
        if field.value is None or not (is_forced or is_unsupported):
            return False
        observed = self.observed[field.pointer]
        return (observed.null_probability or 0) > (observed.probability or 0)


def _after_second_look(observed: FieldAudit) -> FieldAudit:
    """The probability so far was that of null, and the new value gets the rest."""
    null_probability = observed.probability or 0
    return replace(
        observed,
        reasons=(Reason.SECOND_LOOK.code,),
        probability=round(1 - null_probability, 4),
        null_probability=null_probability,
    )
