"""Checks the types inside a stored record.

Only `id`, `source`, `status` and `data` must be there. Every command reads every record of a run
through this module, so pydantic's core also builds the field audits, which are most of the work.
"""

from typing import Any, get_args

from pydantic_core import CoreSchema, SchemaValidator, ValidationError, core_schema

from goodform.records.decision import Decision
from goodform.records.record import Alternative, Escalation, FieldAudit, Reading, Status, TokenUse
from goodform.records.word_boxes import WORD_BOXES_KEY
from goodform.schema import json_pointer

_STATUSES = get_args(Status)


def _object(members: dict[str, CoreSchema], *, are_required: bool = False) -> CoreSchema:
    """Keys that are not listed pass unchecked."""
    fields = {name: core_schema.typed_dict_field(schema) for name, schema in members.items()}
    return core_schema.typed_dict_schema(fields, total=are_required, extra_behavior="allow")


def _array(item: CoreSchema) -> CoreSchema:
    return core_schema.tuple_schema([item], variadic_item_index=0)


def _map(value: CoreSchema) -> CoreSchema:
    return core_schema.dict_schema(values_schema=value)


def _dataclass(kind: type, members: dict[str, CoreSchema]) -> CoreSchema:
    """A missing key gets the field's default, and keys that are not listed are ignored."""
    fields = [
        core_schema.dataclass_field(
            name, core_schema.with_default_schema(schema, default=getattr(kind, name))
        )
        for name, schema in members.items()
    ]
    arguments = core_schema.dataclass_args_schema(kind.__name__, fields)
    return core_schema.dataclass_schema(kind, arguments, list(members), frozen=True)


_or_null = core_schema.nullable_schema

_TEXT = core_schema.str_schema(strict=True)
_TEXTS = _array(_TEXT)
_BOOLEAN = core_schema.bool_schema(strict=True)
_INTEGER = core_schema.int_schema(strict=True)
_SPAN = core_schema.tuple_schema([_INTEGER, _INTEGER])
# An integer must stay one, since the review store hashes a record's JSON.
_PROBABILITY = core_schema.union_schema(
    [core_schema.float_schema(strict=True, ge=0), core_schema.int_schema(strict=True, ge=0)],
    custom_error_type="probability",
    custom_error_message="Input should be a probability",
)
_READING = core_schema.no_info_plain_validator_function(Reading)
_ALTERNATIVE = _dataclass(
    Alternative, {"value": core_schema.any_schema(), "probability": _PROBABILITY, "span": _SPAN}
)

