"""Limits on metrics, which can fail a CI job."""

import difflib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from goodform.errors import UsageError
from goodform.pipelines.evaluation.evaluate import Evaluation
from goodform.pipelines.evaluation.metrics import FIELD_METRICS, METRICS
from goodform.wording import parse_share

_EVERY_FIELD = "*"


@dataclass(frozen=True)
class ThresholdResult:
    field: str | None
    metric: str
    side: Literal["min", "max"]
    limit: float
    value: float | None
    met: bool

    def describe(self) -> str:
        name = self.metric if self.field is None else f"{self.metric} of {self.field}"
        found = "could not be measured" if self.value is None else f"is {self.value:.4g}"
        bound = "at least" if self.side == "min" else "at most"
        return f"{name} {found}, and must be {bound} {self.limit:g}"


@dataclass(frozen=True)
class Threshold:
    field: str | None
    """None for the metric over all fields together."""
    metric: str
    side: Literal["min", "max"]
    limit: float

    @classmethod
    def parse(cls, side: Literal["min", "max"], text: str) -> "Threshold":
        """From `accuracy=0.9`, `/total:recall=95%` or `*:f1=0.8`."""
        subject, _, written = text.rpartition("=")
        field, colon, metric = subject.rpartition(":")
        metric = metric.strip().lower().replace("-", "_")
        try:
            limit = parse_share(written.strip())
        except ValueError:
            limit = -1
        if not subject or not 0 <= limit <= 1:
            raise UsageError(f"--{side} {text}: write METRIC=VALUE, such as accuracy=0.9 or 90%")
        known = FIELD_METRICS if colon else METRICS
        if metric not in known:
            close = difflib.get_close_matches(metric, known, n=1)
            advice = f"did you mean {close[0]}?" if close else f"there are {', '.join(known)}"
            raise UsageError(f"--{side} {text}: there is no such metric; {advice}")
        if field != _EVERY_FIELD and field and not field.startswith("/"):
            field = f"/{field}"
        return cls(field if colon else None, metric, side, limit)

    def apply(
        self, evaluation: Evaluation, *, by_interval: bool = False
    ) -> Iterator[ThresholdResult]:
        """What could not be measured is not met. `by_interval` takes the interval's worse end."""
        for field in self._fields_in(evaluation):
            estimates = evaluation.overall if field is None else evaluation.fields[field]
            value = None
            if estimate := estimates.get(self.metric):
                end = estimate.low if self.side == "min" else estimate.high
                value = end if by_interval and end is not None else estimate.value
            met = value is not None and self._allows(value)
            yield ThresholdResult(field, self.metric, self.side, self.limit, value, met)

    def _fields_in(self, evaluation: Evaluation) -> list[str | None]:
        if self.field == _EVERY_FIELD:
            measured: list[str | None] = [
                name for name, estimates in evaluation.fields.items() if self.metric in estimates
            ]
            return measured or [None]
        if self.field is not None and self.field not in evaluation.fields:
            names = ", ".join(list(evaluation.fields)[:12])
            raise UsageError(f"--{self.side}: no field {self.field} was evaluated (only {names})")
        return [self.field]

    def _allows(self, value: float) -> bool:
        return value >= self.limit if self.side == "min" else value <= self.limit
