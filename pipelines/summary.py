"""Counts what a run holds, in one pass and in bounded memory."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from goodform import jsontext
from goodform.pipelines.census import scratch_database

_KEPT_RECORDS = 20
_MAX_FIELDS = 500
_INDEX = re.compile(r"/\d+(?=/|$)")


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
    repeated_ids: int = 0
    repeated_examples: dict[str, int] = field(default_factory=dict)
    """The first few, with how often each comes."""
    doubtful: list[dict[str, Any]] = field(default_factory=list)

    @property
    def total(self) -> int:
        return self.statuses.total()

    def counts(self) -> dict[str, int]:
        by_status = {status: self.statuses[status] for status in ("ok", "review", "failed")}
        others = {"required_nulls": self.required_nulls, "repeated_ids": self.repeated_ids}
        return {"records": self.total, **by_status, **others}


def summarise(records: Iterable[dict[str, Any]]) -> Summary:
    summary = Summary()
    with scratch_database() as scratch:
        scratch.execute("create table ids (id)")
        scratch.executemany("insert into ids values (?)", ([_count(summary, r)] for r in records))
        query = "select id, count(*) from ids group by id having count(*) > 1"
        for repeated, count in scratch.execute(query):
            summary.repeated_ids += 1
            if len(summary.repeated_examples) < _KEPT_RECORDS:
                summary.repeated_examples[repeated] = count
    return summary


def _count(summary: Summary, record: dict[str, Any]) -> str:
    """Return the record's id."""
    summary.statuses[record["status"]] += 1
    summary.required_nulls += len(record.get("required_nulls", ()))
    if record["error"]:
        summary.errors[record["error"]["code"]] += 1
    if len(summary.first) < _KEPT_RECORDS:
        summary.first.append(record)
    if record["status"] != "ok" and len(summary.doubtful) < _KEPT_RECORDS:
        summary.doubtful.append(record)
    for pointer, value, audit in field_rows(record) if "fields" in record else ():
        name = _INDEX.sub("/*", pointer)
        # Where a schema lets the model choose keys, there is no end to them.
        known = name in summary.fields or len(summary.fields) < _MAX_FIELDS
        counts = summary.fields[name if known else "(other)"]
        counts.values += 1
        counts.nulls += value is None
        if audit["flagged"]:
            counts.flagged += 1
            counts.reasons.update(audit["reasons"])
    return str(record["id"])


def field_rows(record: dict[str, Any]) -> list[tuple[str, Any, dict[str, Any]]]:
    """Each field's pointer, value and audit."""
    values = dict(jsontext.walk(record["data"]))
    return [(pointer, values.get(pointer), audit) for pointer, audit in record["fields"].items()]
