"""Checks that `goodform certify` has drawn: of a whole document, or of one field."""

from collections.abc import Iterable
from dataclasses import dataclass

from goodform import jsontext
from goodform.records.record import FieldAudit
from goodform.review.reviewed_record import ReviewedRecord
from goodform.schema import json_pointer


@dataclass(frozen=True)
class Check:
    """Only decisions that were made after it was drawn count towards it."""

    field: str | None
    """The field's `key`, or None for the whole document."""
    rank: float
    """Its random number. Checks count in this order."""
    since: int
    """How long the record's history was when it was drawn."""

    def unseen(self, reviewed: ReviewedRecord) -> list[str]:
        """The pointers of its fields that nobody has decided since."""
        saves = {decision.save for decision in reviewed.history[self.since :]}
        return [
            pointer
            for pointer in reviewed.pointers()
            if self.field in (None, reviewed.fields[pointer].key)
            and reviewed.fields[pointer].seen_in not in saves
        ]

    def wrong_fields(self, reviewed: ReviewedRecord) -> list[FieldAudit]:
        """The audits of its fields that have been changed or removed since."""
        drawn = reviewed.replayed(reviewed.history[: self.since])
        if jsontext.same(drawn.data, reviewed.data):
            return []
        now = {field.key: pointer for pointer, field in reviewed.fields.items()}
        wrong = []
        for pointer, field in drawn.fields.items():
            if self.field not in (None, field.key):
                continue
            before = json_pointer.find(drawn.data, pointer)
            after = json_pointer.find(reviewed.data, now.get(field.key, pointer))
            if isinstance(before, list) and isinstance(after, list):
                # What is in a list's items counts as other fields.
                before, after = _keys_in(drawn, pointer), _keys_in(reviewed, now.get(field.key, ""))
            if field.key not in now or not jsontext.same(before, after):
                wrong.append(field.audit)
        return wrong or ([FieldAudit()] if self.field is None else [])


def unseen_fields(reviewed: ReviewedRecord, checks: Iterable[Check]) -> dict[str, float]:
    """The pointers that these checks still ask about, each with its check's rank."""
    return {pointer: check.rank for check in checks for pointer in check.unseen(reviewed)}


def _keys_in(reviewed: ReviewedRecord, pointer: str) -> list[str]:
    inside = (at for at in reviewed.pointers() if json_pointer.is_under(at, pointer))
    return [reviewed.fields[at].key for at in inside]
