"""What is measured, and how a document's fields add to each measure."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator

from goodform.audit.comparison import agree
from goodform.pipelines.evaluation.comparisons import FieldComparison, compare
from goodform.pipelines.evaluation.matching import normalised
from goodform.pipelines.evaluation.statistics import (
    Estimate,
    Ratio,
    RiskBand,
    auroc,
    calibration_error,
    reliability,
)
from goodform.records.record import FieldAudit

FIELD_METRICS = {
    "accuracy": "fields that are right",
    "precision": "values given that are right",
    "recall": "values in gold that were given rightly",
    "f1": "harmonic mean of precision and recall",
    "invented": "absent fields that were given a value",
    "missed": "values in gold that were left null",
    "item_recall": "list items in gold that were found",
    "item_precision": "list items given that are in gold",
    "evidence_hit_rate": "strings and numbers given that were found in the text",
    "flagged": "fields that are flagged",
    "silently_wrong": "fields that are wrong and not flagged",
    "right_flagged": "right fields that are flagged",
    "wrong_flagged": "wrong fields that are flagged",
    "auroc": "how well risk ranks wrong fields above right ones",
    "auroc_disagreement": "the same for disagreement alone",
    "auroc_probability": "the same for 1 - probability alone",
    "brier": "mean squared error of risk",
    "ece": "mean gap between risk and the share that is wrong",
    "unconstrained_usable": "fields that have an unconstrained reading",
    "unconstrained_accuracy": "those readings that are right",
    "unconstrained_lenient": "those that are right in any spelling",
    "agreement": "fields on which the two runs agree",
}
DOCUMENT_METRICS = {
    "documents_right": "documents with every field right",
    "documents_flagged": "documents with a flagged field",
    "documents_failed": "documents that gave no data",
    "documents_silently_wrong": "documents that are ok, yet have a wrong field",
    "documents_agreeing": "documents on which the two runs agree wholly",
    "coverage": "gold rows that have a record",
}
METRICS = FIELD_METRICS | DOCUMENT_METRICS

Share = tuple[str, float, float]
"""A metric, and what to add to its numerator and to its denominator. True counts as 1."""


class MetricTotals:
    """Adds up the metrics of one field, or of all fields together."""

    def __init__(self) -> None:
        self._ratios: dict[str, Ratio] = defaultdict(Ratio)
        # These have one entry for each audited field.
        self._documents = array("q")
        self._wrong = array("b")
        self._disagrees = array("b")
        self._risks = array("d")
        self._improbabilities = array("d")
        self._has_probability = False

    def add_document(self, shares: Iterable[Share]) -> None:
        sums: dict[str, list[float]] = defaultdict(lambda: [0, 0])
        for metric, hits, total in shares:
            sums[metric][0] += hits
            sums[metric][1] += total
        for metric, (hits, total) in sums.items():
            self._ratios[metric].add(hits, total)

    def add_scores(self, document: int, audit: FieldAudit, *, right: bool) -> None:
        probability = audit.probability
        if probability is not None:
            self._has_probability = True
        self._documents.append(document)
        self._wrong.append(not right)
        self._risks.append(audit.risk or 0)
        self._disagrees.append("disagrees" in audit.reasons)
        self._improbabilities.append(0 if probability is None else 1 - probability)

    def bands(self) -> list[RiskBand]:
        return reliability(self._risks, self._wrong)

    def estimates(self) -> dict[str, Estimate]:
        """Without those that there was nothing to measure on."""
        found = {metric: ratio.estimate() for metric, ratio in self._ratios.items()}
        found["auroc"] = auroc(self._risks, self._wrong, self._documents)
        found["auroc_disagreement"] = auroc(self._disagrees, self._wrong, self._documents)
        if self._has_probability:
            found["auroc_probability"] = auroc(self._improbabilities, self._wrong, self._documents)
        found["ece"] = calibration_error(self.bands())
        return {metric: estimate for metric in METRICS if (estimate := found.get(metric))}

    def hits(self, metric: str) -> int:
        return round(self._ratios[metric].hits)


def field_shares(
    comparison: FieldComparison, audit: FieldAudit, *, failed: bool
) -> Iterator[Share]:
    """For a field that is not in the answer, `audit` is that of the null or list which lacks it."""
    right = comparison.right and not failed
    given = normalised(comparison.value) is not None
    stated = normalised(comparison.wanted) is not None
    yield "accuracy", right, 1
    yield "precision", right and given, given
    yield "recall", right and stated, stated
    # The denominator of F1 is the mean of those of precision and recall.
    yield "f1", right and stated, [given, stated].count(True) / 2
    yield "invented", given and not stated, not stated
    yield "missed", stated and not given, stated
    if comparison.items_found is not None:
        for metric, items in (
            ("item_recall", comparison.wanted),
            ("item_precision", comparison.value),
        ):
            yield metric, comparison.items_found, len(items) if isinstance(items, list) else 0
    flagged = audit.flagged
    # A failed record is wrong, but not silently. It has no flags to count.
    yield "silently_wrong", not (right or flagged or failed), 1
    if failed:
        return
    yield "flagged", flagged, 1
    yield "right_flagged" if right else "wrong_flagged", flagged, 1
    if comparison.in_answer and audit.risk is not None:
        true_risk = 0 if comparison.right else 1
        yield "brier", (audit.risk - true_risk) ** 2, 1
        yield from _audit_shares(comparison, audit)


def _audit_shares(comparison: FieldComparison, audit: FieldAudit) -> Iterator[Share]:
    if type(comparison.value) in (str, int, float):
        yield "evidence_hit_rate", audit.span is not None, 1
    yield "unconstrained_usable", audit.unconstrained is not None, 1
    if audit.unconstrained:
        reading = audit.unconstrained.value
        # The items of a list are fields with their own readings, so they don't count here.
        right = all(
            inner.right
            for inner in compare(reading, comparison.wanted)
            if not inner.name.startswith("/*")
        )
        yield "unconstrained_accuracy", right, 1
        is_list = comparison.items_found is not None
        right_in_any_spelling = right or (not is_list and agree(comparison.wanted, reading))
        yield "unconstrained_lenient", right_in_any_spelling, 1
