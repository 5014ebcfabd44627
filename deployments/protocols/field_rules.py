"""How a field or a kind of part that goodform does not honour is passed over or refused."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


class UnsupportedError(ValueError):
    """Raised in a validator. `key` names the field at fault, inside the part that is checked."""

    def __init__(self, remedy: str, key: str | None = None) -> None:
        super().__init__(remedy)
        self.key = key


@dataclass(frozen=True)
class Refusal:
    remedy: str
    unless: tuple[Any, ...] = ()
    """Values that ask for nothing, and so are accepted."""


@dataclass(frozen=True)
class Fields:
    """The fields of one part of a request that are not honoured."""

    passed_over: tuple[str, ...] = ()
    refused: Mapping[str, Refusal] = field(default_factory=dict)

    def __or__(self, other: "Fields") -> "Fields":
        return Fields((*self.passed_over, *other.passed_over), {**self.refused, **other.refused})

    def __contains__(self, key: str) -> bool:
        return key in self.passed_over or key in self.refused

    def check(self, part: Mapping[str, Any]) -> None:
        for key, refusal in self.refused.items():
            if part.get(key) not in (None, *refusal.unless):
                raise UnsupportedError(refusal.remedy, key)


@dataclass(frozen=True)
class Kinds:
    """The values of `type` in one place of a request. Any that is not listed is refused."""

    rule: str
    """Says what the place takes."""
    remedy: str
    honoured: tuple[str, ...]
    passed_over: tuple[str, ...] = ()
    special_remedies: Mapping[str, str] = field(default_factory=dict)

    def checked(self, part: Any) -> Any:
        kind = part.get("type") if isinstance(part, dict) else None
        if isinstance(kind, str) and kind not in (*self.honoured, *self.passed_over):
            remedy = self.special_remedies.get(kind, self.remedy)
            raise UnsupportedError(f"{self.rule}, not '{kind[:100]}'; {remedy}")
        return part
