"""The review queue: its store, the decisions that people make, and what follows from them."""

from goodform.pipelines.review.results import gold_rows
from goodform.pipelines.review.store import ReviewStore

__all__ = ["ReviewStore", "gold_rows"]
