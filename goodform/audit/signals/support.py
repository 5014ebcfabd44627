"""What a document's text says for and against one value that was read from it."""

from dataclasses import dataclass, field

from goodform.audit.signals.signal import Signal
from goodform.documents.document import Span


@dataclass
class Support:
    """A value's span, and the signals that the text gives for it."""

    span: Span | None = None
    """For a doubtful null, where a value seems to stand."""
    signals: dict[Signal, float] = field(default_factory=dict)
    """The strength of each. Those at 0 are left out."""

    def note(self, signal: Signal, strength: float = 1.0) -> None:
        if strength > 0:
            self.signals[signal] = strength
