"""Gives extracted data the types of a pydantic class, with room for what a document lacks."""

import functools
from typing import Any, TypeVar

from pydantic import BaseModel
from pydantic_core import SchemaValidator, core_schema

from goodform import jsontext
from goodform.errors import one_line
from goodform.schema import json_pointer

_Model = TypeVar("_Model", bound=BaseModel)

_FIELDS = ("model-field", "dataclass-field", "typed-dict-field")
# These keys of a core schema hold the user's values, and not further schemas.
_USERS_VALUES = ("default", "expected", "members", "metadata", "serialization")


def typed(kind: type[_Model], data: Any) -> _Model:
    """An instance of the class, or of a subclass whose fields may be None. Raises ValueError."""
    text = jsontext.dumps(data)
    # Pydantic wraps a validator's ValueError, and lets any other exception through.
    try:
        return kind.model_validate_json(text)
    except Exception as cause:
        if all(value is not None for _, value in json_pointer.walk(data)):
            raise _refusal(kind, cause) from None
    try:
        lenient: _Model = _lenient(kind).validate_json(text)
    except Exception as cause:
        raise _refusal(kind, cause) from None
    return lenient


def _refusal(kind: type[BaseModel], cause: Exception) -> ValueError:
    if isinstance(cause, ValueError):
        return cause
    return ValueError(f"a validator of {kind.__name__} failed: {one_line(cause)}")


@functools.cache
def _lenient(kind: Any) -> SchemaValidator:
    return SchemaValidator(_with_nulls(kind.__pydantic_core_schema__))


def _with_nulls(node: Any) -> Any:
    """A copy of a core schema in which None passes any field, and skips that field's validators."""
    if type(node) in (list, tuple):
        return type(node)(map(_with_nulls, node))
    if not isinstance(node, dict):
        return node
    kind = node["type"] if isinstance(node.get("type"), str) else None
    copy = {
        key: value if kind and key in _USERS_VALUES else _with_nulls(value)
        for key, value in node.items()
    }
    if kind in _FIELDS:
        holder = copy["schema"] if copy["schema"]["type"] == "default" else copy
        holder["schema"] = core_schema.nullable_schema(holder["schema"])
    elif kind in ("model", "dataclass") and hasattr(copy["cls"], "__pydantic_validator__"):
        copy["cls"] = _unbuilt(copy["cls"])
    return copy


@functools.cache
def _unbuilt(kind: Any) -> Any:
    """Where a class has a validator already, pydantic takes it whatever the schema says."""
    config = {"model_config": {"defer_build": True}} if issubclass(kind, BaseModel) else {}
    return type(kind)(kind.__name__, (kind,), {"__module__": kind.__module__, **config})
