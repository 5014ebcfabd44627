"""The outcome of one check."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    check: str
    seen: str
    remedy: str | None = None
    """None if the check passed."""
