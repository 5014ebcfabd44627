"""A record as its decisions leave it.

Only the decisions are stored, and they are replayed over the model's record. So no other state
has to be updated when a save is undone, or when the record is rescored.
"""

import dataclasses
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from goodform import jsontext
from goodform.records.decision import Decision
from goodform.records.record import FieldAudit, Record, ReviewResult
from goodform.records.run_folder import Json
from goodform.review.policy import ReviewPolicy
from goodform.schema import json_pointer
from goodform.schema.fields import in_schema_order, list_fields
from goodform.schema.json_pointer import MISSING

State = Literal["open", "second", "done"]
"""A field in the state "second" has one approval, and waits for a second approver."""

_NO_AUDIT = FieldAudit()


def in_force(history: Sequence[Decision]) -> list[Decision]:
    """The decisions that have not been undone."""
    undone = {decision.detail["undoes"] for decision in history if decision.action == "undo"}
    return [
        decision
        for decision in history
        if decision.action != "undo" and decision.save not in undone
    ]


@dataclass
class ReviewedField:
    """One field, which keeps its audit when the items of a list move."""

    origin: str | None
    """Its pointer in the model's data, or None if a reviewer added it."""
    audit: FieldAudit
    approvers: list[str] = dataclasses.field(default_factory=list)
    """Who has approved the value that it has now."""
    skippers: list[str] = dataclasses.field(default_factory=list)
    reshaped: bool = False
    """It is a list, and an item was inserted or deleted."""
    half_done: bool = False
    """It was reshaped, and nobody has confirmed since that the list is right."""

    @property
    def flagged(self) -> bool:
        return self.audit.flagged

    def approve(self, reviewer: str, *, is_new_value: bool = False) -> None:
        """Earlier approvals don't count for a new value."""
        if is_new_value:
            self.approvers = []
        if reviewer not in self.approvers:
            self.approvers = [*self.approvers, reviewer]
        self.skippers = []
        self.half_done = False


