"""Replays a record's decisions, to give its data and who has approved each field.

Only the decisions are stored. So no other state has to be updated when a save is undone, or when
the record is rescored.
"""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from goodform import jsontext
from goodform.documents.document import Span
from goodform.records.decision import Decision
from goodform.records.record import FieldAudit, Record
from goodform.review.counterparts import Counterparts, Likeness
from goodform.schema import json_pointer
from goodform.schema.document import SchemaDocument
from goodform.schema.fields import list_pointers
from goodform.schema.json_pointer import MISSING

_NO_AUDIT = FieldAudit()


def in_force(history: Sequence[Decision]) -> list[Decision]:
    """The decisions that have not been undone."""
    undone = {decision.detail["undoes"] for decision in history if decision.action == "undo"}
    return [
        decision
        for decision in history
        if decision.action != "undo" and decision.save not in undone
    ]


def is_blank(value: Any) -> bool:
    """Whether it holds nothing but nulls and empty lists."""
    return all(
        inner is None or isinstance(inner, dict | list) for _, inner in json_pointer.walk(value)
    )


@dataclass(eq=False)
class ReviewedField:
    """One field, which keeps its audit when the items of a list move."""

    origin: str | None
    """Its pointer in the model's data, or None if a reviewer added it."""
    audit: FieldAudit = _NO_AUDIT
    added_in: str = ""
    """When and where a reviewer added it."""
    approvers: list[str] = dataclasses.field(default_factory=list)
    """Who has approved the value that it has now."""
    skippers: list[str] = dataclasses.field(default_factory=list)
    is_bulk: bool = False
    """It was decided only in bulk, so nobody has looked at it."""
    seen_in: str | None = None
    """The last save in which a person decided it by itself."""
    was_flagged: bool = False
    """It needed two approvers when it got its first, whatever a rescoring has made of its flag."""
    span: Span | None = None
    """Where the reviewer found the value that they gave it."""
    reshaped: bool = False
    """It is a list, and an item was inserted, deleted or moved."""
    half_done: bool = False
    """It was reshaped, and nobody has confirmed since that the list is right."""

    @property
    def key(self) -> str:
        """Tells it from the record's other fields, wherever its item has moved."""
        return self.added_in if self.origin is None else self.origin

    @property
    def flagged(self) -> bool:
        return self.audit.flagged

    def approve(self, decision: Decision, *, is_new_value: bool = False) -> None:
        if is_new_value:
            self.reopen()
        was_seen = bool(self.approvers) and not self.is_bulk
        self.is_bulk = decision.is_bulk and not was_seen
        if not decision.is_bulk:
            self.seen_in = decision.save
        if decision.reviewer not in self.approvers:
            self.approvers = [*self.approvers, decision.reviewer]
        if decision.detail.get("needs_second"):
            self.was_flagged = True
        self.skippers = []
        self.half_done = False

    def reopen(self) -> None:
        """Earlier approvals don't count for another value."""
        self.approvers = []
        self.skippers = []
        self.is_bulk = False
        self.seen_in = None
        self.span = None


