"""Counts what a run holds, in one pass and in bounded memory."""

import functools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from goodform.audit.comparison import agree_throughout
from goodform.audit.grounding import search
from goodform.audit.reasons import Reason
from goodform.pipelines.runs.scratch import scratch_database
from goodform.records.record import FieldAudit, Record, Step, TokenUse
from goodform.records.run_folder import AnyRecord
from goodform.schema import json_pointer

RISK_BINS = 20

_KEPT_RECORDS = 20
_MAX_FIELDS = 500

_pattern_of = functools.lru_cache(maxsize=4096)(json_pointer.pattern_of)


@dataclass
class FieldCounts:
    values: int = 0
    nulls: int = 0
    flagged: int = 0
    reasons: Counter[str] = field(default_factory=Counter)
    forced: int = 0
    """Flagged values where the unconstrained pass gave null."""
    stated_forced: int = 0
    """Those of `forced` that stand in the document."""
    composed: int = 0
    """Flagged values where the unconstrained pass gave one that is not in the document."""
    stated: int = 0
    """Values for which the audit found the value itself, or a candidate, in the document."""
    stated_reasons: Counter[str] = field(default_factory=Counter)
    """Those of `reasons` that are of such values."""


@dataclass(frozen=True)
class FailureExample:
    id: str
    message: str


@dataclass
class RunSummary:
    statuses: Counter[str] = field(default_factory=Counter)
    errors: Counter[str] = field(default_factory=Counter)
    required_nulls: int = 0
    fields: dict[str, FieldCounts] = field(default_factory=lambda: defaultdict(FieldCounts))
    """By pointer, with `*` for each list index."""
    first: list[Record] = field(default_factory=list)
    repeated_ids: int = 0
    repeated_examples: dict[str, int] = field(default_factory=dict)
    """The first few, with how often each comes."""
    doubtful: list[Record] = field(default_factory=list)
    """The first records that are not ok."""
    error_examples: dict[str, FailureExample] = field(default_factory=dict)
    """The first failure with each code."""
    rules: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    skipped_for_required: Counter[str] = field(default_factory=Counter)
    """By rule, the rows in which it was skipped and a rule lacked a required value."""
    steps: Counter[str] = field(default_factory=Counter)
    """Rows that needed a retry, by the last step that they took."""
    risks: list[int] = field(default_factory=lambda: [0] * RISK_BINS)
    """How many fields have a risk in each of these equal bins."""
    flagged_risks: list[int] = field(default_factory=lambda: [0] * RISK_BINS)
    """Those of `risks` that are flagged."""
    decided: Counter[str] = field(default_factory=Counter)
    """Values that reviewers have `confirmed` or `changed`, and those of them `in_bulk`."""
    tokens: TokenUse | None = None
    """None unless an endpoint was used."""
    escalations: Counter[str] = field(default_factory=Counter)
    """Records, by the state of their escalation."""
    escalated_fields: Counter[str] = field(default_factory=Counter)
    """Fields that a second model has `read`, and those that it `agreed` on or `changed`."""

    @property
    def total(self) -> int:
        return self.statuses.total()

    @property
    def flagged(self) -> int:
        return sum(counts.flagged for counts in self.fields.values())

    def counts(self) -> dict[str, int]:
        by_status = {status: self.statuses[status] for status in ("ok", "review", "failed")}
        # A certificate goes by these counts, so other runs must gain no key.
        if forgotten := self.statuses["forgotten"]:
            by_status["forgotten"] = forgotten
        others = {"required_nulls": self.required_nulls, "repeated_ids": self.repeated_ids}
        return {"records": self.total, **by_status, **others}

    def describe_statuses(self) -> str:
        counts = self.statuses
        words = f"{counts['ok']} ok, {counts['review']} to review, {counts['failed']} failed"
        return f"{words}, {counts['forgotten']} forgotten" if counts["forgotten"] else words


