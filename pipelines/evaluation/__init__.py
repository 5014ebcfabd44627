"""Compares a run with labelled documents. See docs/evaluate.md."""

from goodform.pipelines.evaluation.evaluate import Evaluation, evaluate_run
from goodform.pipelines.evaluation.gold import Gold
from goodform.pipelines.evaluation.verdicts import judge

__all__ = ["Evaluation", "Gold", "evaluate_run", "judge"]
