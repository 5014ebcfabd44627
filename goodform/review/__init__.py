"""The review queue: its store, the decisions that people make, and what follows from them."""

from goodform.review.results import gold_rows
from goodform.review.service import ReviewService

__all__ = ["ReviewService", "gold_rows"]
