"""What an answer can be required to satisfy."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, TypeAlias

from goodform.errors import ConstraintError


@dataclass(frozen=True)
class JsonSchema:
    """JSON that satisfies a schema.

    With `extra_keys="forbid"`, no undeclared key is generated where an object declares
    `properties` and says nothing of others. `"allow"` follows the specification.
    """

    schema: Mapping[str, Any] | bool
    _: KW_ONLY
    extra_keys: Literal["forbid", "allow"] = "forbid"

    def __post_init__(self) -> None:
        if self.extra_keys not in ("forbid", "allow"):
            raise ConstraintError(f"extra_keys is 'forbid' or 'allow', not {self.extra_keys!r}")


@dataclass(frozen=True)
class JsonObject:
    """Any JSON object."""


Constraint: TypeAlias = JsonSchema | JsonObject


def as_schema(constraint: Constraint) -> JsonSchema:
    if isinstance(constraint, JsonObject):
        return JsonSchema({"type": "object"})
    if not isinstance(constraint, JsonSchema):
        raise ConstraintError(f"expected JsonSchema or JsonObject, not {type(constraint).__name__}")
    return constraint