def summarise(records: Iterable[AnyRecord]) -> RunSummary:
    summary = RunSummary()

    def counted_ids() -> Iterator[tuple[str]]:
        for record in records:
            _count(summary, record)
            yield (record.id,)

    with scratch_database() as scratch:
        scratch.execute("create table ids (id)")
        scratch.executemany("insert into ids values (?)", counted_ids())
        query = "select id, count(*) from ids group by id having count(*) > 1"
        for repeated, count in scratch.execute(query):
            summary.repeated_ids += 1
            if len(summary.repeated_examples) < _KEPT_RECORDS:
                summary.repeated_examples[repeated] = count
    return summary


def _count(summary: RunSummary, record: AnyRecord) -> None:
    status = record.status
    summary.statuses[status] += 1
    if status == "forgotten":
        return
    if error := record.error:
        summary.errors[error.code] += 1
        summary.error_examples.setdefault(error.code, FailureExample(record.id, error.message))
    if isinstance(record, Record):
        if len(summary.first) < _KEPT_RECORDS:
            summary.first.append(record)
        if status != "ok" and len(summary.doubtful) < _KEPT_RECORDS:
            summary.doubtful.append(record)
        summary.required_nulls += len(record.required_nulls)
        if review := record.review:
            summary.decided["confirmed"] += len(review.confirmed)
            summary.decided["changed"] += len(review.changed)
            summary.decided["in_bulk"] += len(review.in_bulk)
        if record.tokens:
            summary.tokens = (summary.tokens or TokenUse()) + record.tokens
        if record.escalation:
            summary.escalations[record.escalation.state] += 1
            summary.escalated_fields.update(_escalation_outcomes(record))
        _count_fields(summary, record)
        for name, state in record.rules.items():
            summary.rules[name][state] += 1
            if state == "skipped" and _lacks_required_for_rule(record):
                summary.skipped_for_required[name] += 1
        if step := _last_retry_step(record):
            summary.steps[step] += 1


def _escalation_outcomes(record: Record) -> Iterator[str]:
    for _, value, audit in record.field_rows():
        if audit.first_answer and audit.second_answer:
            yield "read"
            if agree_throughout(audit.first_answer.value, audit.second_answer.value):
                yield "agreed"
            elif not agree_throughout(audit.first_answer.value, value):
                yield "changed"


def _lacks_required_for_rule(record: Record) -> bool:
    return any(Reason.RULE_SKIPPED.code in audit.reasons for audit in record.fields.values())


def _last_retry_step(record: Record) -> Step | None:
    """Of a long document, that of the first chunk that needed more than one attempt."""
    for output in record.chunks or (record,):
        if len(output.attempts) > 1:
            return output.attempts[-1].step
    return None


def _count_fields(summary: RunSummary, record: Record) -> None:
    fields = summary.fields
    for pointer, audit in record.fields.items():
        name = _pattern_of(pointer)
        # Where a schema lets the model choose keys, there is no end to them.
        if name not in fields and len(fields) >= _MAX_FIELDS:
            name = "(other)"
        counts = fields[name]
        counts.values += 1
        is_null = json_pointer.find(record.data, pointer) is None
        if is_null:
            counts.nulls += 1
        if audit.risk is not None:
            band = int(audit.risk * RISK_BINS) if audit.risk < 1 else RISK_BINS - 1
            summary.risks[band] += 1
            if audit.flagged:
                summary.flagged_risks[band] += 1
        counts.stated += _seems_stated(audit)
        if audit.flagged:
            _count_flagged(counts, audit, record.document.text, is_null=is_null)


def _count_flagged(counts: FieldCounts, audit: FieldAudit, text: str, *, is_null: bool) -> None:
    is_stated = _seems_stated(audit)
    counts.flagged += 1
    for reason in audit.reasons:
        counts.reasons[reason] += 1
        counts.stated_reasons[reason] += is_stated
    if Reason.DISAGREES.code not in audit.reasons or not audit.unconstrained:
        return
    wanted = audit.unconstrained.value
    if wanted is None and not is_null:
        counts.forced += 1
        counts.stated_forced += is_stated
    # Only a value that was chosen from the document's was kept from being composed.
    elif audit.share is not None and search.can_be_found(wanted) and not search.find(wanted, text):
        counts.composed += 1


def _seems_stated(audit: FieldAudit) -> bool:
    """A null has a span where the document seems to give its value."""
    return bool(audit.span) or Reason.MAYBE_MISSED.code in audit.reasons
