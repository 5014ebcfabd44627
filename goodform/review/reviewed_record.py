"""A record as its decisions leave it: which fields are settled, and what may be exported."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

from goodform import jsontext
from goodform.audit.reasons import Reason
from goodform.contracts.rules.rule_set import RuleResult
from goodform.records.decision import Decision
from goodform.records.record import FieldAudit, Record, ReviewResult
from goodform.records.run_folder import Json
from goodform.review.editors import Editors
from goodform.review.field_history import FieldHistory, in_force, is_blank
from goodform.review.policy import ReviewPolicy
from goodform.review.schema_words import objection
from goodform.schema import json_pointer
from goodform.schema.fields import in_schema_order

State = Literal["open", "second", "rule", "done"]
"""In the state "second" a field has one approval, and waits for a second approver.

In the state "rule" it is approved, but a rule over it still fails and nobody has accepted that.
"""


class ReviewedRecord(FieldHistory):
    """Judges a record's decisions by what its contract asks."""

    def __init__(
        self, record: Record, policy: ReviewPolicy, history: Sequence[Decision] = ()
    ) -> None:
        super().__init__(record, policy.document, history)
        self.policy = policy

    def add(self, decision: Decision) -> None:
        old_data = self.data
        super().add(decision)
        self.__dict__.pop("held_by_rules", None)
        if self.data is not old_data:
            self.__dict__.pop("rules", None)
            self.__dict__.pop("editors", None)

    def replayed(self, history: Sequence[Decision]) -> "ReviewedRecord":
        """The same record with other decisions."""
        return ReviewedRecord(self.record, self.policy, history)

    @functools.cached_property
    def editors(self) -> Editors:
        return Editors(self.policy.document, self.data)

    @functools.cached_property
    def rules(self) -> dict[str, RuleResult]:
        return {} if self.record.status == "failed" else self.policy.rules.check(self.data)

    def unaccepted_rules(self) -> dict[str, RuleResult]:
        """Those that fail, and that no reviewer has knowingly left so."""
        accepted: set[str] = set()
        for decision in in_force(self.history):
            if decision.action not in ("keep", "skip"):
                # What was accepted was other figures.
                accepted -= self.policy.rules_reading(decision.reach)
            accepted.update(decision.detail.get("accepted_rules", ()))
        return {
            name: rule
            for name, rule in self.rules.items()
            if rule.state == "failed" and name not in accepted
        }

    def fields_of(self, rule: RuleResult) -> list[str]:
        """A rule that names an object is about the fields in it, but one of a list is not."""
        fields = [pointer for pointer in rule.pointers if pointer in self.fields]
        for named in rule.pointers:
            if named not in self.fields:
                fields += [each for each in self.fields if json_pointer.is_under(each, named)]
        return fields

    @functools.cached_property
    def held_by_rules(self) -> set[str]:
        """One field of each failing rule that no other field would keep in the queue."""
        held: set[str] = set()
        for rule in self.unaccepted_rules().values():
            asked = [
                pointer
                for pointer in self.fields_of(rule)
                if self.fields[pointer].flagged or self.is_changed(pointer)
            ]
            if asked and all(self._approval(pointer) == "done" for pointer in asked):
                held.add(min(asked, key=lambda pointer: pointer.count("/")))
        return held

    def explain_rule(self, name: str) -> str:
        return self.policy.rules.explain(name, self.data)

    def objection_to(self, pointer: str, value: Any) -> str | None:
        """Why the schema doesn't allow this value here, in words for a reviewer."""
        if value is None and self.editors.may_be_left_out(pointer):
            return None
        fault = self.policy.validator.fault_at(self.editors.node(pointer), value)
        return objection(fault) if fault else None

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

    def is_unfilled(self, pointer: str) -> bool:
        """Whether a reviewer added it as a blank that must not stay so without a decision."""
        field = self.fields[pointer]
        if field.origin is not None or field.approvers:
            return False
        is_needed = self.policy.requires(pointer) or bool(self.policy.rules_reading(pointer))
        return is_needed or self.is_in_blank_item(pointer)

    def is_in_blank_item(self, pointer: str) -> bool:
        item = json_pointer.enclosing_item(self.data, pointer)
        return item is not None and is_blank(json_pointer.find(self.data, item))

    def is_waiting(self, pointer: str) -> bool:
        """Whether it holds its record back from an export."""
        state = self.state(pointer)
        if state == "open":
            return self.fields[pointer].flagged or self.is_unfilled(pointer)
        return state != "done"

    def approvers_needed(self, pointer: str) -> int:
        field = self.fields[pointer]
        changed = self.is_changed(pointer)
        if changed or field.flagged or field.was_flagged:
            return self.policy.approvers(pointer, changed=changed)
        return 1

    def state(self, pointer: str) -> State:
        approval = self._approval(pointer)
        return "rule" if approval == "done" and pointer in self.held_by_rules else approval

    def audit_of(self, pointer: str) -> FieldAudit:
        """The model's audit, with the reason for which the review itself holds the field."""
        audit = self.fields[pointer].audit
        if self.is_unfilled(pointer):
            return replace(audit, reasons=(Reason.EMPTY_ITEM.code,))
        if self.state(pointer) == "rule" and Reason.RULE_FAILED.code not in audit.reasons:
            return replace(audit, reasons=(*audit.reasons, Reason.RULE_FAILED.code))
        return audit

    def merged(self) -> Record:
        """The record with its reviewed data. A field stays flagged until it is settled."""
        if not in_force(self.history):
            review = ReviewResult(decisions=tuple(self.history), keys=tuple(self.record.fields))
            return replace(self.record, review=review)
        audits: dict[str, FieldAudit] = {}
        confirmed = []
        changed = []
        for pointer in self.pointers():
            audits[pointer] = replace(self.audit_of(pointer), flagged=self.is_waiting(pointer))
            if self.is_changed(pointer):
                changed.append(pointer)
                audits[pointer] = replace(audits[pointer], span=self.fields[pointer].span)
            elif self.state(pointer) == "done":
                confirmed.append(pointer)
        in_bulk = [pointer for pointer in (*confirmed, *changed) if self.fields[pointer].is_bulk]
        rules = {name: str(rule.state) for name, rule in self.rules.items()}
        return replace(
            self.record.judged_again(audits, rules),
            data=in_schema_order(self.policy.document, self.data),
            required_nulls=self._required_nulls(),
            review=ReviewResult(
                confirmed=tuple(confirmed),
                changed=tuple(changed),
                decisions=tuple(self.history),
                in_bulk=tuple(in_bulk),
                unasked=tuple(at for at in changed if not self.fields[at].flagged),
                keys=tuple(field.key for field in self.fields.values()),
                unchecked_rules=self._unchecked_rules(),
            ),
        )

    def gold(self) -> Json | None:
        """The record's gold row, or None if no person has looked at a field and settled it."""
        # The label of a list covers all that is in it.
        unchecked = {
            above
            for pointer in self.pointers()
            if self.fields[pointer].is_bulk
            or self.fields[pointer].half_done
            or self.is_waiting(pointer)
            for above in json_pointer.ancestors(pointer)
        }
        labelled = [
            pointer
            for pointer in self.pointers()
            if self.state(pointer) == "done" and pointer not in unchecked
        ]
        if not labelled:
            return None
        return {
            "id": self.record.id,
            "source": self.record.source,
            "gold": in_schema_order(self.policy.document, self.data),
            "labelled": labelled,
        }

    def _approval(self, pointer: str) -> State:
        field = self.fields[pointer]
        if not field.approvers or (field.flagged and field.half_done):
            return "open"
        return "done" if len(field.approvers) >= self.approvers_needed(pointer) else "second"

    def _unchecked_rules(self) -> tuple[str, ...]:
        skipped = [name for name, rule in self.rules.items() if rule.state == "skipped"]
        before = self.policy.rules.check(self.record.data) if skipped else {}
        return tuple(name for name in skipped if before[name].state != "skipped")

    def _required_nulls(self) -> tuple[str, ...]:
        """Those of the record's required nulls that nobody has filled in, where they are now."""
        origins = set(self.record.required_nulls)
        return tuple(
            pointer
            for pointer, field in self.fields.items()
            if field.origin in origins and json_pointer.find(self.data, pointer) is None
        )
