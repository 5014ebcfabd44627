"""What `learn` measured, as it is printed and kept in the folder."""

from collections.abc import Mapping
from typing import Literal

from pydantic import BaseModel

from goodform.pipelines.evaluation.statistics import Estimate
from goodform.pipelines.learning.trials import Trial

TrialName = Literal["run", "before", "examples", "adapter"]

_FLAG_METRICS = ("flagged", "silently_wrong")


class Change(BaseModel):
    before: Estimate | None
    after: Estimate | None


class LearningReport(BaseModel):
    format: Literal[1] = 1
    fingerprint: str
    """Of the labels, the contract and the model."""
    contract: str
    model: str
    documents: int
    """With labels, those of an earlier version included."""
    measured: int
    partly_labelled: int
    """Of those that were measured."""
    is_cross_validated: bool
    kept: TrialName
    accuracy: dict[TrialName, Estimate]
    fields: dict[str, Change]
    """The accuracy of each."""
    flags: dict[str, Change]
    notes: list[str]


def accuracies(trials: Mapping[TrialName, Trial]) -> dict[TrialName, Estimate]:
    estimates = {name: trial.scores().overall.estimates() for name, trial in trials.items()}
    return {name: found["accuracy"] for name, found in estimates.items() if "accuracy" in found}


def field_changes(before: Trial, after: Trial) -> dict[str, Change]:
    old, new = before.scores().fields, after.scores().fields
    return {
        name: Change(
            before=old[name].estimates().get("accuracy"),
            after=new[name].estimates().get("accuracy"),
        )
        for name in list(old | new)
    }


def flag_changes(before: Trial, after: Trial) -> dict[str, Change]:
    old, new = (trial.scores().overall.estimates() for trial in (before, after))
    return {name: Change(before=old.get(name), after=new.get(name)) for name in _FLAG_METRICS}
