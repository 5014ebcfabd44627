"""Records as JSON, in the form that run folders store and the endpoint sends."""

from dataclasses import asdict
from typing import Any

from goodform.documents.document import Document
from goodform.records.record import ChunkOutput, FieldAudit, Reading, Record

_READINGS = ("unconstrained", "independent", "withheld")


def to_json(record: Record) -> dict[str, Any]:
    document = record.document
    stored = {
        "id": document.id,
        "source": document.source,
        "status": record.status,
        "audited": record.audited,
        "text": document.text,
        "metadata": document.metadata,
        "data": record.data,
        "fields": {at: audit_to_json(audit, document) for at, audit in record.fields.items()},
        "required_nulls": record.required_nulls,
        "rules": record.rules,
        "error": asdict(record.error) if record.error else None,
        "contract": record.contract._asdict(),
        "raw": {
            "constrained": record.attempts[-1].text if record.attempts else None,
            "unconstrained": record.unconstrained_text,
        },
        "attempts": list(map(asdict, record.attempts)),
        **pages_to_json(document),
    }
    if record.chunks:
        stored["pieces"] = list(map(_chunk_to_json, record.chunks))
    return stored


def pages_to_json(document: Document) -> dict[str, Any]:
    if not document.pages:
        return {}
    return {"pages": [page.start for page in document.pages], "unread_pages": document.unread_pages}


def audit_to_json(audit: FieldAudit, document: Document) -> dict[str, Any]:
    entry = {name: value for name, value in vars(audit).items() if name not in _READINGS}
    if document.pages:
        entry["page"] = document.page_at(audit.span[0]) if audit.span else None
    for name in _READINGS:
        if reading := getattr(audit, name):
            entry[name] = reading.value
    return entry


def audit_from_json(entry: dict[str, Any]) -> FieldAudit:
    given = {name: entry.get(name) for name in ("risk", "probability", "null_probability")}
    given |= {name: Reading(entry[name]) for name in _READINGS if name in entry}
    span = entry["span"] and tuple(entry["span"])
    return FieldAudit(flagged=entry["flagged"], reasons=tuple(entry["reasons"]), span=span, **given)


def _chunk_to_json(chunk: ChunkOutput) -> dict[str, Any]:
    return {
        "span": chunk.span,
        "unconstrained": chunk.unconstrained_text,
        "attempts": list(map(asdict, chunk.attempts)),
    }
