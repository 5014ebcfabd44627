"""Finds the threshold that meets a review budget or a target error, and estimates its error."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from goodform.audit.auditor import Auditor
from goodform.audit.calibration import fit, risk_of
from goodform.contracts.calibration import Calibration, document_key
from goodform.pipelines.evaluation.statistics import Estimate, Ratio
from goodform.pipelines.jobs.recalibration import LabelledField, RunLabels, answered, audit_again
from goodform.records.run_folder import RunFolder
from goodform.wording import counted

ABOVE_ANY_RISK = 1.0001

_LEAST_THRESHOLD = 1e-6
_FOLDS = 5


class _Scored(NamedTuple):
    """A field of the gold file, with the risk that a fit without its document gives it."""

    document: str
    risk: float
    is_wrong: bool


class _Candidate(NamedTuple):
    threshold: float
    flagged: int
    mean_risk: float
    """Of the fields that it leaves unflagged."""
    error_rate: float
    """The worse of that, and of what the labels show."""


@dataclass(frozen=True)
class Target:
    review_budget: int | None
    error_rate: float | None


class ThresholdSearch:
    """The auditor's threshold must be ABOVE_ANY_RISK, so that it flags no field for its risk."""

    def __init__(self, folder: RunFolder, auditor: Auditor, labels: RunLabels) -> None:
        self._calibration = auditor.calibration
        self._risks = Counter[float]()
        self._gold: list[LabelledField] = []
        self._always_flagged = 0
        self._exempt = 0
        for record in answered(folder):
            # Reviewers see risky fields first, so only a gold file is a fair sample.
            is_right = labels.by_gold(record)
            result = audit_again(auditor, record)
            document = document_key(record.document.text)
            for pointer, audit in result.fields.items():
                if audit.flagged:
                    self._always_flagged += 1
                elif auditor.options(pointer).review == "never":
                    self._exempt += 1
                else:
                    self._risks[audit.risk or 0] += 1
                    if pointer in is_right and pointer in result.signals:
                        signals = result.signals[pointer]
                        self._gold.append(LabelledField(document, signals, not is_right[pointer]))

    def threshold(
        self, target: Target, fitted: Sequence[LabelledField], say: Callable[[str], None]
    ) -> float:
        """`fitted` are the labels that the auditor's weights were just fitted to."""
        scored = list(self._out_of_fold(fitted))
        best = self._best(target, scored)
        if target.review_budget is not None and self._always_flagged > target.review_budget:
            say(f"{self._always_flagged} fields are flagged whatever their risk: over the budget.")
        unflagged = self._always_flagged + self._risks.total() - best.flagged
        estimate = self._estimate(target, scored)
        say(_expectation(unflagged, best.mean_risk, estimate, bool(scored)))
        limit = 1 if target.error_rate is None else target.error_rate
        if unflagged and estimate and estimate.value > limit:
            say("That is above the target, which new documents are thus unlikely to meet.")
        if self._exempt:
            say(f"This leaves out {counted(self._exempt, 'field')} with `review: never`.")
        return max(best.threshold, _LEAST_THRESHOLD)

    def _out_of_fold(self, fitted: Sequence[LabelledField]) -> Iterator[_Scored]:
        for fold in range(_FOLDS):
            held_out = [field for field in self._gold if _fold_of(field.document) == fold]
            if not held_out:
                continue
            others = [field for field in fitted if _fold_of(field.document) != fold]
            weights = fit([(field.signals, field.is_wrong) for field in others]) if others else None
            calibration = Calibration(weights=weights) if fitted else self._calibration
            for field in held_out:
                yield _Scored(field.document, risk_of(field.signals, calibration), field.is_wrong)

    def _estimate(self, target: Target, scored: Sequence[_Scored]) -> Estimate | None:
        """Each fold is judged by a threshold that was picked without it."""
        wrong, passed = Counter[str](), Counter[str]()
        for fold in range(_FOLDS):
            others = [field for field in scored if _fold_of(field.document) != fold]
            threshold = self._best(target, others).threshold
            for field in scored:
                if _fold_of(field.document) == fold and field.risk < threshold:
                    passed[field.document] += 1
                    wrong[field.document] += int(field.is_wrong)
        ratio = Ratio()
        for document, count in passed.items():
            ratio.add(wrong[document], count)
        return ratio.estimate()

    def _best(self, target: Target, scored: Iterable[_Scored]) -> _Candidate:
        """The highest that meets the target error, or the lowest that stays within the budget."""
        candidates = list(self._candidates(scored))
        if target.review_budget is not None:
            within = (each for each in candidates if each.flagged <= target.review_budget)
            return next(within, candidates[-1])
        return [each for each in candidates if each.error_rate <= (target.error_rate or 0)][-1]

    def _candidates(self, scored: Iterable[_Scored]) -> Iterator[_Candidate]:
        """In rising order."""
        labels = sorted(scored, key=lambda field: field.risk, reverse=True)
        total = self._always_flagged + self._risks.total()
        passed = labelled = wrong = 0
        expected_wrong = 0.0
        for threshold in [*sorted(self._risks), ABOVE_ANY_RISK]:
            while passed and labels and labels[-1].risk < threshold:
                labelled += 1
                wrong += int(labels.pop().is_wrong)
            mean_risk = expected_wrong / max(passed, 1)
            error_rate = max(mean_risk, wrong / max(labelled, 1))
            yield _Candidate(threshold, total - passed, mean_risk, error_rate)
            passed += self._risks[threshold]
            expected_wrong += threshold * self._risks[threshold]


def _fold_of(document: str) -> int:
    return int(document, 16) % _FOLDS


def _expectation(
    unflagged: int, mean_risk: float, estimate: Estimate | None, has_gold: bool
) -> str:
    if not unflagged:
        return "No field is left unflagged, so there is no error rate to estimate."
    if estimate:
        return (
            f"Estimated error rate of the {counted(unflagged, 'unflagged field')}: "
            f"{estimate.value:.1%} (95% interval {estimate.low:.1%} to {estimate.high:.1%}), "
            f"cross-validated on {counted(estimate.n, 'label')}."
        )
    lack = "No gold label is among them" if has_gold else "Without --gold nothing measures that"
    return (
        f"By their risks alone, the error rate of the {counted(unflagged, 'unflagged field')} is "
        f"{mean_risk:.1%}. {lack}, and it may be far higher."
    )
