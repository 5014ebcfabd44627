"""The weights and threshold by which a contract has its fields flagged. The audit applies them."""

import hashlib
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat

DEFAULT_THRESHOLD = 0.15


class Calibration(BaseModel):
    """A logistic model. `goodform rescore` stores one in the run's folder."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    format: Literal[1] = 1
    weights: dict[str, FiniteFloat] | None = Field(None, exclude_if=lambda given: given is None)
    """Keyed by a signal's name or a field's pointer. A signal left out has its prior weight."""
    threshold: float = Field(DEFAULT_THRESHOLD, gt=0)
    is_chosen: bool = False
    """Whether the threshold was picked for a target, which no signal may then overrule."""
    trusts_ranking: bool = Field(False, exclude_if=lambda trusts: not trusts)
    """Whether labels showed that a staged value of low risk is right despite a disagreement."""
    labels: int = 0
    fitted_on: tuple[str, ...] = Field((), exclude_if=lambda keys: not keys)
    """The `document_key` of each document that had one of the labels."""


def document_key(text: str) -> str:
    """Knows a document again in another run, and under another name."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]
