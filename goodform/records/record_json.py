"""Records as JSON, in the form that run folders store and the endpoint sends."""

from collections.abc import Iterable, Set
from dataclasses import asdict, replace
from typing import Any

from goodform.documents.document import Document, Failure, Span, UncertainWord
from goodform.documents.page import Page, Words
from goodform.records import word_boxes
from goodform.records.record import (
    ChunkOutput,
    ContractId,
    FieldAudit,
    Record,
    ReviewResult,
    StoredAttempt,
)
from goodform.records.record_checks import RECORD_KEYS, checked_audit, checked_record
from goodform.records.word_boxes import WORD_BOXES_KEY
from goodform.schema import json_pointer

Json = dict[str, Any]

_MODEL_OUTPUT_KEYS = ("raw", "attempts", "pieces")
_REVIEW_KEYS = frozenset({"confirmed", "changed", "decisions"})
_RAW_KEYS = frozenset({"constrained", "unconstrained"})
_ERROR_KEYS = frozenset({"code", "message"})
_ATTEMPT_KEYS = frozenset({"step", "text", "errors"})
_CHUNK_KEYS = frozenset({"span", "unconstrained", "attempts"})


def to_json(record: Record) -> Json:
    """As it is stored."""
    stored = to_public_json(record)
    if record.document.has_layout:
        stored[WORD_BOXES_KEY] = [word_boxes.page_to_json(page) for page in record.document.pages]
    return stored


def to_public_json(record: Record) -> Json:
    """As the endpoint sends it: with the boxes of its fields, but not those of every word."""
    document = record.document
    stored = {
        "id": document.id,
        "source": document.source,
        "status": record.status,
        "audited": record.audited,
        "text": document.text,
        "metadata": document.metadata,
        "data": record.data,
        "fields": {
            pointer: audit_to_json(audit, document) for pointer, audit in record.fields.items()
        },
        "required_nulls": list(record.required_nulls),
        "rules": record.rules,
        "error": error_to_json(record.error),
        "contract": record.contract._asdict(),
        "raw": {"constrained": record.constrained_text, "unconstrained": record.unconstrained_text},
        "attempts": _attempts_to_json(record.attempts),
        **pages_to_json(document),
    }
    if document.uncertain_words:
        stored["uncertain_words"] = [list(word) for word in document.uncertain_words]
    if record.chunks:
        stored["pieces"] = [_chunk_to_json(chunk) for chunk in record.chunks]
    if record.model is not None:
        stored["model"] = record.model
    if record.tokens:
        stored["tokens"] = asdict(record.tokens)
    if record.escalation:
        stored["escalation"] = asdict(record.escalation)
    if record.review:
        stored["confirmed"] = list(record.review.confirmed)
        stored["changed"] = list(record.review.changed)
        stored["decisions"] = [decision.to_json() for decision in record.review.decisions]
    for pointer, value in record.extras.items():
        stored = json_pointer.put(stored, pointer, value)
    return stored


def to_json_without_outputs(record: Record) -> Json:
    """Without the texts that the model wrote, which the review of a run has no use for."""
    return {key: value for key, value in to_json(record).items() if key not in _MODEL_OUTPUT_KEYS}


def from_json(stored: Any) -> Record:
    """Raises ValueError for a record that is damaged."""
    checked = checked_record(stored)
    contract = checked.get("contract") or {}
    raw = checked.get("raw") or {}
    extras: Json = {}
    _keep_unknown(checked, RECORD_KEYS, "", extras)
    _keep_unknown(raw, _RAW_KEYS, "/raw", extras)
    _keep_unknown(checked.get("error") or {}, _ERROR_KEYS, "/error", extras)
    record = Record(
        document=_document_from_json(checked),
        contract=ContractId(contract.get("name", ""), contract.get("version", 0)),
        audited=checked.get("audited", False),
        data=checked["data"],
        fields=checked.get("fields") or {},
        error=error_from_json(checked.get("error")),
        attempts=_attempts_from_json(checked, "", extras),
        rules=checked.get("rules", {}),
        unconstrained_text=raw.get("unconstrained"),
        required_nulls=checked.get("required_nulls", ()),
        chunks=_chunks_from_json(checked.get("pieces") or (), extras),
        model=checked.get("model"),
        tokens=checked.get("tokens"),
        escalation=checked.get("escalation"),
        review=_review_from_json(checked),
        extras=extras,
    )
    if "constrained" in raw and raw["constrained"] != record.constrained_text:
        extras["/raw/constrained"] = raw["constrained"]
    if checked["status"] != record.status:
        return replace(record, stated_status=checked["status"])
    return record


def pages_to_json(document: Document) -> Json:
    """Where the pages begin, how they were read, and what was not read."""
    stored: Json = {}
    if document.pages:
        stored["pages"] = [page.start for page in document.pages]
        stored["unread_pages"] = list(document.unread_pages)
    # A record of the first release must gain no key, since the review store hashes it.
    if document.has_layout:
        stored["ocr_pages"] = list(document.ocr_pages)
    if document.unread_pictures:
        stored["unread_pictures"] = document.unread_pictures
    return stored


