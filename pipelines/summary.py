"""Counts what a run holds, in one pass and in bounded memory."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from goodform import jsontext

_KEPT_RECORDS = 20
_MAX_FIELDS = 500


@dataclass
class FieldCounts:
    values: int = 0
    nulls: int = 0
    flagged: int = 0
    reasons: Counter[str] = field(default_factory=Counter)


@dataclass
class Summary:
    statuses: Counter[str] = field(default_factory=Counter)
    errors: Counter[str] = field(default_factory=Counter)
    required_nulls: int = 0
    fields: dict[str, FieldCounts] = field(default_factory=lambda: defaultdict(FieldCounts))
    first: list[dict[str, Any]] = field(default_factory=list)
    doubtful: list[dict[str, Any]] = field(default_factory=list)

    @property
    def total(self) -> int:
        return self.statuses.total()

    def counts(self) -> dict[str, int]:
        by_status = {status: self.statuses[status] for status in ("ok", "review", "failed")}
        return {"records": self.total, **by_status, "required_nulls": self.required_nulls}


def summarise(records: Iterable[dict[str, Any]]) -> Summary:
    summary = Summary()
    for record in records:
        summary.statuses[record["status"]] += 1
        summary.required_nulls += len(record["required_nulls"])
        if record["error"]:
            summary.errors[record["error"]["code"]] += 1
        if len(summary.first) < _KEPT_RECORDS:
            summary.first.append(record)
        if record["status"] != "ok" and len(summary.doubtful) < _KEPT_RECORDS:
            summary.doubtful.append(record)
        for pointer, value, audit in field_rows(record):
            name = re.sub(r"/\d+(?=/|$)", "/*", pointer)
            # Where a schema lets the model choose keys, there is no end to them.
            known = name in summary.fields or len(summary.fields) < _MAX_FIELDS
            counts = summary.fields[name if known else "(other)"]
            counts.values += 1
            counts.nulls += value is None
            if audit["flagged"]:
                counts.flagged += 1
                counts.reasons.update(audit["reasons"])
    return summary


def field_rows(record: dict[str, Any]) -> list[tuple[str, Any, dict[str, Any]]]:
    """Each field's pointer, value and audit."""
    values = dict(jsontext.walk(record["data"]))
    return [(pointer, values.get(pointer), audit) for pointer, audit in record["fields"].items()]
