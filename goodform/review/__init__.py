"""The review queue: its store, the decisions that people make, and what follows from them."""

from goodform.review.forgetting import Forgotten
from goodform.review.results import gold_rows
from goodform.review.service import ReviewService

__all__ = ["Forgotten", "ReviewService", "gold_rows"]
