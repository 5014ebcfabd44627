"""Schemas whose answers end even when the model babbles."""

import json
from typing import Literal

import jsonschema
import pydantic


def record(**properties):
    """The schema of an object with all these keys and no others."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def text(longest=8):
    return {"type": "string", "maxLength": longest}


TICKET = record(
    title=text(),
    priority={"enum": ["low", "high", "très élevée"]},
    open={"type": "boolean"},
    hours={"type": "integer", "minimum": 1, "maximum": 40},
)

MIXED = [
    TICKET,
    record(day={"type": "string", "format": "date"}, id={"type": "string", "format": "uuid"}),
    record(tags={"type": "array", "items": text(4), "minItems": 1, "maxItems": 3}),
    record(**{"天気": {"enum": ["晴れ", "雪", "☔"]}, 'a"b/c': {"const": 0.1}}),
    {"anyOf": [record(kind={"const": "a"}, n={"type": "integer"}), record(kind={"const": "b"})]},
    {"type": "array", "prefixItems": [{"type": "number"}, text(3)], "items": False, "minItems": 2},
    {
        "$defs": {"leaf": record(share={"type": "number", "minimum": 0, "maximum": 1})},
        "type": "object",
        "properties": {"left": {"$ref": "#/$defs/leaf"}, "right": {"$ref": "#/$defs/leaf"}},
    },
    record(code={"type": "string", "pattern": "^[A-Z]{2}-[0-9]{3}$"}),
    record(tags={"type": "array", "items": {"enum": [*"abc"]}, "uniqueItems": True}),
    {
        "type": "object",
        "additionalProperties": False,
        "minProperties": 1,
        "properties": {"a": text(), "b": text()},
    },
    record(odd={"type": "integer", "minimum": 0, "maximum": 9, "not": {"multipleOf": 2}}),
]

# The mask allows ["x"], which the final validation never does.
NEVER_VALID = record(a={"const": ["x"], "contains": {"const": "y"}})
# Its shortest answer is longer than a test lets the model write.
ENDLESS = record(words={"type": "array", "items": {"const": "word"}, "minItems": 900})


def check(schema, answer):
    """Return the value of this JSON text, which must be valid."""
    value = json.loads(answer)
    jsonschema.validate(
        value, schema, format_checker=jsonschema.Draft202012Validator.FORMAT_CHECKER
    )
    return value


class Verdict(pydantic.BaseModel):
    mood: Literal["晴れ", "雪"]
    score: int | None = pydantic.Field(ge=0, le=5)