_AUDIT = _dataclass(
    FieldAudit,
    {
        "risk": _or_null(_PROBABILITY),
        "flagged": _BOOLEAN,
        "reasons": _TEXTS,
        "span": _or_null(_SPAN),
        "probability": _or_null(_PROBABILITY),
        "unconstrained": _READING,
        "null_probability": _or_null(_PROBABILITY),
        "independent": _READING,
        "withheld": _READING,
        "share": _or_null(_PROBABILITY),
        "alternatives": _array(_ALTERNATIVE),
        "self_check": _or_null(_PROBABILITY),
        "model": _or_null(_TEXT),
        "first_answer": _READING,
        "second_answer": _READING,
    },
)
_ERROR = _or_null(_object({"code": _TEXT, "message": _TEXT}))
_ATTEMPTS = _array(_object({"step": _TEXT, "text": _TEXT, "errors": _TEXTS}))
_CHUNK = _object({"span": _SPAN, "unconstrained": _or_null(_TEXT), "attempts": _ATTEMPTS})
_DECISION = core_schema.no_info_after_validator_function(
    Decision.from_json,
    _object(
        dict.fromkeys(("save", "reviewer", "at", "action", "pointer"), _TEXT), are_required=True
    ),
)
_UNCERTAIN_WORD = core_schema.tuple_schema([_INTEGER, _INTEGER, _PROBABILITY])
_LENGTH = core_schema.union_schema(
    [core_schema.float_schema(strict=True), _INTEGER],
    custom_error_type="length",
    custom_error_message="Input should be a length",
)
_PAGE_WORDS = _object(
    {
        "size": _or_null(core_schema.tuple_schema([_LENGTH, _LENGTH])),
        "words": _TEXT,
        "crc": _INTEGER,
    },
    are_required=True,
)
_RECORD_MEMBERS = {
    "id": _TEXT,
    "source": _TEXT,
    "status": _TEXT,
    "audited": _BOOLEAN,
    "text": _or_null(_TEXT),
    "metadata": _or_null(core_schema.dict_schema()),
    "data": core_schema.any_schema(),
    "fields": _or_null(_map(_AUDIT)),
    "required_nulls": _TEXTS,
    "rules": _map(_TEXT),
    "error": _ERROR,
    "contract": _or_null(_object({"name": _TEXT, "version": _INTEGER})),
    "raw": _or_null(_object({"constrained": _or_null(_TEXT), "unconstrained": _or_null(_TEXT)})),
    "attempts": _ATTEMPTS,
    "pages": _or_null(_array(_INTEGER)),
    "unread_pages": _or_null(_array(_INTEGER)),
    "ocr_pages": _or_null(_array(_INTEGER)),
    "unread_pictures": core_schema.int_schema(strict=True, ge=0),
    "uncertain_words": _array(_UNCERTAIN_WORD),
    WORD_BOXES_KEY: _array(_PAGE_WORDS),
    "pieces": _or_null(_array(_CHUNK)),
    "model": _or_null(_TEXT),
    "tokens": _dataclass(TokenUse, {"input": _INTEGER, "output": _INTEGER}),
    "escalation": _dataclass(
        Escalation, {"model": _TEXT, "state": _TEXT, "error": _or_null(_TEXT)}
    ),
    "confirmed": _TEXTS,
    "changed": _TEXTS,
    "decisions": _array(_DECISION),
}
_RESPONSE = _object(
    {"status_code": _INTEGER, "request_id": _TEXT, "body": core_schema.any_schema()},
    are_required=True,
)

RECORD_KEYS = frozenset(_RECORD_MEMBERS)

_audit_validator = SchemaValidator(_AUDIT)
_record_validator = SchemaValidator(_object(_RECORD_MEMBERS))
_batch_validator = SchemaValidator(_object({"response": _or_null(_RESPONSE), "error": _ERROR}))


def checked_audit(stored: Any) -> FieldAudit:
    """Raises ValueError."""
    audit: FieldAudit = _audit_validator.validate_python(stored)
    return audit


def checked_record(stored: Any) -> dict[str, Any]:
    """A copy with tuples for lists, and with its audits and decisions built. Raises ValueError."""
    return _checked(stored, "data", _record_validator)


def checked_batch_record(stored: Any) -> dict[str, Any]:
    """Raises ValueError."""
    return _checked(stored, "response", _batch_validator)


def _checked(stored: Any, content_key: str, validator: SchemaValidator) -> dict[str, Any]:
    if not (
        isinstance(stored, dict)
        and isinstance(stored.get("id"), str)
        and isinstance(stored.get("source"), str)
        and content_key in stored
    ):
        raise ValueError("a line is not a record")
    if stored.get("status") not in _STATUSES:
        raise ValueError(f"{stored['source']} has no known status")
    try:
        checked: dict[str, Any] = validator.validate_python(stored)
    except ValidationError as cause:
        raise ValueError(f"{stored['source']} {_fault_in(cause)}") from None
    return checked


def _fault_in(error: ValidationError) -> str:
    first = error.errors()[0]
    path = first["loc"]
    if path[:1] == ("fields",) and len(path) <= 2:
        return "has no audit of its fields"
    return f"has a wrong or missing value at {json_pointer.join(path)}"
