"""Scores what a contract extracts from the kept-back documents, and fits the risk to it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from goodform.audit.auditor import Auditor
from goodform.audit.calibration import Signals, fit, risk_of
from goodform.audit.intervals import wilson
from goodform.audit.signals import choice, model
from goodform.contracts.calibration import DEFAULT_THRESHOLD, Calibration
from goodform.contracts.contract import Contract
from goodform.extraction.synthetic_examples import prompt_examples
from goodform.pipelines.evaluation import judge
from goodform.pipelines.evaluation.scoring import RunScores
from goodform.pipelines.jobs.recalibration import audit_again
from goodform.pipelines.learning.labelled_documents import LabelledDocument
from goodform.records.record import Record
from goodform.settings import Settings

FOLDS = 5

_Case = tuple[Signals, bool]
"""A field's signals, and whether it is wrong."""


@dataclass(frozen=True)
class Trial:
    contract: Contract
    documents: Sequence[LabelledDocument]
    records: Sequence[Record]
    """One for each document."""

    def scores(self) -> RunScores:
        scores = RunScores(self.contract.json_schema)
        for labelled, record in zip(self.documents, self.records, strict=True):
            scores.add_labelled(record, labelled.gold_row)
        return scores

    def accuracy(self) -> float:
        estimate = self.scores().overall.estimates().get("accuracy")
        return estimate.value if estimate else 0.0


def refitted(trial: Trial, settings: Settings) -> tuple[Calibration, Trial]:
    """The risk that fits all its labels, and the trial as fits without each document flag it."""
    auditor = _auditor(trial.contract, trial.contract.calibration, settings)
    cases = [
        _cases(auditor, labelled, record)
        for labelled, record in zip(trial.documents, trial.records, strict=True)
    ]
    records = list(trial.records)
    for fold in range(FOLDS):
        others = [of_one for index, of_one in enumerate(cases) if index % FOLDS != fold]
        auditor = _auditor(trial.contract, _fitted(trial.contract, others), settings)
        for index in range(fold, len(records), FOLDS):
            if not records[index].error:
                result = audit_again(auditor, records[index])
                records[index] = records[index].judged_again(result.fields, result.rules)
    return _fitted(trial.contract, cases), replace(trial, records=records)


def _cases(auditor: Auditor, labelled: LabelledDocument, record: Record) -> list[_Case]:
    if record.error:
        return []
    signals = audit_again(auditor, record).signals
    return [
        (signals[pointer], not is_right)
        for pointer, is_right in judge(record, labelled.gold_row).items()
        if pointer in signals
    ]


def _fitted(contract: Contract, by_document: Sequence[Sequence[_Case]]) -> Calibration:
    cases = [case for of_one in by_document for case in of_one]
    weights = fit(cases) if cases else None
    fitted = contract.calibration.model_copy(update={"weights": weights, "labels": len(cases)})
    return fitted.model_copy(update={"trusts_ranking": _is_disagreement_harmless(fitted, cases)})


def _is_disagreement_harmless(calibration: Calibration, cases: Sequence[_Case]) -> bool:
    """Whether the staged values that only a disagreement would flag are surely wrong too seldom."""
    are_wrong = [
        is_wrong
        for signals, is_wrong in cases
        if {choice.CHOSEN.name, model.DISAGREES.name} <= signals.keys()
        and risk_of(signals, calibration) < calibration.threshold
    ]
    if not are_wrong:
        return False
    _, most_wrong = wilson(sum(are_wrong) / len(are_wrong), len(are_wrong))
    return most_wrong < min(calibration.threshold, DEFAULT_THRESHOLD)


def _auditor(contract: Contract, calibration: Calibration, settings: Settings) -> Auditor:
    examples = prompt_examples(contract, settings.prompting)
    return Auditor(contract, settings.on_absent, calibration, examples)
