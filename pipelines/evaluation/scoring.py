"""Scores records against gold, and against another run."""

import functools
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from goodform.audit.comparison import agree
from goodform.pipelines.evaluation.comparisons import FieldComparison, compare, differences
from goodform.pipelines.evaluation.gold import Gold
from goodform.pipelines.evaluation.metrics import MetricTotals, Share, field_shares
from goodform.records.record import FieldAudit, Record, Status
from goodform.records.run_folder import Json
from goodform.schema import json_pointer
from goodform.schema.document import SchemaDocument
from goodform.schema.walker import SchemaNode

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
    """Adds up a run's metrics, one record at a time. Its dictionaries of None are ordered sets."""

    def __init__(self, schema: Any) -> None:
        self.overall = MetricTotals()
        self.fields: dict[str, MetricTotals] = defaultdict(MetricTotals)
        self.documents = 0
        self.mistakes: list[Mistake] = []
        self.undeclared: dict[str, None] = {}
        """Fields in gold that the schema lacks."""
        self.respelt: dict[str, None] = {}
        """Fields in which a wrong value is only another spelling of gold's."""
        self._unlabelled: dict[str, None] = {}
        self._mistakes_kept: Counter[bool] = Counter()
        root = SchemaNode.root(SchemaDocument(schema))
        self._is_declared = functools.cache(functools.partial(_may_hold, root))

    def add_labelled(self, record: Record, row: Json) -> None:
        status = record.status
        failed = status == "failed"
        compared = compare(record.data, row["gold"], row.get("labelled"))
        comparisons = self._without_undeclared(compared)
        if not comparisons:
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
                self._note_mistake(record, comparison, flagged=audit.flagged)
        are_objects = isinstance(record.data, dict) and isinstance(row["gold"], dict)
        if are_objects and row.get("labelled") is None:
            self._unlabelled.update((key, None) for key in record.data if key not in row["gold"])
        right = not failed and all(comparison.right for comparison in comparisons)
        document_shares: list[Share] = [
            ("documents_right", right, 1),
            ("documents_flagged", status == "review", 1),
            ("documents_failed", failed, 1),
            ("documents_silently_wrong", status == "ok" and not right, 1),
        ]
        self._add(shares, document_shares)

    def add_second_answer(self, record: Record, other: SecondAnswer) -> None:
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

    def _add(self, by_field: dict[str, list[Share]], document_shares: list[Share]) -> None:
        for name, shares in by_field.items():
            self.fields[name].add_document(shares)
        self.overall.add_document(itertools.chain(*by_field.values(), document_shares))

    def _without_undeclared(self, comparisons: list[FieldComparison]) -> list[FieldComparison]:
        """Gold may hold more than this run was asked for."""
        kept = []
        for comparison in comparisons:
            if comparison.value is not None or self._is_declared(comparison.name):
                kept.append(comparison)
            else:
                self.undeclared[comparison.name] = None
        return kept

    def _note_mistake(self, record: Record, comparison: FieldComparison, *, flagged: bool) -> None:
        value, wanted = comparison.value, comparison.wanted
        if comparison.items_found is None and agree(value, wanted):
            self.respelt[comparison.name] = None
        # As many flagged mistakes are kept as unflagged ones.
        if self._mistakes_kept[flagged] < _EXAMPLES:
            self._mistakes_kept[flagged] += 1
            pointer = comparison.pointer if comparison.in_answer else comparison.name
            self.mistakes.append(Mistake(record.id, pointer, value, wanted, flagged))


def _may_hold(root: SchemaNode, name: str) -> bool:
    """Whether an answer may have this field. Only an object that lists its keys rules one out."""
    if not name or root.at(name):
        return True
    parent = json_pointer.parent(name)
    return _may_hold(root, parent) and not root.at(parent).property_names()


def as_gold(records: Iterable[Record]) -> Gold:
    """A second run, so that its records are matched as labels are."""
    # Only the data and the status are compared, and the rest would fill the memory.
    return Gold.of(
        {"id": record.id, "source": record.source, "gold": SecondAnswer(record.data, record.status)}
        for record in records
    )
