"""A record's JSON Schema, for the OpenAPI page. Keys that are not listed may be present too."""

from typing import Any, get_args

from goodform.records.record import Status

_PROBABILITY = {"type": "number", "minimum": 0}
_PROBABILITY_OR_NULL = {"type": ["number", "null"], "minimum": 0}
_SPAN = {"type": "array", "items": {"type": "integer"}, "minItems": 2, "maxItems": 2}
_TEXTS = {"type": "array", "items": {"type": "string"}}
_ALTERNATIVE = {
    "type": "object",
    "required": ["value", "probability", "span"],
    "properties": {"value": {}, "probability": _PROBABILITY, "span": _SPAN},
}
_BOX = {
    "type": "object",
    "required": ["page", "box"],
    "properties": {
        "page": {"type": "integer"},
        "box": {"type": "array", "items": {"type": "number"}, "minItems": 4, "maxItems": 4},
    },
}
_FIELD_AUDIT = {
    "type": "object",
    "required": ["risk", "flagged", "reasons", "span"],
    "properties": {
        "risk": _PROBABILITY_OR_NULL,
        "flagged": {"type": "boolean"},
        "reasons": _TEXTS,
        "span": _SPAN | {"type": ["array", "null"]},
        "probability": _PROBABILITY_OR_NULL,
        "null_probability": _PROBABILITY_OR_NULL,
        "page": {"type": ["integer", "null"]},
        "boxes": {"type": "array", "items": _BOX},
        "unconstrained": {},
        "independent": {},
        "withheld": {},
        "share": _PROBABILITY,
        "alternatives": {"type": "array", "items": _ALTERNATIVE},
        "self_check": _PROBABILITY,
        "model": {"type": "string"},
        "first_answer": {},
        "second_answer": {},
    },
}
RECORD: dict[str, Any] = {
    "type": "object",
    "required": ["id", "source", "status", "data", "fields"],
    "properties": {
        "id": {"type": "string"},
        "source": {"type": "string"},
        "status": {"type": "string", "enum": list(get_args(Status))},
        "audited": {"type": "boolean"},
        "text": {"type": "string"},
        "data": {},
        "fields": {"type": "object", "additionalProperties": _FIELD_AUDIT},
        "required_nulls": _TEXTS,
        "rules": {"type": "object", "additionalProperties": {"type": "string"}},
    },
}
