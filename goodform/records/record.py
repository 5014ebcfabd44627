"""Documents, and the records that they become."""

import bisect
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

Status = Literal["ok", "review", "failed"]
Step = Literal["first", "retry", "looser_schema", "json_mode", "review"]

REASONS = {
    "disagrees": "the model answers otherwise without the schema",
    "independent_disagrees": "the model answers otherwise when asked for this field alone",
    "not_in_text": "not found in the document",
    "maybe_missed": "null, but the document seems to state it",
    "items_missing": "the list may lack items",
    "wanted_null": "the model leaned towards leaving it empty",
    "other_choice": "the document names another of its choices",
    "other_label": "the document seems to give this value for something else",
    "no_label": "no label in the document ties this number to the field",
    "several_values": "the document gives several numbers for it",
    "long_text": "a long passage, whose start or end may be off",
    "shared_span": "another field takes the same place in the document",
    "withheld": "the model wrote a value that the document does not support, so it was left null",
    "second_look": "the model first said null, and gave this when asked again",
    "unmentioned": "the document does not seem to speak of it",
    "polarity_differs": "the document seems to say the opposite",
    "against_locale": "under the contract's locale, the document's spelling means something else",
    "from_example": "seems to be copied from an example",
    "ambiguous": "the document's spelling has two readings, and no locale settles it",
    "rule_failed": "a rule over this field failed",
    "always_review": "the contract always sends it to a person",
    "invalid_answer": "the model gave no valid value, and this one was put in its place",
    "low_probability": "the model was unsure, or wanted something else",
    "required_absent": "required, but the document lacks it",
    "pieces_conflict": "the pieces of this long document don't agree on it",
    "unread_pages": "some pages are scans, and were not read",
}


_READINGS = ("unconstrained", "independent", "withheld")


@dataclass(frozen=True)
class Failure:
    code: str
    message: str


@dataclass(frozen=True)
class Document:
    id: str
    source: str
    text: str
    metadata: dict[str, Any] = field(default_factory=dict)
    failure: Failure | None = None
    """Set for an input that could not be read, which still gets its record."""
    pages: tuple[int, ...] = ()
    """For a paged file, where in `text` each page begins."""
    unread_pages: tuple[int, ...] = ()
    """Numbers, from 1, of pages that are scans, and so are missing from `text`."""

    def paging(self) -> dict[str, Any]:
        return {"pages": self.pages, "unread_pages": self.unread_pages} if self.pages else {}


@dataclass(frozen=True)
class Reading:
    """A value that the unconstrained reading gave, which may be null."""

    value: Any


@dataclass(frozen=True)
class FieldAudit:
    risk: float | None = None
    flagged: bool = False
    reasons: tuple[str, ...] = ()
    span: tuple[int, int] | None = None
    probability: float | None = None
    unconstrained: Reading | None = None
    null_probability: float | None = None
    independent: Reading | None = None
    withheld: Reading | None = None
    """What the model wrote, where null was put in its place."""

    @classmethod
    def from_json(cls, entry: dict[str, Any]) -> "FieldAudit":
        own = {name: entry.get(name) for name in ("risk", "probability", "null_probability")}
        own |= {name: Reading(entry[name]) for name in _READINGS if name in entry}
        span = entry["span"] and tuple(entry["span"])
        return cls(flagged=entry["flagged"], reasons=tuple(entry["reasons"]), span=span, **own)

    def to_json(self, pages: tuple[int, ...] = ()) -> dict[str, Any]:
        entry = {name: value for name, value in vars(self).items() if name not in _READINGS}
        if pages:
            entry["page"] = self.span and bisect.bisect_right(pages, self.span[0])
        return entry | {name: own.value for name in _READINGS if (own := getattr(self, name))}


@dataclass(frozen=True)
class StoredAttempt:
    step: Step
    text: str
    errors: tuple[str, ...] = ()


@dataclass(frozen=True)
class Record:
    document: Document
    contract: tuple[str, int]
    audited: bool = False
    data: Any = None
    fields: dict[str, FieldAudit] = field(default_factory=dict)
    error: Failure | None = None
    attempts: tuple[StoredAttempt, ...] = ()
    rules: dict[str, str] = field(default_factory=dict)
    unconstrained_text: str | None = None
    required_nulls: tuple[str, ...] = ()
    """Fields that are null although the user's own schema requires a value."""
    pieces: tuple[dict[str, Any], ...] = ()
    """For a long document, each piece's span and raw outputs."""

    @property
    def status(self) -> Status:
        if self.error:
            return "failed"
        return "review" if any(audit.flagged for audit in self.fields.values()) else "ok"

    def to_json(self) -> dict[str, Any]:
        return {
            "id": self.document.id,
            "source": self.document.source,
            "status": self.status,
            "audited": self.audited,
            "text": self.document.text,
            "metadata": self.document.metadata,
            "data": self.data,
            "fields": {at: audit.to_json(self.document.pages) for at, audit in self.fields.items()},
            "required_nulls": self.required_nulls,
            "rules": self.rules,
            "error": asdict(self.error) if self.error else None,
            "contract": {"name": self.contract[0], "version": self.contract[1]},
            "raw": {
                "constrained": self.attempts[-1].text if self.attempts else None,
                "unconstrained": self.unconstrained_text,
            },
            "attempts": list(map(asdict, self.attempts)),
            **self.document.paging(),
            **({"pieces": self.pieces} if self.pieces else {}),
        }
