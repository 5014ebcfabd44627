"""A record as its decisions leave it.

Nothing about a field is kept but the decisions, which are replayed over the model's record. So
undoing a save, or scoring the record anew, needs no bookkeeping of its own.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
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

_NO_AUDIT = FieldAudit()


def in_force(history: Sequence[Decision]) -> list[Decision]:
    undone = {d.detail["undoes"] for d in history if d.action == "undo"}
    return [d for d in history if d.action != "undo" and d.save not in undone]


@dataclass
class ReviewedField:
    """One field, which keeps its audit when the items of a list move."""

    origin: str | None
    """Its pointer in the model's data, if it was there."""
    audit: FieldAudit
    approvers: list[str] = field(default_factory=list)
    """Of the value that it has now."""
    skippers: list[str] = field(default_factory=list)
    reshaped: bool = False
    half_done: bool = False
    """An item was added or removed, and nobody has said yet that the list is now right."""

    @property
    def flagged(self) -> bool:
        return self.audit.flagged

    def approve(self, reviewer: str, *, anew: bool = False) -> None:
        self.approvers = list(dict.fromkeys([*(() if anew else self.approvers), reviewer]))
        self.skippers, self.half_done = [], False


class ReviewedRecord:
    def __init__(
        self, record: Record, policy: ReviewPolicy, history: Sequence[Decision] = ()
    ) -> None:
        self.record = record
        self.policy = policy
        self.history = list(history)
        self.data: Any = record.data
        self.fields = {at: ReviewedField(at, audit) for at, audit in record.fields.items()}
        self.removed: list[ReviewedField] = []
        self._is_whole = False
        for decision in in_force(history):
            self._apply(decision)

    def add(self, decision: Decision) -> None:
        self.history.append(decision)
        self._apply(decision)

    def pointers(self) -> list[str]:
        """Every field, in the schema's order."""
        if self.record.status == "failed":
            return []
        listed = self._listed("")
        if not self._is_whole:
            self._is_whole = True
            self.fields |= {
                at: ReviewedField(at, _NO_AUDIT) for at in listed if at not in self.fields
            }
        order = {at: n for n, at in enumerate(listed)}

        def place(at: str) -> tuple[int, int]:
            inside = (n for other, n in order.items() if json_pointer.is_under(other, at))
            return (order[at], 1) if at in order else (next(inside, len(order)), 0)

        return sorted(self.fields, key=place)

    def original(self, cell: ReviewedField) -> Any:
        return None if cell.origin is None else json_pointer.find(self.record.data, cell.origin)

    def is_changed(self, at: str) -> bool:
        if not (cell := self.fields[at]).approvers:
            return False
        now, then = json_pointer.find(self.data, at), self.original(cell)
        if isinstance(now, list) and isinstance(then, list) and not cell.reshaped:
            # A change inside an item is that field's, and not the list's.
            return len(now) != len(then)
        return cell.origin is None or not jsontext.same(now, then)

    def approvers_needed(self, at: str) -> int:
        changed = self.is_changed(at)
        needs_care = changed or self.fields[at].flagged
        return self.policy.approvers(at, changed=changed) if needs_care else 1

    def state(self, at: str) -> State:
        cell = self.fields[at]
        if not cell.approvers or (cell.flagged and cell.half_done):
            return "open"
        return "done" if len(cell.approvers) >= self.approvers_needed(at) else "second"

    def other(self, at: str) -> Any:
        """The second opinion on a field, or MISSING."""
        cell = self.fields[at]
        readings = cell.audit.unconstrained, cell.audit.withheld, cell.audit.independent
        given = (reading.value for reading in readings if reading)
        then = self.original(cell)
        return next((v for v in given if not jsontext.same(v, then)), MISSING)

    def merged(self) -> Record:
        """The record with its reviewed data. A field stays flagged until it is settled."""
        if not in_force(self.history):
            return replace(self.record, review=ReviewResult(decisions=tuple(self.history)))
        fields: dict[str, FieldAudit] = {}
        confirmed, changed = [], []
        for at in self.pointers():
            cell, state = self.fields[at], self.state(at)
            waits = state == "second" or (cell.flagged and state == "open")
            fields[at] = replace(cell.audit, flagged=waits)
            if self.is_changed(at):
                changed.append(at)
                fields[at] = replace(fields[at], span=None)
            elif state == "done":
                confirmed.append(at)
        was_null = set(self.record.required_nulls)
        nulls = [at for at, cell in self.fields.items() if cell.origin in was_null]
        rules = {name: rule.state for name, rule in self.policy.rules(self.data).items()}
        return replace(
            self.record.judged_again(fields, dict(rules)),
            data=in_schema_order(self.policy.document, self.data),
            required_nulls=tuple(at for at in nulls if json_pointer.find(self.data, at) is None),
            review=ReviewResult(tuple(confirmed), tuple(changed), tuple(self.history)),
        )

    def gold(self) -> Json | None:
        labelled = [at for at in self.pointers() if self.state(at) == "done"]
        names = {"id": self.record.id, "source": self.record.source}
        data = in_schema_order(self.policy.document, self.data)
        return {**names, "gold": data, "labelled": labelled} if labelled else None

    def _apply(self, decision: Decision) -> None:
        if not self._is_whole:
            self.pointers()
        at, reviewer = decision.pointer, decision.reviewer
        match decision.action:
            case "keep":
                self._field_at(at).approve(reviewer)
            case "skip":
                self._field_at(at).skippers.append(reviewer)
            case "insert":
                self._splice(at, [decision.detail["value"]], reviewer)
            case "delete":
                self._splice(at, [], reviewer)
            case _:
                self._replace(at, decision.detail.get("value", MISSING), reviewer)

    def _field_at(self, at: str) -> ReviewedField:
        return self.fields.setdefault(at, ReviewedField(at, _NO_AUDIT))

    def _listed(self, above: str) -> list[str]:
        found = list_fields(self.policy.document, self.data)
        return [each.pointer for each in found if json_pointer.is_under(each.pointer, above)]

    def _replace(self, at: str, value: Any, reviewer: str) -> None:
        before, self.data = self.data, json_pointer.put(self.data, at, value)
        is_nested = any(isinstance(v, dict | list) for v in (json_pointer.find(before, at), value))
        inside = self._listed(at) if is_nested else [at]
        self._remove(
            p for p in self.fields if json_pointer.is_under(p, at) and p != at and p not in inside
        )
        for pointer in dict.fromkeys([*inside, *([at] if at in self.fields else [])]):
            then, now = json_pointer.find(before, pointer), json_pointer.find(self.data, pointer)
            both_lists = isinstance(then, list) and isinstance(now, list)
            differs = len(then) != len(now) if both_lists else not jsontext.same(then, now)
            if differs or pointer == at or pointer not in self.fields:
                self.fields.setdefault(pointer, ReviewedField(None, _NO_AUDIT)).approve(
                    reviewer, anew=differs
                )

    def _splice(self, at: str, inserted: list[Any], reviewer: str) -> None:
        """Inserts one item, or with none, deletes the one at this place."""
        above, index = json_pointer.parent(at), int(at.rpartition("/")[2])
        items = json_pointer.find(self.data, above) or []
        kept_from = index if inserted else index + 1
        self.data = json_pointer.put(
            self.data, above, [*items[:index], *inserted, *items[kept_from:]]
        )
        if not inserted:
            self._remove(pointer for pointer in self.fields if json_pointer.is_under(pointer, at))

        def moved(pointer: str) -> str:
            if not pointer.startswith(f"{above}/"):
                return pointer
            step, slash, rest = pointer.removeprefix(f"{above}/").partition("/")
            shift = (1 if inserted else -1) * (int(step) >= index)
            return f"{above}/{int(step) + shift}{slash}{rest}"

        self.fields = {moved(pointer): cell for pointer, cell in self.fields.items()}
        for pointer in self._listed(at) if inserted else ():
            self.fields[pointer] = ReviewedField(None, _NO_AUDIT, [reviewer])
        whole = self._field_at(above)
        whole.approve(reviewer, anew=True)
        whole.reshaped = whole.half_done = True

    def _remove(self, pointers: Iterable[str]) -> None:
        self.removed += [self.fields.pop(at) for at in list(pointers)]