def boxes_to_json(span: Span | None, document: Document) -> list[Json]:
    boxes = document.boxes(span) if span else []
    return [{"page": found.page, "box": list(found.box)} for found in boxes]


def audit_to_json(audit: FieldAudit, document: Document) -> Json:
    stored: Json = {
        "risk": audit.risk,
        "flagged": audit.flagged,
        "reasons": list(audit.reasons),
        "span": list(audit.span) if audit.span else None,
        "probability": audit.probability,
        "null_probability": audit.null_probability,
    }
    if document.pages:
        stored["page"] = audit.page_in(document)
        if document.has_layout:
            stored["boxes"] = boxes_to_json(audit.span, document)
    if audit.unconstrained:
        stored["unconstrained"] = audit.unconstrained.value
    if audit.independent:
        stored["independent"] = audit.independent.value
    if audit.withheld:
        stored["withheld"] = audit.withheld.value
    if audit.share is not None:
        stored["share"] = audit.share
    if audit.alternatives:
        stored["alternatives"] = [
            {"value": other.value, "probability": other.probability, "span": list(other.span)}
            for other in audit.alternatives
        ]
    if audit.self_check is not None:
        stored["self_check"] = audit.self_check
    if audit.model is not None:
        stored["model"] = audit.model
    if audit.first_answer and audit.second_answer:
        stored["first_answer"] = audit.first_answer.value
        stored["second_answer"] = audit.second_answer.value
    return stored


def audit_from_json(stored: Json) -> FieldAudit:
    return checked_audit(stored)


def stored_audits(stored: Json) -> dict[str, Json]:
    """A stored record's audits by pointer, still as JSON."""
    return stored.get("fields") or {}


def error_to_json(error: Failure | None) -> Json | None:
    return {"code": error.code, "message": error.message} if error else None


def error_from_json(stored: Json | None) -> Failure | None:
    return Failure(stored.get("code", ""), stored.get("message", "")) if stored else None


def _attempts_to_json(attempts: Iterable[StoredAttempt]) -> list[Json]:
    return [
        {"step": attempt.step, "text": attempt.text, "errors": list(attempt.errors)}
        for attempt in attempts
    ]


def _chunk_to_json(chunk: ChunkOutput) -> Json:
    return {
        "span": list(chunk.span),
        "unconstrained": chunk.unconstrained_text,
        "attempts": _attempts_to_json(chunk.attempts),
    }


def _document_from_json(checked: Json) -> Document:
    text = checked.get("text") or ""
    return Document(
        checked["id"],
        checked["source"],
        text,
        checked.get("metadata") or {},
        pages=_pages_from_json(checked, text),
        unread_pictures=checked.get("unread_pictures", 0),
        uncertain_words=tuple(map(UncertainWord._make, checked.get("uncertain_words", ()))),
    )


def _pages_from_json(checked: Json, text: str) -> tuple[Page, ...]:
    if not (starts := checked.get("pages")):
        return ()
    unread = set(checked.get("unread_pages") or ())
    from_ocr = set(checked.get("ocr_pages") or ())
    if (stored := checked.get(WORD_BOXES_KEY)) is None:
        sizes, words = [None] * len(starts), [Words()] * len(starts)
    else:
        sizes = [page["size"] for page in stored]
        words = word_boxes.stored_words(stored, len(starts), text, checked["source"])
    return tuple(
        Page(start, index + 1 in unread, sizes[index], words[index], index + 1 in from_ocr)
        for index, start in enumerate(starts)
    )


def _attempts_from_json(holder: Json, pointer: str, extras: Json) -> tuple[StoredAttempt, ...]:
    """`holder` is a record or one of its chunks, and `pointer` leads to it."""
    attempts = []
    for index, stored in enumerate(holder.get("attempts", ())):
        _keep_unknown(stored, _ATTEMPT_KEYS, f"{pointer}/attempts/{index}", extras)
        step = stored.get("step", "retry")
        attempts.append(StoredAttempt(step, stored.get("text", ""), stored.get("errors", ())))
    return tuple(attempts)


def _chunks_from_json(stored_chunks: Iterable[Json], extras: Json) -> tuple[ChunkOutput, ...]:
    chunks = []
    for index, stored in enumerate(stored_chunks):
        pointer = f"/pieces/{index}"
        _keep_unknown(stored, _CHUNK_KEYS, pointer, extras)
        attempts = _attempts_from_json(stored, pointer, extras)
        chunks.append(
            ChunkOutput(stored.get("span", (0, 0)), stored.get("unconstrained"), attempts)
        )
    return tuple(chunks)


def _review_from_json(checked: Json) -> ReviewResult | None:
    if checked.keys().isdisjoint(_REVIEW_KEYS):
        return None
    return ReviewResult(
        checked.get("confirmed", ()), checked.get("changed", ()), checked.get("decisions", ())
    )


def _keep_unknown(stored: Json, known: Set[str], pointer: str, extras: Json) -> None:
    if stored.keys() <= known:
        return
    for key, value in stored.items():
        if key not in known:
            extras[json_pointer.join([key], pointer)] = value