class ReviewedRecord:
    """The model's `record`, with the `data` and `fields` that its decisions have made of it."""

    def __init__(
        self, record: Record, policy: ReviewPolicy, history: Sequence[Decision] = ()
    ) -> None:
        self.record = record
        self.policy = policy
        self.history = list(history)
        self.data: Any = record.data
        self.fields = {
            pointer: ReviewedField(pointer, audit) for pointer, audit in record.fields.items()
        }
        self.removed: list[ReviewedField] = []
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
        listed = self._listed_under("")
        if not self._has_all_fields:
            self._add_unaudited(listed)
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

    def original(self, field: ReviewedField) -> Any:
        """The value that the model gave."""
        return None if field.origin is None else json_pointer.find(self.record.data, field.origin)

    def is_changed(self, pointer: str) -> bool:
        field = self.fields[pointer]
        if not field.approvers:
            return False
        current = json_pointer.find(self.data, pointer)
        original = self.original(field)
        if isinstance(current, list) and isinstance(original, list) and not field.reshaped:
            # A change inside an item is that field's, and not the list's.
            return len(current) != len(original)
        return field.origin is None or not jsontext.same(current, original)

    def approvers_needed(self, pointer: str) -> int:
        changed = self.is_changed(pointer)
        if changed or self.fields[pointer].flagged:
            return self.policy.approvers(pointer, changed=changed)
        return 1

    def state(self, pointer: str) -> State:
        field = self.fields[pointer]
        if not field.approvers or (field.flagged and field.half_done):
            return "open"
        return "done" if len(field.approvers) >= self.approvers_needed(pointer) else "second"

    def other_value(self, pointer: str) -> Any:
        """The first of the audit's other answers that differs from the model's, or MISSING."""
        field = self.fields[pointer]
        audit = field.audit
        for answer in (audit.unconstrained, audit.withheld, audit.independent, *audit.alternatives):
            if answer and not jsontext.same(answer.value, self.original(field)):
                return answer.value
        return MISSING

    def merged(self) -> Record:
        """The record with its reviewed data. A field stays flagged until it is settled."""
        if not in_force(self.history):
            return replace(self.record, review=ReviewResult(decisions=tuple(self.history)))
        audits: dict[str, FieldAudit] = {}
        confirmed = []
        changed = []
        for pointer in self.pointers():
            field = self.fields[pointer]
            state = self.state(pointer)
            is_waiting = state == "second" or (field.flagged and state == "open")
            audits[pointer] = replace(field.audit, flagged=is_waiting)
            if self.is_changed(pointer):
                changed.append(pointer)
                audits[pointer] = replace(audits[pointer], span=None)
            elif state == "done":
                confirmed.append(pointer)
        rules = {name: rule.state for name, rule in self.policy.rules(self.data).items()}
        return replace(
            self.record.judged_again(audits, dict(rules)),
            data=in_schema_order(self.policy.document, self.data),
            required_nulls=self._required_nulls(),
            review=ReviewResult(tuple(confirmed), tuple(changed), tuple(self.history)),
        )

    def gold(self) -> Json | None:
        """The record's gold row, or None if no field is settled."""
        labelled = [pointer for pointer in self.pointers() if self.state(pointer) == "done"]
        if not labelled:
            return None
        return {
            "id": self.record.id,
            "source": self.record.source,
            "gold": in_schema_order(self.policy.document, self.data),
            "labelled": labelled,
        }

    def _required_nulls(self) -> tuple[str, ...]:
        """Those of the record's required nulls that nobody has filled in, where they are now."""
        origins = set(self.record.required_nulls)
        return tuple(
            pointer
            for pointer, field in self.fields.items()
            if field.origin in origins and json_pointer.find(self.data, pointer) is None
        )

    def _apply(self, decision: Decision) -> None:
        if not self._has_all_fields:
            self._add_unaudited(self._listed_under(""))
        pointer, reviewer = decision.pointer, decision.reviewer
        match decision.action:
            case "keep":
                self._field_at(pointer).approve(reviewer)
            case "skip":
                self._field_at(pointer).skippers.append(reviewer)
            case "insert":
                self._insert_item(pointer, decision.detail["value"], reviewer)
            case "delete":
                self._delete_item(pointer, reviewer)
            case _:
                self._replace(pointer, decision.detail.get("value", MISSING), reviewer)

    def _add_unaudited(self, pointers: Iterable[str]) -> None:
        for pointer in pointers:
            self._field_at(pointer)
        self._has_all_fields = True

    def _field_at(self, pointer: str) -> ReviewedField:
        """Adds the field if it is not known yet."""
        if pointer not in self.fields:
            self.fields[pointer] = ReviewedField(pointer, _NO_AUDIT)
        return self.fields[pointer]

    def _listed_under(self, parent: str) -> list[str]:
        """The fields that the schema finds in the current data, at or below a pointer."""
        listed = list_fields(self.policy.document, self.data)
        return [field.pointer for field in listed if json_pointer.is_under(field.pointer, parent)]

    def _replace(self, target: str, value: Any, reviewer: str) -> None:
        old_data = self.data
        self.data = json_pointer.put(old_data, target, value)
        old_value = json_pointer.find(old_data, target)
        if isinstance(old_value, dict | list) or isinstance(value, dict | list):
            affected = self._listed_under(target)
        else:
            affected = [target]
        if target in self.fields and target not in affected:
            affected.append(target)
        self._remove_under(target, keep=affected)
        for pointer in affected:
            differs = _differs(
                json_pointer.find(old_data, pointer), json_pointer.find(self.data, pointer)
            )
            if differs or pointer == target or pointer not in self.fields:
                field = self.fields.setdefault(pointer, ReviewedField(None, _NO_AUDIT))
                field.approve(reviewer, is_new_value=differs)

    def _insert_item(self, pointer: str, value: Any, reviewer: str) -> None:
        parent, index = _list_and_index(pointer)
        items = json_pointer.find(self.data, parent) or []
        self.data = json_pointer.put(self.data, parent, [*items[:index], value, *items[index:]])
        self._shift_items(parent, index, 1)
        for added in self._listed_under(pointer):
            self.fields[added] = ReviewedField(None, _NO_AUDIT, [reviewer])
        self._mark_reshaped(parent, reviewer)

    def _delete_item(self, pointer: str, reviewer: str) -> None:
        parent, index = _list_and_index(pointer)
        items = json_pointer.find(self.data, parent) or []
        self.data = json_pointer.put(self.data, parent, [*items[:index], *items[index + 1 :]])
        self._remove_under(pointer)
        self._shift_items(parent, index, -1)
        self._mark_reshaped(parent, reviewer)

    def _shift_items(self, parent: str, start: int, shift: int) -> None:
        """Renumbers the fields in a list's items, from the index `start` on."""

        def shifted(pointer: str) -> str:
            if pointer == parent or not json_pointer.is_under(pointer, parent):
                return pointer
            step, slash, rest = pointer.removeprefix(f"{parent}/").partition("/")
            if int(step) < start:
                return pointer
            return json_pointer.join([int(step) + shift], parent) + slash + rest

        self.fields = {shifted(pointer): field for pointer, field in self.fields.items()}

    def _mark_reshaped(self, pointer: str, reviewer: str) -> None:
        field = self._field_at(pointer)
        field.approve(reviewer, is_new_value=True)
        field.reshaped = True
        field.half_done = True

    def _remove_under(self, parent: str, keep: Sequence[str] = ()) -> None:
        for pointer in list(self.fields):
            if json_pointer.is_under(pointer, parent) and pointer not in keep:
                self.removed.append(self.fields.pop(pointer))


def _list_and_index(pointer: str) -> tuple[str, int]:
    return json_pointer.parent(pointer), int(json_pointer.steps(pointer)[-1])


def _differs(old: Any, new: Any) -> bool:
    """Lists differ only by their length, since what is in their items counts as other fields."""
    if isinstance(old, list) and isinstance(new, list):
        return len(old) != len(new)
    return not jsontext.same(old, new)
