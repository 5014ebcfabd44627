"""The record that each document becomes. `record_json` has its stored form."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from goodform.documents.document import Document, Failure, Span

Status = Literal["ok", "review", "failed"]
Step = Literal["first", "retry", "looser_schema", "json_mode", "review"]


class ContractId(NamedTuple):
    name: str
    version: int


@dataclass(frozen=True)
class Reading:
    """Another value that the model gave for a field. It may be null, so None can't stand for it."""

    value: Any


@dataclass(frozen=True)
class FieldAudit:
    risk: float | None = None
    flagged: bool = False
    reasons: tuple[str, ...] = ()
    span: Span | None = None
    probability: float | None = None
    unconstrained: Reading | None = None
    """What the model wrote without the mask."""
    null_probability: float | None = None
    independent: Reading | None = None
    """What the model wrote when asked for this field alone."""
    withheld: Reading | None = None
    """What the model wrote, where null was put in its place."""


@dataclass(frozen=True)
class StoredAttempt:
    """What a record keeps of one attempt at an answer."""

    step: Step
    text: str
    errors: tuple[str, ...] = ()


@dataclass(frozen=True)
class ChunkOutput:
    """What the model wrote for one chunk of a long document."""

    span: Span
    unconstrained_text: str | None
    attempts: tuple[StoredAttempt, ...]


@dataclass(frozen=True)
class Record:
    document: Document
    contract: ContractId
    audited: bool = False
    data: Any = None
    fields: dict[str, FieldAudit] = field(default_factory=dict)
    """By JSON Pointer."""
    error: Failure | None = None
    attempts: tuple[StoredAttempt, ...] = ()
    rules: dict[str, str] = field(default_factory=dict)
    """By rule: passed, failed or skipped."""
    unconstrained_text: str | None = None
    required_nulls: tuple[str, ...] = ()
    """Fields that are null although the user's own schema requires a value."""
    chunks: tuple[ChunkOutput, ...] = ()
    """Empty for a document that was read in one prompt."""

    @property
    def status(self) -> Status:
        if self.error:
            return "failed"
        return "review" if any(audit.flagged for audit in self.fields.values()) else "ok"
