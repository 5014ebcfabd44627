"""What a signal is."""

import enum
from dataclasses import dataclass

from goodform.audit.reasons import Reason


class Outright(enum.Enum):
    """When a signal flags a field whatever its risk."""

    NEVER = enum.auto()
    ALWAYS = enum.auto()
    UNLESS_THRESHOLD_CHOSEN = enum.auto()
    """For a forced or unsupported value. Only a threshold picked for a target lets one pass."""


@dataclass(frozen=True, eq=False)
class Signal:
    """One kind of evidence for or against a value. Most are measured from 0 to 1."""

    name: str
    """Calibrations store it, so it can't change."""
    weight: float
    """In log-odds that the value is wrong, before any labels. docs/audit.md says how it was set."""
    reason: Reason | None = None
    outright: Outright = Outright.NEVER
    shown_from: float = 0.0
    """The least strength at which a reviewer is given the reason."""

    def flags_outright(self, *, is_threshold_chosen: bool) -> bool:
        if self.outright is Outright.UNLESS_THRESHOLD_CHOSEN:
            return not is_threshold_chosen
        return self.outright is Outright.ALWAYS
