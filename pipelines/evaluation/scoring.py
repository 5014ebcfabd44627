"""Scores records against gold, and against another run."""

import functools
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from goodform.audit.comparison import agree
from goodform.contracts.schema_paths import options_at
from goodform.pipelines.evaluation.comparisons import FieldComparison, compare, differences
from goodform.pipelines.evaluation.gold import Gold
from goodform.pipelines.evaluation.metrics import MetricTotals, Share, field_shares
from goodform.records.record import FieldAudit, Record, Status
from goodform.records.run_folder import Json
from goodform.schema.document import SchemaDocument

_EXAMPLES = 20
_NO_AUDIT = FieldAudit()


@dataclass
class CountWithExamples:
    """How many there are of something, with the first few."""

    count: int = 0
    examples: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, names: Iterable[str]) -> "CountWithExamples":
        listed = cls()
        for name in names:
            listed.add(name)
        return listed

    def add(self, name: str) -> None:
        self.count += 1
        if len(self.examples) < _EXAMPLES:
            self.examples.append(name)


@dataclass(frozen=True)
class Mistake:
    id: str
    pointer: str
    value: Any
    gold: Any
    flagged: bool


@dataclass(frozen=True)
class SecondAnswer:
    """What a second run gave for the same document."""

    data: Any
    status: Status


class RunScores:
    def __init__(self, schema: Any) -> None:
        self.overall = MetricTotals()
        self.fields: dict[str, MetricTotals] = defaultdict(MetricTotals)
        self.documents = 0
        self.mistakes: list[Mistake] = []
        self.undeclared: dict[str, None] = {}
        self.respelt: dict[str, None] = {}
        """Fields in which a wrong value is only another spelling of gold's."""
        self._unlabelled: dict[str, None] = {}
        self._kept: Counter[bool] = Counter()
        document = SchemaDocument(schema)
        self._is_declared = functools.cache(functools.partial(_may_hold, document))

    def add_labelled(self, record: Record, row: Json) -> None:
        status = record.status
        failed = status == "failed"
        comparisons = compare(record.data, row["gold"], row.get("labelled"))
        if not (comparisons := [v for v in comparisons if self._counts(v)]):
            return
        self.documents += 1
        shares: dict[str, list[Share]] = defaultdict(list)
        for comparison in comparisons:
            audit = record.fields.get(comparison.pointer, _NO_AUDIT)
            shares[comparison.name] += field_shares(comparison, audit, failed=failed)
            if comparison.in_answer and audit.risk is not None:
                for totals in (self.overall, self.fields[comparison.name]):
                    totals.add_scores(self.documents, audit, right=comparison.right)
            if not comparison.right and not failed:
                self._keep(record, comparison, flagged=audit.flagged)
        if row.get("labelled") is None and isinstance(row["gold"], dict):
            keys = record.data if isinstance(record.data, dict) else ()
            self._unlabelled.update((key, None) for key in keys if key not in row["gold"])
        right = not failed and all(comparison.right for comparison in comparisons)
        whole: list[Share] = [
            ("documents_right", right, 1),
            ("documents_flagged", status == "review", 1),
            ("documents_failed", failed, 1),
            ("documents_silently_wrong", status == "ok" and not right, 1),
        ]
        self._add(shares, whole)

    def add_repeat(self, record: Record, other: SecondAnswer) -> None:
        failures = [record.status, other.status].count("failed")
        if failures == 2:
            return
        shares: dict[str, list[Share]] = defaultdict(list)
        comparisons = differences(record.data, other.data)
        for comparison in comparisons:
            shares[comparison.name].append(("agreement", comparison.right and not failures, 1))
        same = not failures and all(comparison.right for comparison in comparisons)
        self._add(shares, [("documents_agreeing", same, 1)])

    def unlabelled(self) -> list[str]:
        """Keys that some gold row leaves out."""
        return list(self._unlabelled)

    def _add(self, shares: dict[str, list[Share]], whole: list[Share]) -> None:
        for name, own in shares.items():
            self.fields[name].add_document(own)
        self.overall.add_document([*(share for own in shares.values() for share in own), *whole])

    def _counts(self, comparison: FieldComparison) -> bool:
        """Gold may hold more than this run was asked for."""
        if comparison.value is not None or self._is_declared(comparison.name):
            return True
        self.undeclared[comparison.name] = None
        return False

    def _keep(self, record: Record, comparison: FieldComparison, *, flagged: bool) -> None:
        if comparison.items_found is None and agree(comparison.value, comparison.wanted):
            self.respelt[comparison.name] = None
        if self._kept[flagged] < _EXAMPLES:
            self._kept[flagged] += 1
            at = comparison.pointer if comparison.in_answer else comparison.name
            self.mistakes.append(
                Mistake(record.id, at, comparison.value, comparison.wanted, flagged)
            )


def _may_hold(schema: SchemaDocument, name: str) -> bool:
    """Only an object that lists its keys rules one out."""
    if not name or options_at(schema, name):
        return True
    parent = name.rpartition("/")[0]
    return _may_hold(schema, parent) and not any(
        option.property_names() for option in options_at(schema, parent)
    )


def as_gold(records: Iterable[Record]) -> Gold:
    """A second run, so that its records are matched as labels are."""
    # Only the data and the status are compared, and the rest would fill the memory.
    return Gold.of(
        {"id": record.id, "source": record.source, "gold": SecondAnswer(record.data, record.status)}
        for record in records
    )
