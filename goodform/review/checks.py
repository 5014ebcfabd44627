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

    origin: str | None
    """The field's pointer in the model's data, or None for the whole document."""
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
            if self.origin in (None, reviewed.fields[pointer].origin)
            and reviewed.fields[pointer].seen_in not in saves
        ]

    def wrong_fields(self, reviewed: ReviewedRecord) -> list[FieldAudit]:
        """The audits of its fields that have been changed or removed since."""
        drawn = reviewed.replayed(reviewed.history[: self.since])
        if jsontext.same(drawn.data, reviewed.data):
            return []
        now = {field.origin: pointer for pointer, field in reviewed.fields.items()}
        wrong = []
        for pointer, field in drawn.fields.items():
            if field.origin is None or self.origin not in (None, field.origin):
                continue
            before = json_pointer.find(drawn.data, pointer)
            after = json_pointer.find(reviewed.data, now.get(field.origin, pointer))
            if isinstance(before, list) and isinstance(after, list):
                # What is in a list's items counts as other fields.
                before, after = len(before), len(after)
            if field.origin not in now or not jsontext.same(before, after):
                wrong.append(field.audit)
        # What was wrong may be a value that an earlier reviewer added.
        return wrong or ([FieldAudit()] if self.origin is None else [])


def unseen_fields(reviewed: ReviewedRecord, checks: Iterable[Check]) -> dict[str, float]:
    """The pointers that these checks still ask about, each with its check's rank."""
    return {pointer: check.rank for check in checks for pointer in check.unseen(reviewed)}
