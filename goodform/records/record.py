"""The record that each document becomes. `record_json` has its stored form."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from goodform.documents.document import Document, Failure, Span
from goodform.records.decision import Decision
from goodform.schema import json_pointer

Status = Literal["ok", "review", "failed", "forgotten"]
Step = Literal["first", "retry", "looser_schema", "json_mode", "review"]

FORGOTTEN = Failure("forgotten", "the document was deleted")
"""The error of the marker that a forgotten record leaves. It is no failure."""


class ContractId(NamedTuple):
    name: str
    version: int


@dataclass(frozen=True)
class Reading:
    """Another value that the model gave for a field. It may be null, so None can't stand for it."""

    value: Any


@dataclass(frozen=True)
class Alternative:
    """A runner-up: another value that satisfies the schema and stands in the document."""

    value: Any = None
    probability: float = 0.0
    span: Span = (0, 0)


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
    share: float | None = None
    """Its probability among the values that the document offers. Only a staged reading has one."""
    alternatives: tuple[Alternative, ...] = ()
    """The likeliest first."""
    self_check: float | None = None
    """The model's probability that the value is right, when shown it beside its passage."""
    model: str | None = None
    """The second model, if one has read this field again."""
    first_answer: Reading | None = None
    second_answer: Reading | None = None
    """What each of the two models gave. The field holds one of them."""

    def page_in(self, document: Document) -> int | None:
        """The number, from 1, of the page on which the span begins."""
        return document.page_at(self.span[0]) if self.span and document.pages else None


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
class TokenUse:
    """As endpoints report it."""

    input: int = 0
    output: int = 0

    def __add__(self, other: "TokenUse") -> "TokenUse":
        return TokenUse(self.input + other.input, self.output + other.output)


@dataclass(frozen=True)
class Escalation:
    """How far a second model has got with a record's flagged fields."""

    model: str = ""
    state: Literal["pending", "done", "failed"] = "pending"
    error: str | None = None


@dataclass(frozen=True)
class ReviewResult:
    """What people made of a record: the pointers of the fields they settled, and every decision."""

    confirmed: tuple[str, ...] = ()
    changed: tuple[str, ...] = ()
    decisions: tuple[Decision, ...] = ()
    in_bulk: tuple[str, ...] = ()
    """Those of `confirmed` and `changed` that nobody looked at. It follows from the decisions."""
    unasked: tuple[str, ...] = ()
    """Those of `changed` that were not flagged."""
    keys: tuple[str, ...] = ()
    """For each field, a name that stays the same when items move."""
    unchecked_rules: tuple[str, ...] = ()
    """Those that are skipped only because a reviewer left a value absent."""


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
    model: str | None = None
    """Set by the endpoint. A run names its model in its manifest."""
    tokens: TokenUse | None = None
    """None unless an endpoint of the user's read the document."""
    escalation: Escalation | None = None
    review: ReviewResult | None = None
    stated_status: Status | None = None
    """The stored status, if the error and the flags would give another. It overrules them."""
    extras: dict[str, Any] = field(default_factory=dict)
    """What the stored record holds and no field here does, by JSON Pointer. It is written back."""

    @property
    def id(self) -> str:
        return self.document.id

    @property
    def source(self) -> str:
        return self.document.source

    @property
    def status(self) -> Status:
        if self.stated_status:
            return self.stated_status
        if self.error:
            return "forgotten" if self.error == FORGOTTEN else "failed"
        return "review" if self.flagged else "ok"

    @property
    def flagged(self) -> list[str]:
        """The pointers of the fields that are flagged."""
        return [pointer for pointer, audit in self.fields.items() if audit.flagged]

    @property
    def constrained_text(self) -> str | None:
        """What the model wrote in its last attempt."""
        return self.attempts[-1].text if self.attempts else None

    def field_rows(self) -> list[tuple[str, Any, FieldAudit]]:
        """Each field's pointer, value and audit."""
        return [
            (pointer, json_pointer.find(self.data, pointer), audit)
            for pointer, audit in self.fields.items()
        ]

    def judged_again(self, fields: dict[str, FieldAudit], rules: dict[str, str]) -> "Record":
        """A copy whose status follows from these flags, whatever status was stored."""
        return replace(self, fields=fields, rules=rules, stated_status=None)


def forgotten_marker(id: str, source: str, contract: ContractId) -> Record:
    return Record(Document(id, source, ""), contract, error=FORGOTTEN)
