"""Gives extracted data the types of a pydantic class, with room for what a document lacks."""

import copy
import functools
import operator
import types
import typing
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ValidationError, WrapValidator, create_model

from goodform import jsontext

_Model = TypeVar("_Model", bound=BaseModel)

_MOST_DEPTH = 6


def typed(kind: type[_Model], data: Any) -> _Model:
    """An instance of the class, or of a subclass whose fields may be None. Raises ValueError."""
    text = jsontext.dumps(data)
    try:
        return kind.model_validate_json(text)
    except ValidationError:
        if all(value is not None for _, value in jsontext.walk(data)):
            raise
    try:
        lenient: type[_Model] = _with_nulls(kind, _MOST_DEPTH)
        return lenient.model_validate_json(text)
    except (TypeError, AttributeError) as cause:
        raise ValueError(f"a validator of {kind.__name__} can't take None: {cause}") from None


@functools.cache
def _with_nulls(kind: Any, depth: int) -> Any:
    fields: dict[str, Any] = {}
    for name, field in kind.model_fields.items():
        own = copy.copy(field)
        own.metadata, own.discriminator = [], None
        inner = _widened(field.annotation, depth - 1)
        fields[name] = Annotated[inner, *field.metadata, WrapValidator(_unless_none)] | None, own
    return create_model(kind.__name__, __base__=kind, __module__=kind.__module__, **fields)


def _unless_none(value: Any, validate: Any) -> Any:
    return None if value is None else validate(value)


def _widened(annotation: Any, depth: int) -> Any:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is None and isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return _with_nulls(annotation, depth) if depth else annotation
    if origin in (typing.Union, types.UnionType):
        return functools.reduce(operator.or_, (_widened(own, depth) for own in arguments))
    if origin is Annotated:
        return Annotated[_widened(arguments[0], depth), *arguments[1:]]
    if origin in (list, tuple, set, dict):
        return origin[tuple(_widened(own, depth) for own in arguments)]
    return annotation
