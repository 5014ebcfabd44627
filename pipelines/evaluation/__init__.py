"""Compares a run with labelled documents. See docs/evaluate.md."""

from goodform.pipelines.evaluation.comparisons import judge
from goodform.pipelines.evaluation.evaluate import Evaluation, evaluate_run
from goodform.pipelines.evaluation.gold import Gold

__all__ = ["Evaluation", "Gold", "evaluate_run", "judge"]
