"""What an answer can be required to satisfy."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, TypeAlias, get_args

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
    """JSON mode: any object, or with `arrays=True` any object or array."""

    _: KW_ONLY
    arrays: bool = False


@dataclass(frozen=True)
class Regex:
    """Text that a regular expression matches from end to end."""

    pattern: str


@dataclass(frozen=True)
class Choice:
    """One of these texts, without quotes."""

    choices: Sequence[str]


@dataclass(frozen=True)
class Gbnf:
    """Text in a grammar of llama.cpp's notation, which starts at the rule `root`."""

    grammar: str


@dataclass(frozen=True)
class Lark:
    """Text in a grammar of llguidance's Lark notation, which starts at the rule `start`."""

    grammar: str


@dataclass(frozen=True)
class StructuralTag:
    """Text with constrained parts between tags, in either form that vLLM takes."""

    tag: Mapping[str, Any] | str


@dataclass(frozen=True)
class Verbatim:
    """JSON in which some values can only be copied from a document. It is not public."""

    schema: Mapping[str, Any]
    pointers: tuple[tuple[str, bool], ...]
    """JSON Pointers, with `*` for any index. Each turns copying on or off for all below it."""
    text: str
    numbers: tuple[str, ...] = ()
    """The numbers that the text states, written as JSON."""
    dates: tuple[str, ...] | None = None
    """If given, a field of the format `date` is one of these, in place of a run of the text."""


@dataclass(frozen=True)
class DocumentLark(Lark):
    """A Lark grammar that holds a document's text, so that no cache shares it. It is not public."""


PublicConstraint: TypeAlias = JsonSchema | JsonObject | Regex | Choice | Gbnf | Lark | StructuralTag
Constraint: TypeAlias = PublicConstraint | Verbatim


def as_schema(constraint: Constraint) -> JsonSchema | None:
    """The constraint as a JSON Schema, or None if its answers are not JSON."""
    if not isinstance(constraint, Constraint):
        kinds = ", ".join(kind.__name__ for kind in get_args(PublicConstraint))
        raise ConstraintError(f"expected one of {kinds}, not {type(constraint).__name__}")
    if isinstance(constraint, Verbatim):
        return JsonSchema(constraint.schema)
    if isinstance(constraint, JsonObject):
        return JsonSchema({"type": ["object", "array"] if constraint.arrays else "object"})
    return constraint if isinstance(constraint, JsonSchema) else None
