"""Fits the risk's weights to a run's labels, and finds the threshold that meets a target."""

from collections import Counter
from collections.abc import Callable, Iterator

from goodform.audit.auditor import Auditor, AuditResult
from goodform.audit.calibration import Signals, fit
from goodform.contracts.calibration import Calibration
from goodform.errors import InputError
from goodform.pipelines.evaluation import Gold, judge
from goodform.records.record import Record
from goodform.records.run_folder import RunFolder
from goodform.review import gold_rows

ABOVE_ANY_RISK = 1.0001

_LEAST_THRESHOLD = 1e-6
_MOST_CASES = 500_000


class RunLabels:
    """Says which fields of a run are right, by a gold file and by the reviewers' decisions."""

    def __init__(self, folder: RunFolder, run: str, gold: str | None, database: str | None) -> None:
        self.gold = Gold.read(gold) if gold else None
        if self.gold:
            self.gold.refuse_stray_text(folder.schema())
            self.gold.pin(folder.records())
            if not any(map(self.by_gold, _answered(folder))):
                raise InputError("no line of the gold file labels a field of a record in the run")
        self.decisions = {row["source"]: row for row in gold_rows(run, database)}

    def by_gold(self, record: Record) -> dict[str, bool]:
        """By pointer, whether each labelled field is right."""
        row = self.gold.row_for(record) if self.gold else None
        return judge(record, row) if row else {}

    def by_gold_and_review(self, record: Record) -> dict[str, bool]:
        """Where both label a field, the review counts."""
        labels = self.by_gold(record)
        if decided := self.decisions.get(record.source):
            labels |= judge(record, decided)
        return labels


def audit_again(auditor: Auditor, record: Record) -> AuditResult:
    return auditor.judge(
        record.document,
        record.data,
        record.fields,
        audited=record.audited,
        spans_are_known=bool(record.chunks),
    )


def refitted(
    labels: RunLabels, folder: RunFolder, auditor: Auditor, say: Callable[[str], None]
) -> Calibration:
    """The auditor's calibration, with new weights if the labels are enough for that."""
    earlier = auditor.calibration
    if not (labels.gold or labels.decisions):
        return earlier
    cases = _labelled_cases(labels, folder, auditor)
    if not cases:
        return earlier
    if not labels.gold and len(cases) < earlier.labels:
        say(
            f"Kept the earlier fit, which has more labels ({earlier.labels}). "
            "Add --gold to use both."
        )
        return earlier
    wrong = sum(1 for _, is_wrong in cases if is_wrong)
    say(f"Refitted the risk. Labelled fields: {len(cases)}, wrong: {wrong}.")
    return earlier.model_copy(update={"weights": fit(cases), "labels": len(cases)})


class RiskCounts:
    """Counts by their risk the fields that the threshold decides on.

    The auditor's threshold must be ABOVE_ANY_RISK, so that it flags no field for its risk.
    """

    def __init__(self, folder: RunFolder, auditor: Auditor, labels: RunLabels) -> None:
        self._fields = Counter[float]()
        self._labelled = Counter[float]()
        self._wrong = Counter[float]()
        self._always_flagged = 0
        for record in _answered(folder):
            # Reviewers see risky fields first, so only a gold file is a fair sample.
            is_right = labels.by_gold(record)
            for pointer, audit in audit_again(auditor, record).fields.items():
                if audit.flagged:
                    self._always_flagged += 1
                elif auditor.options(pointer).review != "never":
                    self._add(audit.risk or 0, is_right=is_right.get(pointer))

    def threshold(
        self, review_budget: int | None, target_error: float | None, say: Callable[[str], None]
    ) -> float:
        """The highest that meets the target error, or the lowest that stays within the budget."""
        best = None
        for threshold, flagged, error_rate in self._candidates():
            if target_error is not None and error_rate <= target_error:
                best = threshold, error_rate
            elif review_budget is not None:
                best = threshold, error_rate
                if flagged <= review_budget:
                    break
        assert best
        threshold, error_rate = best
        if review_budget is not None and self._always_flagged > review_budget:
            say(f"{self._always_flagged} fields are flagged whatever their risk: over the budget.")
        say(f"Estimated error rate of unflagged fields: {error_rate:.1%}.")
        return max(threshold, _LEAST_THRESHOLD)

    def _add(self, risk: float, *, is_right: bool | None) -> None:
        self._fields[risk] += 1
        if is_right is not None:
            self._labelled[risk] += 1
            if not is_right:
                self._wrong[risk] += 1

    def _candidates(self) -> Iterator[tuple[float, int, float]]:
        """Each threshold in rising order, how many fields it flags, and the rest's error rate."""
        total = self._always_flagged + self._fields.total()
        passed = labelled = wrong = 0
        expected_wrong = 0.0
        for risk in [*sorted(self._fields), ABOVE_ANY_RISK]:
            # The risks give one estimate and the labels another, and the worse of them counts.
            error_rate = max(expected_wrong / max(passed, 1), wrong / max(labelled, 1))
            yield risk, total - passed, error_rate
            passed += self._fields[risk]
            expected_wrong += risk * self._fields[risk]
            labelled += self._labelled[risk]
            wrong += self._wrong[risk]


def _labelled_cases(
    labels: RunLabels, folder: RunFolder, auditor: Auditor
) -> list[tuple[Signals, bool]]:
    """The signals of each labelled field, and whether it is wrong."""
    cases: list[tuple[Signals, bool]] = []
    for record in _answered(folder):
        if len(cases) < _MOST_CASES and (labelled := labels.by_gold_and_review(record)):
            signals = audit_again(auditor, record).signals
            for pointer, is_right in labelled.items():
                if pointer in signals:
                    cases.append((signals[pointer], not is_right))
    return cases


def _answered(folder: RunFolder) -> Iterator[Record]:
    return (record for record in folder.records() if not record.error)