class FieldHistory:
    """The model's `record`, with the `data` and `fields` that its decisions have made of it."""

    def __init__(self, record: Record, schema: SchemaDocument, history: Sequence[Decision]) -> None:
        self.record = record
        self.history = list(history)
        self.data: Any = record.data
        self.fields = {
            pointer: ReviewedField(pointer, audit) for pointer, audit in record.fields.items()
        }
        self.removed: list[ReviewedField] = []
        self._schema = schema
        self._pointers: list[str] | None = None
        # Finding the fields that have no audit takes a walk of the schema, so it is put off.
        self._has_all_fields = record.status == "failed"
        for decision in in_force(history):
            self._apply(decision)

    def add(self, decision: Decision) -> None:
        self.history.append(decision)
        self._apply(decision)

    def pointers(self) -> list[str]:
        """Every field, in the schema's order."""
        if self.record.status == "failed":
            return []
        if self._pointers is None:
            self._pointers = self._in_order(list_pointers(self._schema, self.data))
        return self._pointers

    def original(self, field: ReviewedField) -> Any:
        """The value that the model gave."""
        return None if field.origin is None else json_pointer.find(self.record.data, field.origin)

    def _in_order(self, listed: list[str]) -> list[str]:
        if not self._has_all_fields:
            for pointer in listed:
                self._field_at(pointer)
            self._has_all_fields = True
        positions = {pointer: position for position, pointer in enumerate(listed)}

        def sort_key(pointer: str) -> tuple[int, int]:
            if pointer in positions:
                return positions[pointer], 1
            # An object goes just before the first field inside it.
            for inner, position in positions.items():
                if json_pointer.is_under(inner, pointer):
                    return position, 0
            return len(positions), 0

        return sorted(self.fields, key=sort_key)

    def _apply(self, decision: Decision) -> None:
        if not self._has_all_fields:
            self.pointers()
        match decision.action:
            case "keep":
                self._field_at(decision.pointer).approve(decision)
            case "skip":
                self._field_at(decision.pointer).skippers.append(decision.reviewer)
            case "insert":
                self._insert_item(decision)
            case "delete":
                self._delete_item(decision)
            case _:
                self._replace(decision)

    def _field_at(self, pointer: str) -> ReviewedField:
        """Adds the field if it is not known yet."""
        if pointer not in self.fields:
            self.fields[pointer] = ReviewedField(pointer)
            self._pointers = None
        return self.fields[pointer]

    def _replace(self, decision: Decision) -> None:
        target, value = decision.pointer, decision.detail.get("value", MISSING)
        old_data, old_value = self.data, json_pointer.find(self.data, target)
        self.data = json_pointer.put(old_data, target, value)
        if isinstance(old_value, dict | list) or isinstance(value, dict | list):
            self._replace_container(old_data, decision)
        elif target in self.fields:
            differs = not jsontext.same(old_value, json_pointer.find(self.data, target))
            self.fields[target].approve(decision, is_new_value=differs)
        else:
            self._add_field(target, decision)
        if target in self.fields and (span := decision.detail.get("span")):
            self.fields[target].span = span[0], span[1]

    def _replace_container(self, old_data: Any, decision: Decision) -> None:
        """Only the values that the reviewer changed are approved. The rest keep their flags."""
        target = decision.pointer
        pointers = list_pointers(self._schema, self.data, target)
        if target in self.fields and target not in pointers:
            pointers.append(target)
        before = self._take_under(target)
        old_values = {field: json_pointer.find(old_data, at) for at, field in before.items()}
        undecided = (at for at, field in before.items() if field.flagged and not field.approvers)
        preferred = {above for at in undecided for above in json_pointer.ancestors(at)}
        in_old_data = Counterparts(old_data, self.data, target, preferred)
        found = self._recognise(pointers, before, in_old_data)

        kept = set(found.values())
        self.removed = [field for field in self.removed if field not in kept]
        self._remove([field for field in before.values() if field not in kept], decision)
        for pointer in pointers:
            if pointer not in found:
                self._add_field(pointer, decision)
                continue
            field = self.fields[pointer] = found[pointer]
            value = json_pointer.find(self.data, pointer)
            if field not in old_values:
                differs = True
            elif isinstance(value, list):
                # What is in a list's items counts as other fields.
                differs = not in_old_data.keeps_items(pointer)
                field.reshaped = field.reshaped or differs
            else:
                differs = not jsontext.same(value, old_values[field])
            if pointer == target:
                field.approve(decision, is_new_value=differs)
            elif differs and self._is_original(field, value):
                field.reopen()
            elif differs:
                field.approve(decision, is_new_value=True)
                field.half_done = isinstance(value, list)

    def _recognise(
        self, pointers: list[str], before: dict[str, ReviewedField], in_old_data: Counterparts
    ) -> dict[str, ReviewedField]:
        """The field that each pointer now stands for. It may be one that was removed earlier."""
        known = [*before.values(), *self.removed]
        by_origin = {field.origin: field for field in known if field.origin is not None}
        in_model_data = Counterparts(self.record.data, self.data, "")
        found: dict[str, ReviewedField] = {}
        taken: set[ReviewedField] = set()
        for likeness in sorted(Likeness, reverse=True):
            for counterparts, fields in ((in_old_data, before), (in_model_data, by_origin)):
                for pointer in pointers:
                    counterpart = None if pointer in found else counterparts.of(pointer)
                    if not counterpart or counterpart.likeness != likeness:
                        continue
                    if (field := fields.get(counterpart.pointer)) and field not in taken:
                        found[pointer] = field
                        taken.add(field)
        return found

    def _is_original(self, field: ReviewedField, value: Any) -> bool:
        return field.origin is not None and jsontext.same(value, self.original(field))

    def _add_field(self, pointer: str, decision: Decision) -> None:
        """A blank is not approved, since nobody has said that the document lacks the value."""
        field = self.fields[pointer] = ReviewedField(None, added_in=f"{decision.at}{pointer}")
        self._pointers = None
        if not is_blank(json_pointer.find(self.data, pointer)):
            field.approve(decision)

    def _insert_item(self, decision: Decision) -> None:
        parent, index = _list_and_index(decision.pointer)
        items = json_pointer.find(self.data, parent) or []
        longer = [*items[:index], decision.detail["value"], *items[index:]]
        self.data = json_pointer.put(self.data, parent, longer)
        self._shift_items(parent, index, 1)
        for added in list_pointers(self._schema, self.data, decision.pointer):
            self._add_field(added, decision)
        self._mark_reshaped(parent, decision)

    def _delete_item(self, decision: Decision) -> None:
        parent, index = _list_and_index(decision.pointer)
        items = json_pointer.find(self.data, parent) or []
        self.data = json_pointer.put(self.data, parent, [*items[:index], *items[index + 1 :]])
        self._remove(list(self._take_under(decision.pointer).values()), decision)
        self._shift_items(parent, index, -1)
        self._mark_reshaped(parent, decision)

    def _shift_items(self, parent: str, start: int, shift: int) -> None:
        """Renumbers the fields in a list's items, from the index `start` on."""
        prefix = f"{parent}/"

        def shifted(pointer: str) -> str:
            if not pointer.startswith(prefix):
                return pointer
            step, slash, rest = pointer.removeprefix(prefix).partition("/")
            return pointer if int(step) < start else f"{prefix}{int(step) + shift}{slash}{rest}"

        self.fields = {shifted(pointer): field for pointer, field in self.fields.items()}
        self._pointers = None

    def _mark_reshaped(self, pointer: str, decision: Decision) -> None:
        field = self._field_at(pointer)
        field.approve(decision, is_new_value=True)
        field.reshaped = True
        field.half_done = True

    def _take_under(self, parent: str) -> dict[str, ReviewedField]:
        """Takes the fields at or below a pointer out of `fields`."""
        inside = [pointer for pointer in self.fields if json_pointer.is_under(pointer, parent)]
        self._pointers = None
        return {pointer: self.fields.pop(pointer) for pointer in inside}

    def _remove(self, fields: list[ReviewedField], decision: Decision) -> None:
        for field in fields:
            field.is_bulk = decision.is_bulk
        self.removed += fields


def _list_and_index(pointer: str) -> tuple[str, int]:
    return json_pointer.parent(pointer), int(json_pointer.steps(pointer)[-1])
