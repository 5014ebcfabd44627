"""Compares a run with labelled documents. See docs/evaluate.md."""

from goodform.pipelines.evaluation.gold import Gold
from goodform.pipelines.evaluation.verdicts import judge

__all__ = ["Gold", "judge"]
