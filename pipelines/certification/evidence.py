"""What a sample of a run shows, whether reviewers or a gold file have judged it."""

from collections import Counter
from dataclasses import dataclass, field

from goodform.records.record import FieldAudit, Record
from goodform.review.certificate import Per

_RANK_DIGITS = 12


def rank_of(key: str) -> float:
    """A random number in [0, 1), from a hash."""
    return float(int(key[:_RANK_DIGITS], 16) / 16**_RANK_DIGITS)


@dataclass
class Population:
    """The records that a bound is about."""

    documents: int = 0
    fields: int = 0
    most_fields: int = 1
    """In one document."""
    unflagged_risks: Counter[float] = field(default_factory=Counter)

    def add(self, record: Record) -> None:
        self.documents += 1
        self.fields += len(record.fields)
        self.most_fields = max(self.most_fields, len(record.fields))
        decided = {*record.review.confirmed, *record.review.changed} if record.review else set()
        for pointer, audit in record.fields.items():
            if audit.risk is not None and pointer not in decided:
                self.unflagged_risks[audit.risk] += 1

    def size(self, per: Per) -> int:
        return self.documents if per == "document" else self.fields


@dataclass
class Evidence:
    population: Population
    units: int
    """How many documents, or fields, the sample was drawn from."""
    findings: list[list[FieldAudit]]
    """For each checked unit in the order of drawing, the audits of its wrong fields."""
    unknown: int = 0
    """Documents or fields that the sample says nothing of, and that count as wrong."""
    fitted_on: int = 0
    """Documents that are left out of the bound."""
    notes: list[str] = field(default_factory=list)
